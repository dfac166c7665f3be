/*
 * Follows one wait to what it was really waiting for.
 *
 * A wait names the thread that held its lock or sent its reply. What that thread did meanwhile is
 * recorded too: it ran, or it waited for something in turn. So each step is a fact about two
 * threads, and a container that was merely busy at the same time is never on the way. Only where
 * no thread is named, as after a timeout, is the far container searched for what changed in it.
 */
#pragma once

#include "explain/evidence.h"
#include "explain/finding.h"

enum lb_root {
	LB_ROOT_UNSEEN,	 /* it was idle, as far as its threads show */
	LB_ROOT_NO_WORK, /* it had nothing to send until a third party gave it some */
	LB_ROOT_REMOTE,	 /* it waited for a far end that is not recorded */
	LB_ROOT_BLOCKED, /* it slept, or waited for what nobody is known to hold */
	LB_ROOT_HELD,	 /* it held a lock, and was not seen doing anything */
	LB_ROOT_DEADLOCK,
	LB_ROOT_STOPPED,
	LB_ROOT_RUNNING,
	LB_ROOT_QUEUED,
	LB_ROOT_QUOTA,
	LB_ROOT_COLLECTING,
	LB_ROOT_DISK,
	LB_ROOT_MEMORY,
};

struct lb_trace {
	enum lb_root root;
	bool inferred;			/* some step had no thread to follow */
	lb_id container, task;		/* where it ended; the task may be unknown */
	struct lb_range range;		/* the part of the wait that was spent there */
	const struct lb_interval *wait; /* the last on the way */
	const struct lb_interval
		*lock; /* the last for a lock or the like, whose holder was found */
	const struct lb_interval *rival; /* the other side of a deadlock, or a wait for a CPU */
	struct lb_chain chain;		 /* from the one that waited */
};

struct lb_trace lb_trace_wait(const struct lb_evidence *evidence, const struct lb_interval *wait);

/* Going back to a container takes out the detour. */
void lb_chain_extend(struct lb_chain *chain, lb_id container);
