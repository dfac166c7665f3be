/*
 * Two stretches of recording, compared for each second recorded. Rows are matched by name, since a
 * container or process is seldom the same one in both.
 */
#pragma once

#include "analyze/profile.h"

enum lb_side {
	LB_BEFORE,
	LB_AFTER,
};

struct lb_difference {
	uint64_t events[2];
	double per_second[2]; /* of weight; for censuses, the weight itself */
	bool significant;
};

struct lb_compared_row {
	const char *labels[LB_MAX_KEYS]; /* the catalog's; NULL for no container */
	struct lb_difference self, total;
	struct lb_difference own; /* self, with the libraries and the kernel that it called */
	bool is_application;
	bool is_large; /* `own` changed by much, if perhaps by chance */
};

/* Set the first three and zero the rest. Add both sides, then finish. */
struct lb_comparison {
	struct lb_grouping *grouping;
	enum lb_stream stream;
	bool charges_application; /* without it, `own` is `self` */
	struct lb_range ranges[2];
	uint64_t recorded[2];			/* the ranges' lengths, without gaps */
	LB_VECTOR(struct lb_compared_row) rows; /* the greatest real changes first */

	/* Private. */
	bool rate_varies;
	double heaviest[2]; /* of each side's samples; 0 for what has a duration */
	struct lb_rows identities;
	LB_VECTOR(struct lb_row_pieces) pieces;
};

/* Adds the input's selected events. */
struct lb_error *lb_comparison_add(struct lb_comparison *comparison, enum lb_side side,
				   struct lb_input *input);
struct lb_error *lb_comparison_finish(struct lb_comparison *comparison);
void lb_comparison_release(struct lb_comparison *comparison);

/* A library's function is passed over for the application's that called it. */
static inline bool lb_row_has_changed(const struct lb_compared_row *row)
{
	return row->own.significant || row->is_large ||
	       (row->is_application && row->total.significant);
}

static inline double lb_change_amount(const struct lb_difference *change)
{
	return change->per_second[LB_AFTER] - change->per_second[LB_BEFORE];
}
