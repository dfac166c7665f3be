#include "explain/statistics/outlier.h"

#include "analyze/significance.h"
#include "base/clock.h"

#define LEAST_RATIO 3 /* to the longest peer */
#define TAIL 20
#define FEWEST_TO_FIT 4
#define SHORTEST_PAUSE (100 * LB_MILLISECOND) /* between two episodes */

/* The intervals of one group, in order of time. */
struct group {
	const struct lb_interval **intervals;
	size_t count;
};

typedef LB_VECTOR(uint64_t) lengths;

static uint64_t length_of(const struct lb_interval *interval)
{
	return lb_range_length(interval->range);
}

static void join(struct lb_range *range, const struct lb_interval *interval, uint64_t least,
		 uint64_t pause)
{
	if (length_of(interval) >= least &&
	    lb_ranges_overlap(lb_range_widen(*range, pause, pause), interval->range))
		*range = (struct lb_range){LB_MIN(range->since, interval->range.since),
					   LB_MAX(range->until, interval->range.until)};
}

static struct lb_range episode_around(struct group group, const struct lb_interval *longest)
{
	struct lb_range range = longest->range;
	uint64_t least = length_of(longest) / LEAST_RATIO;

	for (size_t i = 0; i < group.count; i++)
		join(&range, group.intervals[i], least, SHORTEST_PAUSE);
	for (size_t i = group.count; i--;)
		join(&range, group.intervals[i], least, SHORTEST_PAUSE);
	return range;
}

static const struct lb_interval *longest_beside(struct group group, struct lb_range range)
{
	const struct lb_interval *longest = NULL;

	for (size_t i = 0; i < group.count; i++)
		if (!lb_range_overlap(group.intervals[i]->range, range) &&
		    (!longest || length_of(group.intervals[i]) > length_of(longest)))
			longest = group.intervals[i];
	return longest;
}

static int longest_first(const void *a, const void *b)
{
	return LB_COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* Of so long an interval, were the peers' longest few the tail of an exponential distribution. */
static double tail_surprise(const lengths *peers, uint64_t length)
{
	size_t tail = LB_MIN(peers->count - 1, TAIL);
	double base = peers->items[tail], excess = 1;

	for (size_t i = 0; i < tail; i++)
		excess += peers->items[i] - base;
	return tail * log1p((length - base) / excess) - log(tail);
}

static struct lb_error *count_members(struct group group, struct lb_episode *episode)
{
	LB_CLEANUP(lb_map_release) struct lb_map threads = {0};

	for (size_t i = 0; i < group.count; i++) {
		const struct lb_interval *interval = group.intervals[i];

		if (!lb_range_overlap(interval->range, episode->range) ||
		    length_of(interval) < length_of(episode->longest) / LEAST_RATIO)
			continue;
		episode->count++;
		if (!lb_map_put(&threads, interval->tid, true))
			return lb_error_no_memory();
	}
	episode->threads = threads.count;
	return NULL;
}

static struct lb_error *test(struct group group, const struct lb_interval *longest, size_t family,
			     const struct lb_outlier_search *search)
{
	LB_CLEANUP(lb_vector_release) lengths peers = {0};
	struct lb_episode episode = {longest, episode_around(group, longest)};
	const struct lb_interval *second = longest_beside(group, episode.range);
	uint64_t length = length_of(longest);
	struct lb_range repeat = {0};

	/* Twice is not yet a habit, unless the repeat is most of what there is. */
	if (second && length_of(second) > length / LEAST_RATIO)
		repeat = episode_around(group, second);
	if (lb_range_length(repeat) / LEAST_RATIO > lb_range_length(episode.range))
		return NULL;
	for (size_t i = 0; i < group.count; i++) {
		struct lb_range range = group.intervals[i]->range;

		if (!lb_range_overlap(range, episode.range) && !lb_range_overlap(range, repeat) &&
		    !lb_vector_push(&peers, lb_range_length(range)))
			return lb_error_no_memory();
	}
	lb_vector_sort(&peers, longest_first);
	if (peers.count < search->least_peers ||
	    (peers.count && peers.items[0] > length / LEAST_RATIO))
		return NULL;
	if (peers.count >= FEWEST_TO_FIT &&
	    tail_surprise(&peers, length) < lb_surprise_needed(family))
		return NULL;
	episode.peers = peers.count;
	episode.typical = peers.count ? peers.items[peers.count / 2] : 0;
	LB_TRY(count_members(group, &episode));
	return search->found(search->context, &episode);
}

static struct lb_error *search_group(struct group group, size_t family,
				     const struct lb_outlier_search *search)
{
	const struct lb_interval *longest = NULL;

	for (size_t i = 0; i < group.count; i++)
		if ((!longest || length_of(group.intervals[i]) > length_of(longest)) &&
		    search->eligible(search->context, group.intervals[i]))
			longest = group.intervals[i];
	return longest ? test(group, longest, family, search) : NULL;
}

static int by_group(const void *left, const void *right)
{
	const struct lb_interval *a = *(const struct lb_interval *const *)left;
	const struct lb_interval *b = *(const struct lb_interval *const *)right;

	if (a->group != b->group)
		return LB_COMPARE(a->group, b->group);
	return LB_COMPARE(a->range.since, b->range.since) ?: LB_COMPARE(a, b);
}

struct lb_error *lb_find_outliers(const lb_intervals *intervals,
				  const struct lb_outlier_search *search)
{
	LB_CLEANUP(lb_vector_release) LB_VECTOR(const struct lb_interval *) sorted = {0};
	size_t family = 0;

	lb_vector_for_each(interval, intervals)
		if (!lb_vector_push(&sorted, interval))
			return lb_error_no_memory();
	lb_vector_sort(&sorted, by_group);
	for (size_t i = 0; i < sorted.count; i++)
		family += !i || sorted.items[i]->group != sorted.items[i - 1]->group;
	for (size_t first = 0, end = 0; first < sorted.count; first = end) {
		while (end < sorted.count && sorted.items[end]->group == sorted.items[first]->group)
			end++;
		LB_TRY(search_group((struct group){sorted.items + first, end - first}, family,
				    search));
	}
	return NULL;
}
