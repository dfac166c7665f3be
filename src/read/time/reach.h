/* How far some files go, whether or not they are open: what a typed time is measured against. */
#pragma once

#include "read/time/moment.h"

struct lb_reach {
	struct lb_range wall; /* LB_NO_TIME where only the open files can tell */
	uint64_t now;	      /* for this host's own record, when it was listed; else 0 */
	bool is_partly_open;
};

/*
 * Turns a moment into LB_MOMENT_WALL, unless it is unset or may be an event's time. In this host's
 * own record a time of day is the most recent one, even if nothing was recorded then.
 */
struct lb_error *lb_reach_pin(const struct lb_reach *reach, struct lb_moment *moment);
/* The same for --since and --until. A time of day that ends a range is the first after its start.
 */
struct lb_error *lb_reach_pin_both(const struct lb_reach *reach, struct lb_moment *since,
				   struct lb_moment *until);
/* lb_format_date() of nanoseconds since 1970. */
struct lb_short_text lb_format_wall(uint64_t wall, int decimals);
