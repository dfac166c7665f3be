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
	LB_FINDING_MEMORY,
	LB_FINDING_DISK,
	LB_FINDING_NETWORK,
	LB_FINDING_PROCESS,
	LB_FINDING_GC,
	LB_FINDING_KIND_COUNT
};

static inline const char *lb_finding_kind_name(enum lb_finding_kind kind)
{
	static const char *const names[] = {"cpu",    "wait",	 "contention", "throttling",
					    "faults", "span",	 "rdma",       "memory",
					    "disk",   "network", "process",    "gc"};

	return names[kind];
}

#define LB_LONGEST_CHAIN 8
#define LB_MOST_FINDINGS 5

/* From the container that suffered to the cause. None stands for the host. */
struct lb_chain {
	lb_id containers[LB_LONGEST_CHAIN];
	size_t count;
};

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
	struct lb_chain chain;
	double score; /* by which it is ranked */
	lb_id scope;  /* the container whose events of `stream` show it; none for everybody's */
};

/* All zeroes is empty, and the struct owns its contents. */
struct lb_explanation {
	struct lb_range window;		       /* all that was searched, where nothing stands out */
	LB_VECTOR(struct lb_finding) findings; /* the most harmful first */
	struct lb_notes caveats;	       /* what may hide the answer, in sentences */
	size_t left_out;		       /* delays too small for so long a time */
	bool matched;			       /* the filter selected some event */
};
