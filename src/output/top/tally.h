/* Sums the events of an interval into the rows of one tab. Private to fill.c. */
#pragma once

#include "analyze/grouping.h"
#include "analyze/waits/usual.h"
#include "output/top/page.h"

/* What one row has added up. Times are in nanoseconds. */
struct lb_top_tally_row {
	lb_id group;
	lb_id function; /* where the tab has a row for each */

	size_t samples;
	double cpu, kernel, queued, io_wait;
	double resident;
	double disk_bytes, operations, latency;
	double network_errors, execs, exits, failed_exits;
	double waits, longest; /* of a wait, or of a disk's request */
	/* The function with most of its CPU; in a row of a function, the innermost or the call. */
	lb_id hottest;
	double hottest_weight;
};

/* Set the first four, add the grouping's keys, and zero the rest. */
struct lb_top_tally {
	struct lb_input *input;
	enum lb_top_tab tab;
	lb_id container; /* unless the tab is of them all */
	struct lb_range shown;
	struct lb_grouping grouping;
	LB_VECTOR(struct lb_top_tally_row) rows;

	/* Private. */
	struct lb_sink sink;
	struct lb_map row_places;
	struct lb_map weights;	 /* a row and a function -> its weight */
	struct lb_map functions; /* a stack -> its own function, plus one */
	struct lb_usual_waits *usual;
};

struct lb_error *lb_top_tally_load(struct lb_top_tally *tally);
/* Adds it if need be. NULL without memory. */
struct lb_top_tally_row *lb_top_tally_row(struct lb_top_tally *tally, lb_id group, lb_id function);
void lb_top_tally_release(struct lb_top_tally *tally);
