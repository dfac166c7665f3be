/*
 * Where a live sample waits for a file that is still being read, while all others go past it. It
 * keeps its process's mappings as they were, so it gets the names that it would have got at once.
 * Past LB_LONGEST_WAIT, or if the room is full, it is handed on with unnamed frames and a note.
 */
#pragma once

#include "model/event.h"
#include "perf/record.h"

struct lb_resolver;

/* All zeroes is an empty room. */
struct lb_deferred_samples {
	bool is_closed;
	struct lb_waiters *waiters; /* NULL while it is empty */
	uint64_t oldest;	    /* the earliest time among their samples */
	uint64_t arrivals;	    /* of files, as of the last roll call */
	uint64_t stirred;	    /* when a file last came, or the room filled its first seat */
	uint64_t called;	    /* when the last roll call ended */
	uint64_t call_cost;
};

/*
 * For an event whose stack is from the latest lb_resolve_sample(), of `sample`. True if it lacks a
 * file, and the room has taken it: the caller then drops it.
 */
bool lb_deferred_samples_take(struct lb_resolver *resolver, const struct lb_sample *sample,
			      const struct lb_event *event, struct lb_sink *sink);
/* Hands on the events whose wait is over. */
struct lb_error *lb_deferred_samples_tend(struct lb_resolver *resolver);
/* When to tend it next; LB_FOREVER if it is empty. */
uint64_t lb_deferred_samples_next_look(const struct lb_deferred_samples *room);
/* Drops what waits. */
void lb_deferred_samples_release(struct lb_resolver *resolver);

/* No sample from before this time is waiting. */
static inline uint64_t lb_deferred_samples_oldest(const struct lb_deferred_samples *room)
{
	return room->waiters ? room->oldest : UINT64_MAX;
}
