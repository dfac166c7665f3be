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
};

/* Set the first two and zero the rest. Add both sides, then finish. */
struct lb_comparison {
	struct lb_grouping *grouping;
	enum lb_stream stream;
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

static inline double lb_change_amount(const struct lb_difference *change)
{
	return change->per_second[LB_AFTER] - change->per_second[LB_BEFORE];
}
