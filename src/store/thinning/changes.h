/*
 * Finds the seconds in which a tenant's activity changed sharply, as candidates for being kept
 * whole.
 *
 * A signal is a count for each second, such as the CPU samples in some of the functions. Each is
 * compared with its own running mean, on the scale of square roots, where counts have even noise.
 * A signal that usually varies more than chance would make it needs that much more of a change.
 */
#pragma once

#include "model/range.h"
#include "model/stream.h"

/* CPU samples are also split by function, so that new work shows when the total stays level. */
#define LB_FUNCTION_SIGNALS 12
#define LB_SIGNALS (LB_STREAM_COUNT + LB_FUNCTION_SIGNALS)
/* A tenant's own sharp change counts for more than a trigger, which may be a neighbour's. */
#define LB_SCORE_OF_TRIGGER 8
#define LB_SCORE_OF_DEATH 20
#define LB_MAX_STRETCHES 32

struct lb_stretch {
	struct lb_range range;
	float score; /* in standard deviations */
};

/* One tenant's. All zeroes is the start. */
struct lb_changes {
	struct lb_stretch stretches[LB_MAX_STRETCHES]; /* the highest scores */
	size_t count;

	/* Private. */
	struct lb_baseline {
		float mean, variance;
		uint32_t seconds_off;
	} baselines[LB_SIGNALS];
	bool has_baselines;
	struct lb_stretch run; /* the latest seconds that were all off their baselines */
};

/* Takes the next `count` slots, which are about a second each and together span `range`. */
void lb_changes_watch(struct lb_changes *changes, const float (*slots)[LB_SIGNALS], size_t count,
		      struct lb_range range);
/* Proposes the seconds around `range`. */
void lb_changes_mark(struct lb_changes *changes, struct lb_range range, float score);
/* Proposes just that stretch. */
void lb_changes_add(struct lb_changes *changes, struct lb_stretch stretch);
/* Keeps the highest scores that fit in `time`, and at least one. */
void lb_changes_choose(struct lb_changes *changes, uint64_t time);
/* The time that is left whole for a change in `range`. */
struct lb_range lb_changes_around(struct lb_range range);

/* After lb_changes_choose(). */
static inline bool lb_changes_meet(const struct lb_changes *changes, uint64_t time)
{
	for (size_t i = 0; i < changes->count; i++)
		if (lb_range_holds(changes->stretches[i].range, time))
			return true;
	return false;
}
