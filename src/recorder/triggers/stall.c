#include "recorder/triggers/stall.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "model/language_ids.h"
#include "model/tenant.h"

#define MAX_PLACES 8192
#define WARM_UP (30 * LB_SECOND) /* of the recorder, of a container and of a far end */
#define QUICK_REPLIES 3		 /* before a far end is known to be quick */
#define UNPROVEN_MEMORY (10 * LB_MINUTE)
#define HABIT_MEMORY (25 * LB_HOUR) /* so that a nightly job is one */
#define MINUTES_OF_A_HABIT 3
#define LENGTHS 10		      /* doublings, from a quarter of the threshold */
#define LONGEST_STALL (2 * LB_MINUTE) /* beyond it, a subscription or a standby */
#define HALVES_OF_A_STALL 3
#define HALVES_WITHIN (10 * LB_SECOND)
#define LOCK_CALL_DEPTH 3

enum holdup {
	NO_HOLDUP,
	FOR_REPLY,
	FOR_LOCK,
	FOR_RUNTIME,
	FOR_FILE,
	FOR_MEMORY,
	FOR_CPU,
};

static const char *const holdup_words[] = {
	[FOR_REPLY] = "a reply from ",
	[FOR_LOCK] = "a lock",
	[FOR_RUNTIME] = "its runtime's pause",
	[FOR_FILE] = "a file",
	[FOR_MEMORY] = "memory",
	[FOR_CPU] = "a CPU",
};

struct place {
	struct lb_series_head series;
	uint64_t known_since;
	uint64_t halves_since; /* the first of the latest waits of half the threshold */
	uint64_t stalled;
	uint32_t counted_at[LENGTHS]; /* in seconds */
	uint8_t minutes[LENGTHS];     /* that had a wait at least so long */
	uint8_t quick_replies;
	uint8_t halves;
};

/* A futex is as often a condition, on which a thread waits for work. */
static bool is_in_lock_call(const struct lb_catalog *catalog, lb_id stack)
{
	for (int depth = 0; stack && depth < LOCK_CALL_DEPTH;
	     stack = lb_get_stack(catalog, stack)->caller) {
		const struct lb_frame *frame =
			lb_get_frame(catalog, lb_get_stack(catalog, stack)->frame);

		if (lb_get_module(catalog, frame->module)->kind == LB_MODULE_KERNEL)
			continue;

		const char *name = lb_get_string(catalog, frame->function);

		if (strstr(name, "pthread_mutex_lock") || strstr(name, "pthread_rwlock"))
			return true;
		depth++;
	}
	return false;
}

/* To read a terminal or the kernel's log is to wait for work. */
static bool is_stored_file(const char *path)
{
	return (path[0] == '/' || path[0] == '.') && !lb_starts_with(path, "/dev/") &&
	       !lb_starts_with(path, "/proc/") && !lb_starts_with(path, "/sys/");
}

static enum holdup holdup_of(const struct lb_catalog *catalog, const uint64_t *at)
{
	if (at[LB_COL_STATE] == LB_WAIT_RUNNABLE)
		return at[LB_COL_CAUSE] == LB_CAUSE_QUOTA ? NO_HOLDUP : FOR_CPU;
	if (at[LB_COL_ACTIVITY] == LB_ACTIVITY_GC || at[LB_COL_ACTIVITY] == LB_ACTIVITY_SAFEPOINT)
		return FOR_RUNTIME;
	if (at[LB_COL_ACTIVITY])
		return FOR_LOCK;
	switch (at[LB_COL_TARGET_KIND]) {
	case LB_TARGET_LOCK:
		return is_in_lock_call(catalog, at[LB_COL_STACK]) ? FOR_LOCK : NO_HOLDUP;
	case LB_TARGET_FILE:
		return at[LB_COL_STATE] == LB_WAIT_IO ||
				       is_stored_file(lb_get_string(catalog, at[LB_COL_TARGET]))
			       ? FOR_FILE
			       : NO_HOLDUP;
	case LB_TARGET_MEMORY:
		return FOR_MEMORY;
	default:
		return NO_HOLDUP;
	}
}

static const char *far_end(const struct lb_catalog *catalog, const uint64_t *at)
{
	lb_id peer = at[LB_COL_PEER];

	return lb_get_string(catalog, peer && !lb_is_outside(catalog, peer)
					      ? lb_get_container(catalog, peer)->name
					      : at[LB_COL_TARGET]);
}

static struct place *place_at(struct lb_series_table *places, const struct lb_catalog *catalog,
			      uint64_t key, const struct lb_event *event)
{
	struct place *place = lb_series_find(places, key);

	if (place)
		return place;
	place = lb_series_add(places, MAX_PLACES, key, sizeof(*place),
			      lb_task_tenant(catalog, event->at[LB_COL_TASK]));
	if (place) {
		place->known_since = lb_event_end(event);
		place->series.expires = place->known_since + UNPROVEN_MEMORY;
	}
	return place;
}

