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
};

/* Neighbours differ by 1, or by more where a moment lies on a step's edge. */
static inline uint64_t lb_grid_part(const struct lb_html_grid *grid, uint64_t time)
{
	uint64_t part = (time - grid->start) / grid->step;

	for (size_t i = 0; i < grid->moments->count; i++)
		part += grid->moments->items[i].since <= time;
	return part;
}

static inline struct lb_range lb_grid_step(const struct lb_html_grid *grid, uint64_t time)
{
	uint64_t since = time - (time - grid->start) % grid->step;

	return lb_range_widen((struct lb_range){since, since}, 0, grid->step);
}
