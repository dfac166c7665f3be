/*
 * One stream's events, added up in cells: a part of time, a container and a kind of event.
 *
 * Events that agree in their thread, stack and all else become one row, and nothing is lost but
 * their times. A day has too many such rows. Then a cell gathers its events until they reach a
 * threshold, and gives all that they weigh to one of them, drawn in proportion to its weight. A
 * cell's totals stay exact, and those of a stack or a thread are right on average.
 *
 * So few events' stacks reach the page, and reading the others' would be most of the work. A stack
 * may stay deferred (input.h) for as long as its event is only a cell's draw.
 */
#pragma once

#include "output/html/budget/grid.h"

/* Rows of `width` numbers, and a map from a hash to a row's index plus one. */
struct lb_sum_rows {
	LB_VECTOR(uint64_t) values;
	struct lb_map index;
	/* Few rows are in use at a time, but their entries lie all over that. */
	struct lb_map_entry recent[512];
};

/* Gives an event its stacks where they were deferred, and whatever follows from them. */
struct lb_html_settler {
	bool (*settle)(struct lb_html_settler *settler, struct lb_event *event);
};

struct lb_html_sums {
	uint64_t threshold; /* above 1, rows stand for others that are not like them */
	struct lb_sum_rows cells, full;

	/* Private. */
	struct lb_html_grid *grid;
	const struct lb_catalog *catalog;
	struct lb_html_settler *settler;
	enum lb_stream stream;
	size_t most_full, width;
	enum lb_column columns[LB_COLUMN_COUNT];
	uint8_t roles[LB_COLUMN_COUNT];
	uint8_t kinds[LB_COLUMN_COUNT], kind_count; /* the places of that role */
	uint64_t random;
};

void lb_html_sums_init(struct lb_html_sums *sums, enum lb_stream stream, struct lb_html_grid *grid,
		       const struct lb_catalog *catalog, struct lb_html_settler *settler,
		       size_t most_full);
/* The event must touch the grid's range, and none of its moments. False without memory. */
bool lb_html_sums_add(struct lb_html_sums *sums, const struct lb_event *event);
/* Due before deferred stacks lose their meaning. */
bool lb_html_sums_settle(struct lb_html_sums *sums);
/* Due once the grid's step has been doubled. */
bool lb_html_sums_regroup(struct lb_html_sums *sums);
/* Hands over each row, dated just inside its step's part of one of the `summed` ranges. */
struct lb_error *lb_html_sums_finish(struct lb_html_sums *sums, const lb_html_ranges *summed,
				     struct lb_sink *sink);
void lb_html_sums_release(struct lb_html_sums *sums);
