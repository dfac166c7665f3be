/*
 * Finds the events that several files of one recorder have in common.
 *
 * Times alone cannot tell, since an extract or a damaged file has only some of its time's events.
 * So an event is known by its start and by fields that no extract changes. A span or gap is thus
 * one event whether it had ended or not, and the first file's version counts. A wait's start can be
 * an estimate that later changes, but a thread is in one wait at a time, so any that meet are one.
 *
 * Only events that a file still to come may hold are remembered, at 12 bytes each; waits at 24.
 */
#pragma once

#include "model/event.h"

struct lb_seen_events {
	LB_VECTOR(struct lb_event_key) earlier; /* in the files before this one; sorted */
	LB_VECTOR(struct lb_event_key) fresh;
	uint64_t repeats;
};

/* All zeroes is empty. */
struct lb_overlap {
	struct lb_seen_events streams[LB_STREAM_COUNT];
	LB_VECTOR(struct lb_known_wait) waits;
	size_t earlier_waits; /* this many are from the files before this one, and sorted */
	struct lb_range to_come;
};

/* Moves on to a file whose events lie in `own`. Those of all later files lie in `to_come`. */
struct lb_error *lb_overlap_enter(struct lb_overlap *overlap, struct lb_range own,
				  struct lb_range to_come);
/* Starts this file's `streams` again, so that a second scan gives what the first did. */
void lb_overlap_rewind(struct lb_overlap *overlap, uint32_t streams);
/* Look-alikes are matched one to one: of three here and two in earlier files, one is new. */
struct lb_error *lb_overlap_judge(struct lb_overlap *overlap, const struct lb_catalog *catalog,
				  const struct lb_event *event, bool *is_new);
/* How many of this file's events were not new. */
uint64_t lb_overlap_repeats(const struct lb_overlap *overlap);
void lb_overlap_release(struct lb_overlap *overlap);
