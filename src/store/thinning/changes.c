#include "store/thinning/changes.h"

#include <math.h>

#include "base/clock.h"

#define LEAST_SCORE 4	/* of one second. A run of them needs LB_SCORE_OF_TRIGGER. */
#define LEAST_CHANGE 15 /* in a second; at 99 Hz, a seventh of a CPU */
#define MEMORY 16	/* seconds, of the running mean */
#define NEW_NORMAL 4	/* seconds, after which a change is the baseline */
#define FIRST_SLOTS 9
#define BEFORE (2 * LB_SECOND)
#define AFTER LB_SECOND
#define LONGEST_STRETCH (12 * LB_SECOND)

static int by_value(const void *a, const void *b)
{
	return LB_COMPARE(*(const float *)a, *(const float *)b);
}

static float first_median(const float (*slots)[LB_SIGNALS], size_t count, size_t signal)
{
	float values[FIRST_SLOTS];

	count = LB_MIN(count, FIRST_SLOTS);
	for (size_t i = 0; i < count; i++)
		values[i] = slots[i][signal];
	qsort(values, count, sizeof(*values), by_value);
	return values[count / 2];
}

/* Gives the score of a sharp change, or 0. */
static float follow(struct lb_baseline *baseline, float value)
{
	float change = value - baseline->mean;

	if (change == 0 && baseline->variance == 0)
		return 0;

	/* Chance alone gives this a variance of 1. */
	float deviation = 2 * (sqrtf(value + 0.375f) - sqrtf(baseline->mean + 0.375f));
	float variance = LB_MAX(baseline->variance, 1), square = deviation * deviation;
	bool is_sharp =
		fabsf(change) >= LEAST_CHANGE && square >= LEAST_SCORE * LEAST_SCORE * variance;

	/* One incident must not hide the next, so it counts as a mild deviation. */
	baseline->variance += (LB_MIN(square, 9 * variance) - baseline->variance) / (2 * MEMORY);
	baseline->seconds_off = is_sharp ? baseline->seconds_off + 1 : 0;
	if (!is_sharp)
		baseline->mean += change / MEMORY;
	else if (baseline->seconds_off >= NEW_NORMAL)
		baseline->mean = value;
	return is_sharp ? sqrtf(square / variance) : 0;
}

void lb_changes_watch(struct lb_changes *changes, const float (*slots)[LB_SIGNALS], size_t count,
		      struct lb_range range)
{
	uint64_t step = lb_range_length(range) / count;

	for (size_t signal = 0; !changes->has_baselines && signal < LB_SIGNALS; signal++)
		changes->baselines[signal].mean = first_median(slots, count, signal);
	changes->has_baselines = true;
	changes->run.range.since =
		LB_MAX(changes->run.range.since, lb_sub_or_zero(range.since, BEFORE));
	for (size_t slot = 0; slot < count; slot++) {
		uint64_t since = range.since + slot * step;
		float most = 0;

		for (size_t signal = 0; signal < LB_SIGNALS; signal++) {
			float score = follow(&changes->baselines[signal], slots[slot][signal]);

			most = LB_MAX(most, score);
		}
		changes->run.range.until = since + step;
		if (most == 0)
			changes->run = (struct lb_stretch){{since + step}};
		else
			changes->run.score = LB_MIN(hypotf(changes->run.score, most), UINT16_MAX);
		if (changes->run.score < LB_SCORE_OF_TRIGGER)
			continue;
		lb_changes_mark(changes, changes->run.range, changes->run.score);
		changes->run.range.since = since + step;
	}
}

struct lb_range lb_changes_around(struct lb_range range)
{
	return lb_range_widen(range, BEFORE, AFTER);
}

void lb_changes_mark(struct lb_changes *changes, struct lb_range range, float score)
{
	lb_changes_add(changes, (struct lb_stretch){lb_changes_around(range), score});
}

void lb_changes_add(struct lb_changes *changes, struct lb_stretch stretch)
{
	struct lb_stretch *weakest = changes->stretches;

	for (size_t i = 0; i < changes->count; i++) {
		struct lb_stretch *known = &changes->stretches[i];
		struct lb_range both = lb_range_join(known->range, stretch.range);

		if (lb_ranges_overlap(known->range, stretch.range) &&
		    lb_range_length(both) <= LONGEST_STRETCH) {
			*known = (struct lb_stretch){both, LB_MAX(known->score, stretch.score)};
			return;
		}
		if (known->score < weakest->score)
			weakest = known;
	}
	if (changes->count < LB_MAX_STRETCHES)
		changes->stretches[changes->count++] = stretch;
	else if (stretch.score > weakest->score)
		*weakest = stretch;
}

static int by_score(const void *left, const void *right)
{
	const struct lb_stretch *a = left, *b = right;

	return LB_COMPARE(b->score, a->score) ?: LB_COMPARE(a->range.since, b->range.since);
}

void lb_changes_choose(struct lb_changes *changes, uint64_t time)
{
	size_t chosen = 0;

	qsort(changes->stretches, changes->count, sizeof(*changes->stretches), by_score);
	for (; chosen < changes->count; chosen++) {
		uint64_t length = lb_range_length(changes->stretches[chosen].range);

		if (chosen && length > time)
			break;
		time = lb_sub_or_zero(time, length);
	}
	changes->count = chosen;
}
