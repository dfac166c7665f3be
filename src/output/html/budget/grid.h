/*
 * What the files behind budget.h share: the columns that they add to an event, and the grid.
 *
 * The grid has the parts of time within which events may be added up: steps, cut again at each of
 * the budget's moments. However far a stretch of single events shrinks, it thus has other parts on
 * either side.
 */
#pragma once

#include "base/clock.h"
#include "base/collections/map.h"
#include "read/timeline.h"

/* A row is an event with a weight, a count and these, in columns that only regions have. */
#define LB_HTML_COL_FLAGS LB_COL_SIZE
#define LB_HTML_COL_SITE LB_COL_BASIS /* of a wait: its lb_wait_site's function... */
#define LB_HTML_COL_CALL LB_COL_THP   /* ...and call */

enum lb_html_flag {
	LB_HTML_SUMMED = 1, /* it stands for exactly LB_COL_STANDS_FOR events of its step */
	LB_HTML_USUAL = 2,
	LB_HTML_IDLE = 4,
};

typedef LB_VECTOR(struct lb_range) lb_html_ranges;

struct lb_html_grid {
	struct lb_range range;
	uint64_t start, step;
	const lb_html_ranges *moments;
	/* The part that was last asked for, without its end. The next event is mostly in it too. */
	struct lb_range recent;
	uint64_t recent_part;
};

static inline struct lb_range lb_grid_step(const struct lb_html_grid *grid, uint64_t time)
{
	uint64_t since = time - (time - grid->start) % grid->step;

	return lb_range_widen((struct lb_range){since, since}, 0, grid->step);
}

/* Neighbours differ by 1, or by more where a moment lies on a step's edge. */
static inline uint64_t lb_grid_part(struct lb_html_grid *grid, uint64_t time)
{
	if (time >= grid->recent.since && time < grid->recent.until)
		return grid->recent_part;
	grid->recent = lb_grid_step(grid, time);
	grid->recent_part = (time - grid->start) / grid->step;
	lb_vector_for_each(moment, grid->moments) {
		grid->recent_part += moment->since <= time;
		if (moment->since <= time)
			grid->recent.since = LB_MAX(grid->recent.since, moment->since);
		else
			grid->recent.until = LB_MIN(grid->recent.until, moment->since);
	}
	return grid->recent_part;
}

static inline void lb_grid_double_step(struct lb_html_grid *grid)
{
	grid->step *= 2;
	grid->recent = (struct lb_range){0};
}
