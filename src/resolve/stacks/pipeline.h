/*
 * A sample's stack, in four steps: unwind, merge the languages' frames, name, intern.
 *
 * The recorder runs for a moment each second, on cold caches, so a frame costs what its look-ups
 * miss. A stack's innermost address seldom recurs, and its callers mostly do. So each frame has a
 * key that stands for it and all its callers, and only the frames inside the innermost known key
 * are named at all. The trap is a name that changes at a fixed address: that of a JIT's code, of a
 * module or BPF program, or of a binary that is still being read. Nothing that depends on such a
 * name is remembered.
 *
 * In a recording, names change only by a record, so all of them are remembered. Where a sample is
 * only a call chain, its callers are then found without unwinding.
 */
#pragma once

#include "binary/unwind/unwind.h"
#include "languages/language.h"
#include "resolve/kernel/frames.h"
#include "resolve/stacks/native_frames.h"
#include "resolve/stacks/stack_cache.h"
#include "resolve/stacks/vm_frames.h"
#include "resolve/tasks/tasks.h"

struct lb_pipeline {
	struct lb_catalog *catalog;
	struct lb_notes *notes;
	struct lb_notes unnamed; /* why frames have no names, until it is known whose they are */
	enum lb_arch arch;
	bool is_recording; /* the samples are from a file, and the catalog is never cleared */
	struct lb_language *languages; /* owned */
	struct lb_vms *vms;	       /* only live */
	struct lb_kernel kernel;
	struct lb_native_frames native;
	struct lb_stack_cache cache;
	uint64_t mapping_serials;
	const uint64_t *late_replies; /* see struct lb_parsers */
};

struct lb_built_stack {
	lb_id stack;
	enum lb_stack_end end;
	/*
	 * NULL if it is done. Else it lacks the names of this file, which is still being read.
	 * Good while the process's mappings are.
	 */
	const char *awaited;
	/* It lacks its user frames, which it gets if it is built inside lb_vms_run(). */
	bool needs_run;
	struct lb_vm_activity activity;
};

/* Start from zeroes, and release it even after a failure. */
struct lb_error *lb_pipeline_init(struct lb_pipeline *pipeline, struct lb_catalog *catalog,
				  struct lb_notes *notes);
void lb_pipeline_release(struct lb_pipeline *pipeline);

/* `digest` is from lb_pipeline_prefetch(), or 0. */
void lb_pipeline_build(struct lb_pipeline *pipeline, struct lb_thread *thread,
		       const struct lb_sample *sample, uint64_t digest,
		       struct lb_built_stack *built);
/* Only for a recording. Gives a digest of the sample's callers, or 0, and fetches their slot. */
uint64_t lb_pipeline_prefetch(const struct lb_pipeline *pipeline, const struct lb_sample *sample);

void lb_pipeline_move_unnamed(struct lb_pipeline *pipeline, lb_id task);

/* Hands on the reasons for missing names since the last call, as those of this task, or of none. */
static inline void lb_pipeline_report_unnamed(struct lb_pipeline *pipeline, lb_id task)
{
	if (pipeline->unnamed.list.count)
		lb_pipeline_move_unnamed(pipeline, task);
}
