/* Finds waits or spans that lasted far longer than their like did at other times. */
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

/* Calls `found` at most once for each group. Runnable waits are passed over. */
struct lb_error *lb_find_outliers(const lb_intervals *intervals,
				  const struct lb_outlier_search *search);
