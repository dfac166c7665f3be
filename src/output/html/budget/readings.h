/*
 * Counters' readings cannot be added up. Each part of time keeps its first and its last, so the
 * rise over any run of parts is exact, and its highest: a level's peak, or the value before a
 * reset.
 */
#pragma once

#include "output/html/budget/grid.h"

struct lb_html_reading {
	uint64_t time, value;
};

/* One counter in one part of time. */
struct lb_html_reading_cell {
	lb_id task, name, device;
	uint32_t port; /* plus one */
	struct lb_html_reading first, peak, last;
};

/* Set `grid`, and zero the rest. */
struct lb_html_readings {
	struct lb_html_grid *grid;
	LB_VECTOR(struct lb_html_reading_cell) cells;
	struct lb_map index; /* plus one */
	size_t next; /* the cell after the last one used: counters are read in the same order */
};

/* These two give false without memory. The second is due once the grid's step has been doubled. */
bool lb_html_readings_add(struct lb_html_readings *readings, const struct lb_event *event);
bool lb_html_readings_regroup(struct lb_html_readings *readings);
struct lb_error *lb_html_readings_finish(struct lb_html_readings *readings, struct lb_sink *sink);
void lb_html_readings_release(struct lb_html_readings *readings);
