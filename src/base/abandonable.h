/*
 * Code that shares everything with the loop, and makes many system calls that may block for ever.
 *
 * A background job for each call would cost ten times what the call does. So the code as a whole
 * runs on another thread while its caller waits, which gives it the caller's data without locks. It
 * marks the calls that may block, and touches nothing shared inside them. If one does block, the
 * caller goes on, and the thread ends as soon as that call returns, without running any more of the
 * code. Such code therefore holds no resource in a local variable across a marked call.
 */
#pragma once

#include "base/background_job.h"
#include "base/clock.h"

/* A call counts as blocked once it is seen at two looks, this far apart. */
#define LB_BLOCKED_AFTER (10 * LB_MILLISECOND)

/*
 * Calls work(context). Sets *abandoned to NULL if that returned. Otherwise it is the caller's to
 * free, and can be collected once the thread has ended. After an error the work has not begun.
 */
struct lb_error *lb_call_abandonable(void (*work)(void *context), void *context,
				     struct lb_background_job **abandoned);

/*
 * Around a call that may block. The second may not return, and then closes `opened`, the call's new
 * descriptor or -1. Outside such work they do nothing.
 */
void lb_blocking_begin(void);
void lb_blocking_end(int opened);
/* For work that finds its calls too slow, though none blocks: it has itself abandoned. */
void lb_abandon_work(void);
