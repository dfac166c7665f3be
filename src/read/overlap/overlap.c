#include "read/overlap/overlap.h"

#include "base/collections/hash.h"
#include "base/collections/search.h"

/* The lowest bit of a hash. Set on the last look-alike that lacks it, it keeps them sorted. */
#define MATCHED 1u

struct __attribute__((packed)) lb_event_key {
	uint64_t time;
	uint32_t hash;
};

struct lb_known_wait {
	int32_t tid;
	struct lb_range range;
};

static inline bool precedes(struct lb_event_key a, struct lb_event_key b)
{
	return a.time != b.time ? a.time < b.time : a.hash < b.hash;
}

static int compare_keys(const void *left, const void *right)
{
	const struct lb_event_key *a = left, *b = right;

	return precedes(*b, *a) - precedes(*a, *b);
}

static struct lb_event_key key_of(const struct lb_catalog *catalog, const struct lb_event *event)
{
	const uint64_t *at = event->at;
	const struct lb_task *task = lb_get_task(catalog, at[LB_COL_TASK]);
	/* What lasts may end on another CPU, and a tenant's gaps have none. */
	bool lasts = lb_stream_schemas[event->stream].weighs == LB_WEIGHS_DURATION;
	enum lb_column identity = lb_stream_schemas[event->stream].identity;
	const uint32_t fields[] = {
		task->tid,
		task->tid < 0 ? task->cgroup : 0,
		lasts ? 0 : at[LB_COL_CPU],
		identity ? lb_hash_u64(at[identity]) : 0,
		at[LB_COL_NAME],
		at[LB_COL_DEVICE],
		at[LB_COL_PORT],
		at[LB_COL_LOST_STREAM],
		at[LB_COL_REASON],
	};

	return (struct lb_event_key){at[LB_COL_TIME],
				     lb_hash_bytes(fields, sizeof(fields)) & ~MATCHED};
}

static bool match(struct lb_seen_events *stream, struct lb_event_key sought)
{
	struct lb_event_key *all = stream->earlier.items;
	size_t count = LB_COUNT_BEFORE(stream->earlier.count, i, !precedes(sought, all[i]));

	if (!count || precedes(all[count - 1], sought))
		return false;
	all[count - 1].hash |= MATCHED;
	return true;
}

static int compare_waits(const void *left, const void *right)
{
	const struct lb_known_wait *a = left, *b = right;

	return LB_COMPARE(a->tid, b->tid) ?: LB_COMPARE(a->range.since, b->range.since);
}

/* A sleep ends at the instant that the wait for a CPU begins, and those are two. */
static bool meets_earlier_wait(const struct lb_overlap *overlap, struct lb_known_wait wait)
{
	const struct lb_known_wait *all = overlap->waits.items;
	struct lb_known_wait end = {wait.tid,
				    {wait.range.until - (wait.range.until > wait.range.since)}};
	size_t count =
		LB_COUNT_BEFORE(overlap->earlier_waits, i, compare_waits(&all[i], &end) <= 0);

	if (!count || all[count - 1].tid != wait.tid)
		return false;
	return all[count - 1].range.until > wait.range.since ||
	       all[count - 1].range.since == wait.range.since;
}

static struct lb_error *judge_wait(struct lb_overlap *overlap, struct lb_known_wait wait,
				   bool *is_new)
{
	*is_new = !meets_earlier_wait(overlap, wait);
	overlap->streams[LB_STREAM_WAIT].repeats += !*is_new;
	if (*is_new && lb_ranges_overlap(wait.range, overlap->to_come) &&
	    !lb_vector_push(&overlap->waits, wait))
		return lb_error_no_memory();
	return NULL;
}

