/* The resolver's members. Private to resolve/. */
#pragma once

#include "resolve/jit.h"
#include "resolve/kernel/frames.h"
#include "resolve/resolver.h"
#include "resolve/stacks/deferred_samples.h"

struct lb_resolver {
	struct lb_catalog *catalog; /* may be cleared between two drains */
	struct lb_notes *notes;
	struct lb_notes unnamed; /* why frames have no names, until it is known whose they are */
	enum lb_arch arch;
	bool functions_only; /* frames get no offsets */

	struct lb_queue queue;
	struct lb_files files;
	struct lb_tasks tasks;
	struct lb_kernel kernel;
	struct lb_jits jits;
	struct lb_deferred_samples waiting;

	/* For frames.c, for one generation of the catalog. */
	uint64_t generation;
	struct lb_map frame_tags; /* module and binary -> a small number */
	struct lb_map frames;	  /* that number and an offset -> frame id */
	struct lb_map functions;  /* that number and a function's key -> one of its frames */
	uint64_t fleeting_frames; /* counts those named without a binary */
	struct lb_known_callers *callers; /* optional, and only without a file finder; owned */
};

void lb_resolver_report_unnamed(struct lb_resolver *resolver, lb_id task);
