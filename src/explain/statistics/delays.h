/*
 * Finds the stretches in which one sort of wait took far longer than it usually does.
 *
 * Trouble may be one wait, a train of them, or most of the recording, so a mean is no baseline. The
 * time is cut into pieces, and the usual length is the median piece's, or that of the first few if
 * it is lower. What slow waits took beyond that is gathered into episodes. Lengths have long tails,
 * so an episode must also dwarf the others. Ones that are alike count only if they began too late
 * for chance, or if each is a stall in which several threads stood still.
 */
#pragma once

#include "explain/evidence.h"

/* Waits of one sort, by their start. */
struct lb_wait_group {
	const struct lb_interval **items;
	size_t count;
};

struct lb_delay {
	struct lb_range range;
	struct lb_wait_group waits; /* from its first slow one to its last */
	const struct lb_interval *longest;
	uint64_t slow;	  /* the length from which a wait is one of its own */
	uint64_t typical; /* the mean length at other times; 0 without any */
	double excess, count;
};

struct lb_delay_search {
	struct lb_range life; /* of whoever waits */
	struct lb_error *(*found)(void *context, const struct lb_delay *delay);
	void *context;
};

struct lb_error *lb_find_delays(struct lb_wait_group group, const struct lb_delay_search *search);