static uint64_t start_key(const struct lb_catalog *catalog, lb_id container)
{
	return lb_hash_u64(lb_get_container(catalog, container)->instance);
}

static unsigned length_of(uint64_t duration, uint64_t threshold)
{
	unsigned length = 0;

	while (length + 1 < LENGTHS && duration >> length >= threshold / 2)
		length++;
	return length;
}

/* While a place is learning, each wait counts as a minute. */
static void count_wait(struct place *place, unsigned length, uint64_t now, bool is_learning)
{
	uint32_t second = now / LB_SECOND;

	for (unsigned i = 0; i <= length; i++) {
		uint64_t since = lb_sub_or_zero(second, place->counted_at[i]) * LB_SECOND;

		if (since > HABIT_MEMORY)
			place->minutes[i] = 0;
		if (place->minutes[i] && since < LB_MINUTE && !is_learning)
			continue;
		place->counted_at[i] = second;
		place->minutes[i] =
			LB_MIN(place->minutes[i] + 1 + is_learning, MINUTES_OF_A_HABIT + 1);
	}
}

/* A stall that goes on is one stall. */
static bool begins_stall(struct place *place, uint64_t now, bool is_whole)
{
	if (!place->halves || now > place->halves_since + HALVES_WITHIN) {
		place->halves_since = now;
		place->halves = 0;
	}
	place->halves = LB_MIN(place->halves + 1, HALVES_OF_A_STALL);
	if (!is_whole && place->halves < HALVES_OF_A_STALL)
		return false;

	bool goes_on = place->stalled && now < place->stalled + LB_MINUTE;

	place->stalled = now;
	return !goes_on;
}

bool lb_match_stall(struct lb_series_table *places, const struct lb_catalog *catalog,
		    uint64_t started, const struct lb_trigger_rule *rule,
		    const struct lb_event *event, struct lb_rule_hit *hit)
{
	const uint64_t *at = event->at;
	lb_id container = lb_get_task(catalog, at[LB_COL_TASK])->container;

	if (event->stream == LB_STREAM_LIFECYCLE &&
	    at[LB_COL_LIFECYCLE_KIND] == LB_CONTAINER_STARTED)
		place_at(places, catalog, start_key(catalog, container), event);
	if (event->stream != LB_STREAM_WAIT)
		return false;

	/* Until it ends, a wait for a reply looks like one for news on an idle connection. */
	bool is_reply = at[LB_COL_CONNECTION] == LB_CONNECTION_OPENED && !at[LB_COL_ONGOING] &&
			at[LB_COL_STATE] != LB_WAIT_RUNNABLE;
	uint64_t threshold = rule->threshold, now = lb_event_end(event);
	uint64_t duration = (is_reply ? at[LB_COL_SINCE_REQUEST] : 0) ?: at[LB_COL_DURATION];
	uint64_t began = lb_sub_or_zero(now, duration);

	if (duration > LB_MAX(LONGEST_STALL, 2 * threshold) ||
	    (!is_reply && duration < threshold / 4))
		return false;

	enum holdup holdup = is_reply ? FOR_REPLY : holdup_of(catalog, at);

	if (!holdup)
		return false;

	const char *whom = is_reply ? far_end(catalog, at) : "";
	uint64_t key = lb_service_key(catalog, container) ^ (uintptr_t)rule ^ holdup;

	if (!container)
		key = lb_series_key(
			key, lb_get_string(catalog, lb_get_task(catalog, at[LB_COL_TASK])->cgroup));

	struct place *place = place_at(places, catalog, lb_series_key(key, whom), event);

	if (!place)
		return false;
	if (duration < threshold / 4) {
		place->quick_replies = LB_MIN(place->quick_replies + 1, QUICK_REPLIES);
		place->series.expires = LB_MAX(place->series.expires, now + UNPROVEN_MEMORY);
		return false;
	}

	const struct place *start = lb_series_find(places, start_key(catalog, container));
	bool is_learning =
		began < started + WARM_UP || (is_reply && (began < place->known_since + WARM_UP ||
							   place->quick_replies < QUICK_REPLIES));
	unsigned length = length_of(duration, threshold);

	if (!is_learning && start && began < start->known_since + WARM_UP)
		return false;
	place->series.expires = now + HABIT_MEMORY;
	count_wait(place, length, now, is_learning);
	if (is_learning || !length || place->minutes[length - 1] > MINUTES_OF_A_HABIT ||
	    !begins_stall(place, now, duration >= threshold))
		return false;
	hit->time = LB_MIN(began + threshold, now);
	snprintf(hit->text, sizeof(hit->text), "%s %s for %s%s",
		 at[LB_COL_ONGOING] ? "has been waiting" : "waited",
		 lb_format_duration(duration).text, holdup_words[holdup], whom);
	return true;
}
