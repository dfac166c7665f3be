/* What explain.h gives. */
#pragma once

#include "read/input/input.h"

enum lb_finding_kind {
	LB_FINDING_CPU,
	LB_FINDING_WAIT,
	LB_FINDING_CONTENTION,
	LB_FINDING_THROTTLING,
	LB_FINDING_FAULTS,
	LB_FINDING_SPAN,
	LB_FINDING_RDMA,
	LB_FINDING_KIND_COUNT
};

static inline const char *lb_finding_kind_name(enum lb_finding_kind kind)
{
	static const char *const names[] = {"cpu",    "wait", "contention", "throttling",
					    "faults", "span", "rdma"};

	return names[kind];
}

/* The texts hold names as they were recorded: escape them for wherever they go. */
struct lb_finding {
	enum lb_finding_kind kind;
	struct lb_range range; /* its own, which may differ from the explanation's window */
	lb_id container;       /* for lb_container_list_name(); none for the host. The culprit's */
	lb_id function;	       /* a string; none where no function is to blame */
	enum lb_stream stream; /* the one that shows it best */
	char *summary;	       /* one sentence */
	char *detail;	       /* more sentences, one a line; may be "" */
	char *command;	       /* "lookback report ...", quoted for a shell */
};

/* All zeroes is empty, and the struct owns its contents. */
struct lb_explanation {
	struct lb_range window;		       /* all that was searched, where nothing stands out */
	LB_VECTOR(struct lb_finding) findings; /* the likeliest cause first */
	struct lb_notes caveats;	       /* what may hide the answer, in sentences */
	bool matched;			       /* the filter selected some event */
};
