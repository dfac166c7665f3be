/* Which events stay single: those near the budget's moments, and elsewhere the rarest. */
#pragma once

#include "output/html/budget/grid.h"

struct lb_html_singles {
	const struct lb_html_grid *grid;
	const struct lb_catalog *catalog;
	uint64_t reach; /* how far from a moment; UINT64_MAX at first */
	/* Beyond that, an event must be rarer than this: by stream, and whether it is usual. */
	uint64_t floors[LB_STREAM_COUNT][2];
};

bool lb_html_is_single(const struct lb_html_singles *singles, const struct lb_event *event);
/* Becomes stricter, until at most `near` of these are within reach and `rare` of a stream not. */
void lb_html_singles_narrow(struct lb_html_singles *singles, const struct lb_timeline *kept,
			    size_t near, size_t rare);
/* Adds the time that is out of reach, in order. False without memory. */
bool lb_html_singles_outside(const struct lb_html_singles *singles, lb_html_ranges *ranges);
