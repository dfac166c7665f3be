/*
 * What was different about one stretch of a recording, in sentences. docs/explain.md has the
 * method. The same input always gives the same result.
 */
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
};

const char *lb_finding_kind_name(enum lb_finding_kind kind);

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

/*
 * Looks around `at`, on the recording's clock. With LB_ABSENT it looks around the trigger, and
 * without one everywhere. The input's filter narrows what is explained, but not who may be blamed.
 * `explanation` must be empty, and needs releasing even after a failure.
 */
struct lb_error *lb_explain(struct lb_input *input, uint64_t at,
			    struct lb_explanation *explanation);
void lb_explanation_release(struct lb_explanation *explanation);
