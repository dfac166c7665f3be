#include "explain/statistics/delays.h"

#include <math.h>

#include "base/clock.h"
#include "model/weight.h"

#define PIECES 32
#define EARLY_PIECES 4
#define SLOW_RATIO 3
#define LEAST_RATE 0.05 /* of the excess, to keep an episode going */
#define LONGEST_PAUSE (5 * LB_SECOND)
#define MOST_COUNTED 4 /* of what one sample stands for, in the tests */
#define LONG_WAIT (90 * LB_MILLISECOND)
#define LONG_RUN (400 * LB_MILLISECOND) /* of shorter ones */
#define DENSE_EXCESS 8			/* in usual lengths; a long tail gives less */
#define SPARSE_EXCESS 30
#define DWARFS 4
#define STALL (200 * LB_MILLISECOND)
#define STALL_RATIO 10
#define CHANCE 0.02
#define LEAST_CALM (250 * LB_MILLISECOND)

struct episode {
	struct lb_delay delay;
	double evidence; /* the excess, with samples held back */
	size_t events;
	bool overlapping;
};

typedef LB_VECTOR(struct episode) episodes;

struct baseline {
	double length, rate;
	uint64_t slow;
};

static int by_size(const void *a, const void *b)
{
	return LB_COMPARE(*(const double *)a, *(const double *)b);
}

static double usual_of(double *pieces)
{
	qsort(pieces, EARLY_PIECES, sizeof(*pieces), by_size);

	double early = pieces[EARLY_PIECES / 2];

	qsort(pieces, PIECES, sizeof(*pieces), by_size);
	return fmin(early, pieces[PIECES / 2]);
}

static size_t piece_at(struct lb_range life, uint64_t time)
{
	return LB_MIN(lb_sub_or_zero(time, life.since) / (lb_range_length(life) / PIECES + 1),
		      PIECES - 1);
}

static double excess_of(const struct lb_interval *wait, const struct baseline *usual)
{
	uint64_t length = lb_range_length(wait->range);

	return length < usual->slow ? 0 : length - usual->length;
}

static struct baseline measure(struct lb_wait_group group, struct lb_range life)
{
	double lengths[PIECES] = {0}, counts[PIECES] = {0}, rates[PIECES] = {0};
	struct baseline usual;

	lb_vector_for_each(each, &group) {
		const struct lb_interval *wait = *each;
		size_t last = piece_at(life, wait->range.until);

		for (size_t i = piece_at(life, wait->range.since); i <= last; i++) {
			lengths[i] += wait->weight;
			counts[i] += wait->count;
		}
	}
	for (size_t i = 0; i < PIECES; i++)
		lengths[i] /= fmax(counts[i], 1);
	usual.length = usual_of(lengths);
	usual.slow = fmin(fmax(SLOW_RATIO * usual.length, usual.length + LB_LONG_WAIT), 1e18);
	lb_vector_for_each(wait, &group)
		rates[piece_at(life, (*wait)->range.since)] +=
			excess_of(*wait, &usual) * LB_MIN((*wait)->count, MOST_COUNTED) * PIECES /
			(lb_range_length(life) + 1.0);
	usual.rate = usual_of(rates);
	return usual;
}

static void add_wait(struct episode *episode, const struct lb_interval **each, double excess)
{
	struct lb_delay *delay = &episode->delay;
	const struct lb_interval *wait = *each;

	episode->overlapping |= episode->events++ && wait->range.since < delay->range.until &&
				lb_range_length(wait->range) >= STALL / 2;
	episode->evidence += excess * LB_MIN(wait->count, MOST_COUNTED);
	delay->range = lb_range_join(delay->range, wait->range);
	delay->waits.count = each - delay->waits.items + 1;
	delay->excess += excess * wait->count;
	delay->count += wait->count;
	if (lb_range_length(wait->range) > lb_range_length(delay->longest->range))
		delay->longest = wait;
}

/*
 * Kadane's algorithm: an episode is a run whose excess stays ahead of a steady rate, and it ends
 * where it was furthest ahead. Gives the index from which to go on.
 */
static size_t gather(struct lb_wait_group group, size_t first, const struct baseline *usual,
		     struct episode *best)
{
	const struct lb_interval *wait = group.items[first];
	struct episode run = {{wait->range, {&group.items[first]}, wait, usual->slow}};
	double rate = fmax(LEAST_RATE, SLOW_RATIO * usual->rate), best_lead = -INFINITY;

	*best = run;
	for (size_t i = first; i < group.count; i++) {
		double excess = excess_of(group.items[i], usual);
		uint64_t since = group.items[i]->range.since;

		if (!excess)
			continue;
		if (i > first && (run.evidence < rate * (since - run.delay.range.since) ||
				  lb_sub_or_zero(since, best->delay.range.until) > LONGEST_PAUSE))
			break;
		add_wait(&run, &group.items[i], excess);

		double lead = run.evidence - rate * (since - run.delay.range.since);
		/* A trickle before a flood is no part of it, nor is one after. */
		double mean = run.evidence / (lb_range_length(run.delay.range) + 1.0);

		if (lead > best_lead &&
		    (i == first ||
		     run.evidence - best->evidence >=
			     mean / 20 * lb_sub_or_zero(since, best->delay.range.until))) {
			best_lead = lead;
			*best = run;
		}
	}
	return first + best->delay.waits.count;
}

