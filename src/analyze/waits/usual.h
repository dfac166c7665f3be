/*
 * Tells idle threads from those that were held up, and the waits that a program always has from
 * those worth a look.
 *
 * An idle thread's stack looks like a stalled one's: a pool waits for work on a condition variable,
 * and so does a request for a connection. But work is called from the loop that waits for it. So a
 * thread's home is the shallowest place to which it keeps coming back, and a wait at a deeper one
 * interrupts work. A place is a container, a program and a user stack.
 *
 * An idle wait is usual. So is one at most three times as long as those that recur at its place,
 * leaving out the longest tenth. Where work is interrupted, they must recur in each quarter of the
 * time, so that trouble which repeats for a while is no habit. A sample of short waits is always
 * usual, and has no say in what else is. A sample of long ones counts as often as it stands for.
 */
#pragma once

#include "analyze/waits/nature.h"
#include "analyze/waits/site.h"
#include "read/input/input.h"

struct lb_usual_waits;

/* From the whole recording, whatever is selected. Borrows the input's catalog. */
struct lb_error *lb_usual_waits_learn(struct lb_input *input, struct lb_usual_waits **usual);
/* For a scan that keeps nothing of a stack but its verdict. */
struct lb_forgetting lb_usual_waits_forgetting(struct lb_usual_waits *usual);
void lb_usual_waits_free(struct lb_usual_waits *usual);
LB_DEFINE_OWNER(lb_usual_waits)

struct lb_wait_verdict {
	bool idle, usual;
	bool serves;	  /* threads that wait there take work from others */
	bool in_loop;	  /* it is an event loop's own sleep */
	uint64_t typical; /* the median of its stack's usual waits; 0 where there are none */
	struct lb_wait_site site;
};

/* `wait` is an event of that input. A runnable one's stack may be deferred: then it has no site. */
struct lb_wait_verdict lb_usual_waits_judge(struct lb_usual_waits *usual,
					    const struct lb_event *wait);

/* The same in steps, for a caller with a scan of its own: add waits and CPU samples, then settle.
 */

struct lb_wait_kind {
	uint32_t place; /* from 1; 0 for a runnable wait */
	enum lb_wait_nature nature;
};

/* NULL without memory. */
struct lb_usual_waits *lb_usual_waits_new(const struct lb_catalog *catalog,
					  struct lb_range covered);
struct lb_error *lb_usual_waits_add(struct lb_usual_waits *usual, const struct lb_event *event,
				    struct lb_wait_kind *kind);
struct lb_error *lb_usual_waits_settle(struct lb_usual_waits *usual);
/* Leaves out the site. */
struct lb_wait_verdict lb_usual_waits_verdict(const struct lb_usual_waits *usual,
					      struct lb_wait_kind kind, uint64_t duration);
