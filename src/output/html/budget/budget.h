/*
 * Loads a recording of any size into a limited number of rows, in one pass and in bounded memory.
 *
 * Nobody knows beforehand how many events the filter will pass, or where they crowd. So every event
 * is kept until there are too many. Then the stretches of single events shrink towards the moments
 * that matter, and what falls outside them is summed by steps of time (sums.h, readings.h). They
 * shrink again whenever the rows run out, and never grow, so an event that touches one of them at
 * the end was never summed.
 *
 * Outside the stretches the rare events stay single, which for waits and spans are the longest.
 */
#pragma once

#include "output/html/budget/grid.h"
#include "read/input/input.h"

struct lb_html_budget {
	size_t rows;
	lb_html_ranges moments; /* single events are kept around the start of each; at least one */
};

struct lb_html_resolution {
	lb_html_ranges summed; /* in order; none where every event is single */
	uint64_t start, step;
	uint32_t estimated; /* the streams whose stacks and threads are only a sample there */
};

/* Fills an empty timeline, sorted. Of a stream of censuses it has one event for each container. */
struct lb_error *lb_html_load(struct lb_input *input, uint32_t streams,
			      const struct lb_html_budget *budget, struct lb_timeline *timeline,
			      struct lb_html_resolution *resolution);

/* How many events a row stands for. */
static inline uint64_t lb_html_count(const struct lb_series *series, size_t row)
{
	return lb_series_get(series, row, LB_COL_STANDS_FOR)
		       ?: !(lb_series_get(series, row, LB_HTML_COL_FLAGS) & LB_HTML_SUMMED);
}