struct lb_error *lb_overlap_judge(struct lb_overlap *overlap, const struct lb_catalog *catalog,
				  const struct lb_event *event, bool *is_new)
{
	struct lb_seen_events *stream = &overlap->streams[event->stream];
	uint64_t time = event->at[LB_COL_TIME];
	bool may_repeat = stream->earlier.count && time >= stream->earlier.items[0].time;
	bool may_recur = lb_range_holds(overlap->to_come, time);
	int32_t waiter = event->stream == LB_STREAM_WAIT
				 ? lb_get_task(catalog, event->at[LB_COL_TASK])->tid
				 : 0;

	if (waiter > 0)
		return judge_wait(overlap,
				  (struct lb_known_wait){waiter, {time, lb_event_end(event)}},
				  is_new);
	*is_new = true;
	if (!may_repeat && !may_recur)
		return NULL;

	struct lb_event_key key = key_of(catalog, event);

	*is_new = !may_repeat || !match(stream, key);
	stream->repeats += !*is_new;
	if (*is_new && may_recur && !lb_vector_push(&stream->fresh, key))
		return lb_error_no_memory();
	return NULL;
}

void lb_overlap_rewind(struct lb_overlap *overlap, uint32_t streams)
{
	if (streams & LB_STREAM_BIT(LB_STREAM_WAIT))
		overlap->waits.count = overlap->earlier_waits;
	for (enum lb_stream i = 0; i < LB_STREAM_COUNT; i++) {
		struct lb_seen_events *stream = &overlap->streams[i];

		if (!(streams & LB_STREAM_BIT(i)))
			continue;
		lb_vector_for_each(key, &stream->earlier)
			key->hash &= ~MATCHED;
		stream->fresh.count = stream->repeats = 0;
	}
}

static void keep_only(struct lb_seen_events *stream, struct lb_range own, struct lb_range to_come)
{
	size_t kept = 0;

	lb_vector_for_each(key, &stream->earlier)
		if (lb_range_holds(own, key->time) || lb_range_holds(to_come, key->time))
			stream->earlier.items[kept++] =
				(struct lb_event_key){key->time, key->hash & ~MATCHED};
	stream->earlier.count = kept;
}

static bool merge_fresh(struct lb_seen_events *stream)
{
	size_t old = stream->earlier.count, fresh = stream->fresh.count;

	lb_vector_sort(&stream->fresh, compare_keys);
	if (!lb_vector_reserve(&stream->earlier, old + fresh))
		return false;
	stream->earlier.count += fresh;
	for (struct lb_event_key *all = stream->earlier.items; fresh;) {
		struct lb_event_key *last = &all[old + fresh - 1];

		*last = old && precedes(stream->fresh.items[fresh - 1], all[old - 1])
				? all[--old]
				: stream->fresh.items[--fresh];
	}
	lb_vector_release(&stream->fresh);
	return true;
}

static void keep_only_waits(struct lb_overlap *overlap, struct lb_range range)
{
	size_t kept = 0;

	lb_vector_for_each(wait, &overlap->waits)
		if (lb_ranges_overlap(wait->range, range))
			overlap->waits.items[kept++] = *wait;
	overlap->earlier_waits = overlap->waits.count = kept;
	lb_vector_sort(&overlap->waits, compare_waits);
}

struct lb_error *lb_overlap_enter(struct lb_overlap *overlap, struct lb_range own,
				  struct lb_range to_come)
{
	overlap->to_come = to_come;
	keep_only_waits(overlap, lb_range_join(own, to_come));
	for (enum lb_stream i = 0; i < LB_STREAM_COUNT; i++) {
		keep_only(&overlap->streams[i], own, to_come);
		overlap->streams[i].repeats = 0;
		if (!merge_fresh(&overlap->streams[i]))
			return lb_error_no_memory();
	}
	return NULL;
}

uint64_t lb_overlap_repeats(const struct lb_overlap *overlap)
{
	uint64_t repeats = 0;

	for (enum lb_stream i = 0; i < LB_STREAM_COUNT; i++)
		repeats += overlap->streams[i].repeats;
	return repeats;
}

void lb_overlap_release(struct lb_overlap *overlap)
{
	lb_vector_release(&overlap->waits);
	overlap->earlier_waits = 0;
	for (enum lb_stream i = 0; i < LB_STREAM_COUNT; i++) {
		lb_vector_release(&overlap->streams[i].earlier);
		lb_vector_release(&overlap->streams[i].fresh);
	}
}
