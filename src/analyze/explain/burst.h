/* Finds the window in which a tally most exceeds its own rate elsewhere, and tests it. */
#pragma once

#include "analyze/explain/tally.h"
#include "base/clock.h"

/* What begins this soon after a container, process or thread did is its start-up. */
#define LB_START_UP (250 * LB_MILLISECOND)

/* Where to look. */
struct lb_focus {
	struct lb_range range; /* which a finding must meet */
	bool even_start_up;
};

struct lb_burst_query {
	const struct lb_grid *grid;
	struct lb_focus focus;
	struct lb_range life; /* of whatever is tallied */
	double quantum;	      /* the amount that counts as one observation */
	double least_excess;
	double least_rate; /* of the excess, for each nanosecond */
	size_t family;	   /* how many tallies are searched like this one */
	bool rare;	   /* any amount counts where there is none elsewhere */
};

enum lb_burst_verdict {
	LB_BURST_NONE,
	LB_BURST_HABIT, /* more than sampling noise, but no more than it often does */
	LB_BURST_FOUND,
};

struct lb_burst {
	enum lb_burst_verdict verdict;
	struct lb_range range;
	double amount;
	double usual; /* in as long a time */
	double surprise;
};

struct lb_burst lb_find_burst(const struct lb_tally *tally, const struct lb_burst_query *query);
