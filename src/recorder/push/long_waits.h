/*
 * Shares a long wait out among the periods that it lasts through. It is stored only when it ends,
 * so a stuck thread would not show until then, and would then put all its time into one period.
 *
 * The waiting threads are asked for anew each time, so a wait whose end was lost cannot go on for
 * ever. That unwinds them all, so where they are many it is done seldom, and most of what is known
 * comes from the listings that the archive needs anyway.
 */
#pragma once

#include "base/collections/map.h"
#include "base/rate_limit.h"
#include "capture/capture.h"

struct lb_long_waits {
	struct lb_sink listing; /* takes all that is ongoing, from whoever has asked for that */

	/* Private. */
	struct lb_capture *capture;
	struct lb_sink *period;
	struct lb_map told; /* by thread: the struct lb_range of its wait that periods have had */
	uint64_t listed_until;
	uint64_t swept_at, listed_before_sweep;
	struct lb_rate_limit work;
};

void lb_long_waits_init(struct lb_long_waits *waits, struct lb_capture *capture,
			struct lb_sink *period);
/* Just after a harvest: gives the period the waits under way, if it is time to look for them. */
void lb_long_waits_list(struct lb_long_waits *waits);
/* Leaves of an event what no period has had. False if that is nothing. */
bool lb_long_waits_cut(const struct lb_long_waits *waits, struct lb_event *event);
void lb_long_waits_release(struct lb_long_waits *waits);
