/*
 * The parts of time within which events may be added up: steps, cut again at each of the budget's
 * moments. However far a stretch of single events shrinks, it thus has other parts on either side.
 */
#pragma once

#include "output/html/budget/budget.h"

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
