/*
 * How much an event that lasts stands for. A whole one stands for itself. One that was sampled, as
 * it happened or in the archive, keeps its own duration, and has the time and the number of all
 * those like it in its weight and its count. Sums go by these; what judges one wait, by duration.
 */
#pragma once

#include "base/clock.h"
#include "model/event.h"

/* Waits from this length on are recorded whole by default. */
#define LB_LONG_WAIT (10 * LB_MILLISECOND)

static inline bool lb_event_is_whole(const struct lb_event *event)
{
	return !event->at[LB_COL_STANDS_FOR];
}

static inline uint64_t lb_event_count(const struct lb_event *event)
{
	return event->at[LB_COL_STANDS_FOR] ?: 1;
}

/* The nanoseconds that `part` of its duration stands for. */
static inline uint64_t lb_event_weight_of(const struct lb_event *event, uint64_t part)
{
	uint64_t duration = event->at[LB_COL_DURATION], weight = event->at[LB_COL_WEIGHT];

	if (lb_event_is_whole(event))
		return part;
	return part < duration ? (unsigned __int128)weight * part / duration : weight;
}

/* Such a wait tells of a sum, and of nothing that happened at its own moment. */
static inline bool lb_wait_is_short_sample(const struct lb_event *wait)
{
	return !lb_event_is_whole(wait) && wait->at[LB_COL_DURATION] < LB_LONG_WAIT;
}