/* Drops the first waits while they are a trickle beside the rest. */
static void trim_start(struct episode *episode, const struct baseline *usual)
{
	struct lb_wait_group waits = episode->delay.waits;
	double mean = episode->evidence / (lb_range_length(episode->delay.range) + 1.0);
	double sum = 0, lowest = 0;
	size_t first = 0;

	for (size_t i = 0; i < waits.count; i++) {
		double excess = excess_of(waits.items[i], usual);
		double lead =
			sum - mean / 8 * (waits.items[i]->range.since - episode->delay.range.since);

		if (excess && lead < lowest) {
			lowest = lead;
			first = i;
		}
		sum += excess * LB_MIN(waits.items[i]->count, MOST_COUNTED);
	}
	*episode = (struct episode){{waits.items[first]->range,
				     {&waits.items[first]},
				     waits.items[first],
				     usual->slow}};
	for (size_t i = first; i < waits.count; i++)
		if (excess_of(waits.items[i], usual))
			add_wait(episode, &waits.items[i], excess_of(waits.items[i], usual));
}

static int greatest_first(const void *left, const void *right)
{
	const struct episode *a = left, *b = right;

	return LB_COMPARE(b->evidence, a->evidence)
		       ?: LB_COMPARE(a->delay.range.since, b->delay.range.since);
}

static bool is_large(const struct episode *episode, const struct baseline *usual)
{
	bool most_were_slow = 2 * episode->events > episode->delay.waits.count;

	return episode->evidence >=
		       (most_were_slow ? DENSE_EXCESS : SPARSE_EXCESS) * usual->length &&
	       (lb_range_length(episode->delay.longest->range) >= LONG_WAIT ||
		episode->evidence >= LONG_RUN);
}

/* Nobody needs a baseline to know that this is trouble. */
static bool is_stall(const struct episode *episode, const struct baseline *usual)
{
	const struct lb_interval *wait = episode->delay.longest;

	if (wait->nature <= LB_NATURE_LOCK && wait->ongoing)
		return lb_range_length(wait->range) >= STALL;
	return lb_range_length(wait->range) >= fmax(STALL, STALL_RATIO * usual->length) &&
	       (episode->overlapping || (wait->nature <= LB_NATURE_LOCK && wait->serves));
}

/* Whether so many, at random, would have left the rest of the life alone. */
static bool is_beyond_chance(struct lb_range life, struct lb_range range, size_t count)
{
	double share = (double)lb_range_length(range) / (lb_range_length(life) ?: 1);

	return count * pow(share, count - 1) < CHANCE;
}

static bool stands_out(const episodes *all, const struct episode *episode,
		       const struct baseline *usual, struct lb_range life)
{
	struct lb_range alike = LB_NO_TIME, range = episode->delay.range;
	size_t count = 0;

	if (is_stall(episode, usual))
		return true;
	if (lb_range_length(life) < lb_range_length(range) + LEAST_CALM ||
	    (lb_range_length(range) * 2 > lb_range_length(life) && episode->events > 1 &&
	     !is_beyond_chance(life, range, episode->events)))
		return false;
	for (; count < all->count && all->items[count].evidence * DWARFS > episode->evidence;
	     count++)
		if (all->items[count].evidence < DWARFS * episode->evidence)
			alike = lb_range_join(alike, all->items[count].delay.range);
	/* Twice is not yet a habit. */
	return count <= 2 || is_beyond_chance(life, alike, count);
}

static uint64_t mean_length(struct lb_wait_group group, const episodes *found)
{
	double time = 0, count = 0;

	lb_vector_for_each(wait, &group) {
		bool inside = false;

		lb_vector_for_each(episode, found)
			inside |= lb_ranges_overlap(episode->delay.range, (*wait)->range);
		time += inside ? 0 : (*wait)->weight;
		count += inside ? 0 : (*wait)->count;
	}
	return fmin(time / fmax(count, 1), 1e18);
}

struct lb_error *lb_find_delays(struct lb_wait_group group, const struct lb_delay_search *search)
{
	LB_CLEANUP(lb_vector_release) episodes all = {0}, found = {0};
	struct baseline usual = measure(group, search->life);

	for (size_t i = 0; i < group.count;) {
		struct episode episode = {0};

		if (!excess_of(group.items[i], &usual)) {
			i++;
			continue;
		}
		i = gather(group, i, &usual, &episode);
		trim_start(&episode, &usual);
		if (!lb_vector_push(&all, episode))
			return lb_error_no_memory();
	}
	lb_vector_sort(&all, greatest_first);
	for (size_t i = 0; i < LB_MIN(all.count, PIECES); i++)
		if (is_large(&all.items[i], &usual) &&
		    stands_out(&all, &all.items[i], &usual, search->life) &&
		    !lb_vector_push(&found, all.items[i]))
			return lb_error_no_memory();

	uint64_t typical = found.count ? mean_length(group, &found) : 0;

	lb_vector_for_each(episode, &found) {
		episode->delay.typical = typical;
		LB_TRY(search->found(search->context, &episode->delay));
	}
	return NULL;
}
