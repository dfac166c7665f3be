/*
 * Finds spans that lasted far longer than their like did at other times.
 *
 * Lengths have long tails, so a mean and a deviation would find outliers everywhere. An interval is
 * compared with a tail that is fitted to the longest of the others. One incident often slows
 * several in a row, which would then excuse each other, so the long ones around it are first joined
 * into an episode and left out of the comparison.
 */
#pragma once

#include "explain/evidence.h"

/* The longest interval, and the long ones around it. */
struct lb_episode {
	const struct lb_interval *longest;
	struct lb_range range;
	size_t count;
	size_t threads;
	size_t peers;	  /* the intervals at other times */
	uint64_t typical; /* their median */
};

struct lb_outlier_search {
	size_t least_peers;
	/* Whether an interval may be an episode's longest. */
	bool (*eligible)(void *context, const struct lb_interval *interval);
	struct lb_error *(*found)(void *context, const struct lb_episode *episode);
	void *context;
};

/* Calls `found` at most once for each group. */
struct lb_error *lb_find_outliers(const lb_intervals *intervals,
				  const struct lb_outlier_search *search);
