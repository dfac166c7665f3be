/*
 * Tells the waits that a program always has from those worth a look.
 *
 * Waits are compared with others of the same container, state and user stack, over the whole
 * recording whatever is selected. One is usual if it is at most three times as long as:
 *
 * - waits that came on four separate occasions, and are not among the stack's longest tenth; or
 * - waits that between them fill most of the time, as an idle pool's do. Waiting for a lock or a
 *   disk is not idling, so this does not apply to those, and a deadlock is never usual.
 *
 * Waiting for a child is always usual, since the child has the cause. Being runnable never is.
 * A sample of short waits is always usual, and has no say in what else is. A sample of long ones
 * counts as often as it stands for.
 */
#pragma once

#include "analyze/waits/site.h"
#include "read/input/input.h"

struct lb_usual_waits;

/* Borrows the input's catalog. */
struct lb_error *lb_usual_waits_learn(struct lb_input *input, struct lb_usual_waits **usual);
/* For a scan that keeps nothing of a stack but its verdict. */
struct lb_forgetting lb_usual_waits_forgetting(struct lb_usual_waits *usual);
void lb_usual_waits_free(struct lb_usual_waits *usual);
LB_DEFINE_OWNER(lb_usual_waits)

struct lb_wait_verdict {
	bool usual;
	uint64_t typical; /* the median of its stack's usual waits; 0 where there are none */
	struct lb_wait_site site;
};

/* `wait` is an event of that input. */
struct lb_wait_verdict lb_usual_waits_judge(struct lb_usual_waits *usual,
					    const struct lb_event *wait);
