#include "recorder/triggers/matcher.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/units.h"
#include "model/incident.h"
#include "model/rdma_counter.h"
#include "model/tenant.h"
#include "recorder/triggers/crash_loop.h"
#include "recorder/triggers/stall.h"

#define MAX_SERIES 65536
#define COUNTER_MEMORY (10 * LB_SECOND)
#define HABIT_MEMORY (10 * LB_MINUTE)
/* After this many long sleeps in one place, sleeping there is what the program does. */
#define SLEEPS_OF_A_HABIT 3
#define SHORTEST_INTERVAL (200 * LB_MILLISECOND)

#define SPIKE_WARM_UP 10   /* readings before a container has a usual level */
#define SPIKE_MEMORY 60	   /* readings that the usual level follows */
#define SPIKE_MIN_CPUS 0.4 /* above the usual level, or any stir of an idle container would do */

struct series {
	struct lb_series_head kept;
	uint64_t time;
	uint64_t value;
	uint64_t count;
	double usual;
	bool high;
};

/* One event before one rule. */
struct check {
	struct lb_rule_matcher *matcher;
	const struct lb_trigger_rule *rule;
	const struct lb_event *event;
	const char *name;
	struct lb_rule_hit *hit;
};

LB_PRINTF(2, 3) static bool found(const struct check *check, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(check->hit->text, sizeof(check->hit->text), format, arguments);
	va_end(arguments);
	return true;
}

static const char *text_at(const struct check *check, enum lb_column column)
{
	return lb_get_string(check->matcher->catalog, check->event->at[column]);
}

static struct series *series_of(const struct check *check, uint64_t key, uint64_t memory)
{
	const struct lb_catalog *catalog = check->matcher->catalog;
	const struct lb_task *task = lb_get_task(catalog, check->event->at[LB_COL_TASK]);
	const struct lb_container *container = lb_get_container(catalog, task->container);

	key = lb_series_key(key ^ (uintptr_t)check->rule, check->name);
	key = lb_series_key(
		key ^ container->instance,
		lb_get_string(catalog, task->container ? container->cgroup : task->cgroup));

	struct lb_series_table *table = &check->matcher->series;
	struct series *series =
		lb_series_find(table, key)
			?: lb_series_add(table, MAX_SERIES, key, sizeof(*series),
					 lb_container_tenant(catalog, task->container));

	if (series)
		series->kept.expires = lb_event_end(check->event) + memory;
	return series;
}

struct rise {
	struct series *series;
	uint64_t amount;
	double per_nanosecond;
};

/* How a cumulative counter has risen. False at its first reading, and after a reset. */
static bool measure_rise(const struct check *check, struct rise *rise)
{
	uint64_t time = check->event->at[LB_COL_TIME], value = check->event->at[LB_COL_VALUE];
	struct series *series = series_of(
		check, lb_series_key(check->event->at[LB_COL_PORT], text_at(check, LB_COL_DEVICE)),
		COUNTER_MEMORY);

	if (!series || (series->time && time < series->time + SHORTEST_INTERVAL))
		return false;

	bool comparable = series->time && value >= series->value;

	*rise = (struct rise){series, value - series->value,
			      (double)(value - series->value) / (time - series->time)};
	series->time = time;
	series->value = value;
	return comparable;
}

/* True only as a level is first reached: one that lasts is one incident, not one a minute. */
static bool goes_high(struct series *series, bool high)
{
	bool was_high = series->high;

	series->high = high;
	return high && !was_high;
}

static bool is_event(const struct check *check, const char *name)
{
	return check->event->stream == LB_STREAM_EVENT && strcmp(check->name, name) == 0;
}

static bool is_counter(const struct check *check, const char *name)
{
	return check->event->stream == LB_STREAM_COUNTER && strcmp(check->name, name) == 0;
}

static bool subject_allows(const struct check *check, const char *name)
{
	const char *subject = check->rule->subject;

	return !*subject || strcmp(subject, name) == 0 || fnmatch(subject, name, 0) == 0;
}

static bool match_crash(const struct check *check)
{
	return is_event(check, LB_EVENT_CRASH) &&
	       found(check, "crashed with %s", lb_signal_name(check->event->at[LB_COL_VALUE]).text);
}

static bool match_oom(const struct check *check)
{
	struct rise rise;

	if (is_event(check, LB_EVENT_OOM))
		return found(check, "was killed for lack of memory");
	return is_counter(check, "memory.oom_kills") && measure_rise(check, &rise) && rise.amount &&
	       found(check, "had a process killed for lack of memory");
}

static bool match_request(const struct check *check)
{
	return check->event->stream == LB_STREAM_MARK &&
	       check->event->at[LB_COL_MARK_KIND] == LB_MARK_TRIGGER &&
	       found(check, "asked for a snapshot: %s", check->name);
}

/* The percentage of the time that a counter of nanoseconds ran, on reaching the threshold. */
static double share_as_it_crosses(const struct check *check)
{
	struct rise rise;

	if (!measure_rise(check, &rise) ||
	    !goes_high(rise.series, rise.per_nanosecond >= check->rule->threshold))
		return 0;
	return LB_MIN(rise.per_nanosecond, 1) * 100;
}

static bool match_throttling(const struct check *check)
{
	double share = is_counter(check, "cpu.throttled_ns") ? share_as_it_crosses(check) : 0;

	return share && found(check, "was held back by its CPU limit %.0f%% of the time", share);
}

static bool match_pressure(const struct check *check)
{
	char resource[8];
	int end = 0;

	if (check->event->stream != LB_STREAM_COUNTER ||
	    sscanf(check->name, "pressure.%7[a-z].some_ns%n", resource, &end) != 1 || !end ||
	    !subject_allows(check, resource))
		return false;

	double share = share_as_it_crosses(check);

	return share && found(check, "waited for %s %.0f%% of the time", resource, share);
}

static bool match_spike(const struct check *check)
{
	struct rise rise;

	if (!is_counter(check, "cpu.usage_ns") || !measure_rise(check, &rise))
		return false;

	struct series *series = rise.series;
	double cpus = rise.per_nanosecond, usual = series->usual;
	bool high = series->count >= SPIKE_WARM_UP && cpus >= usual * check->rule->threshold &&
		    cpus >= usual + SPIKE_MIN_CPUS;

	series->count++;
	series->usual += (cpus - usual) / LB_MIN(series->count, SPIKE_MEMORY);
	return goes_high(series, high) && found(check, "used %.2f CPUs; usually %.2f", cpus, usual);
}

static bool match_rdma(const struct check *check)
{
	struct rise rise;

	return check->event->stream == LB_STREAM_COUNTER &&
	       strcmp(text_at(check, LB_COL_SOURCE), LB_RDMA_SOURCE) == 0 &&
	       (check->rule->subject[0] ? subject_allows(check, check->name)
					: lb_rdma_is_error(check->name)) &&
	       measure_rise(check, &rise) &&
	       goes_high(rise.series, rise.amount >= check->rule->threshold) &&
	       found(check, "saw %s of %s rise by %" PRIu64, check->name,
		     text_at(check, LB_COL_DEVICE), rise.amount);
}

/* One that is still going on is found as it crosses the threshold, and not again at its end. */
static bool is_too_long(const struct check *check)
{
	const uint64_t *at = check->event->at;

	check->hit->time = at[LB_COL_TIME] + (uint64_t)check->rule->threshold;
	if (at[LB_COL_DURATION] < check->rule->threshold)
		return false;

	lb_id task = at[LB_COL_TASK];
	uint64_t key =
		lb_hash_u64(lb_get_task(check->matcher->catalog, task)->tid) ^ at[LB_COL_TIME];
	struct series *seen = series_of(check, key, at[LB_COL_ONGOING] ? HABIT_MEMORY : 0);

	return !seen || !seen->count++;
}

static bool is_habit(const struct check *check)
{
	const struct lb_catalog *catalog = check->matcher->catalog;
	uint64_t key = 0;

	for (lb_id id = check->event->at[LB_COL_STACK]; id;
	     id = lb_get_stack(catalog, id)->caller) {
		const struct lb_frame *frame =
			lb_get_frame(catalog, lb_get_stack(catalog, id)->frame);

		if (lb_get_module(catalog, frame->module)->kind != LB_MODULE_KERNEL)
			key = lb_series_key(key, lb_get_string(catalog, frame->function));
	}

	struct series *place = series_of(check, key, HABIT_MEMORY);

	return place && ++place->count > SLEEPS_OF_A_HABIT;
}

static bool match_wait(const struct check *check)
{
	const uint64_t *at = check->event->at;
	const char *state = lb_choice_name(LB_COL_STATE, at[LB_COL_STATE]);

	/* A thread that was asleep before we came is idle, for all we know. */
	return check->event->stream == LB_STREAM_WAIT && subject_allows(check, state) &&
	       at[LB_COL_TIME] > check->matcher->started && is_too_long(check) &&
	       !(at[LB_COL_STATE] == LB_WAIT_SLEEPING && is_habit(check)) &&
	       found(check, "%s %s (%s)", at[LB_COL_ONGOING] ? "has been waiting for" : "waited",
		     lb_format_duration(at[LB_COL_DURATION]).text, state);
}

static bool match_span(const struct check *check)
{
	const uint64_t *at = check->event->at;

	return check->event->stream == LB_STREAM_MARK && at[LB_COL_MARK_KIND] == LB_MARK_SPAN &&
	       subject_allows(check, check->name) && is_too_long(check) &&
	       found(check, "%s %s in span %s", at[LB_COL_ONGOING] ? "has been" : "spent",
		     lb_format_duration(at[LB_COL_DURATION]).text, check->name);
}

static bool match_tracepoint(const struct check *check)
{
	const uint64_t *at = check->event->at;
	struct series *window =
		is_event(check, check->rule->subject) ? series_of(check, 0, COUNTER_MEMORY) : NULL;

	if (!window)
		return false;
	if (at[LB_COL_TIME] >= window->time + LB_SECOND)
		*window = (struct series){window->kept, .time = at[LB_COL_TIME]};
	window->count += LB_MAX(at[LB_COL_WEIGHT], 1);
	if (!goes_high(window, window->count >= check->rule->threshold))
		return false;
	return window->count == 1 ? found(check, "hit %s", check->name)
				  : found(check, "hit %s %" PRIu64 " times in a second",
					  check->name, window->count);
}

static bool match_stall(const struct check *check)
{
	struct lb_rule_matcher *matcher = check->matcher;

	return lb_match_stall(&matcher->places, matcher->catalog, matcher->started, check->rule,
			      check->event, check->hit);
}

static bool match_crash_loop(const struct check *check)
{
	return lb_match_crash_loop(&check->matcher->failures, check->matcher->catalog, check->rule,
				   check->event, check->hit);
}

static bool (*const matchers[LB_TRIGGER_KIND_COUNT])(const struct check *check) = {
	[LB_TRIGGER_CRASH] = match_crash,	[LB_TRIGGER_OOM] = match_oom,
	[LB_TRIGGER_REQUEST] = match_request,	[LB_TRIGGER_THROTTLING] = match_throttling,
	[LB_TRIGGER_PRESSURE] = match_pressure, [LB_TRIGGER_SPIKE] = match_spike,
	[LB_TRIGGER_RDMA] = match_rdma,		[LB_TRIGGER_WAIT] = match_wait,
	[LB_TRIGGER_SPAN] = match_span,		[LB_TRIGGER_TRACEPOINT] = match_tracepoint,
	[LB_TRIGGER_STALL] = match_stall,	[LB_TRIGGER_CRASH_LOOP] = match_crash_loop,
};

bool lb_rule_match(struct lb_rule_matcher *matcher, const struct lb_trigger_rule *rule,
		   const struct lb_event *event, struct lb_rule_hit *hit)
{
	struct check check = {matcher, rule, event,
			      lb_get_string(matcher->catalog, event->at[LB_COL_NAME]), hit};

	hit->time = event->at[LB_COL_TIME];
	return matchers[rule->kind](&check);
}

void lb_rule_matcher_expire(struct lb_rule_matcher *matcher, uint64_t now)
{
	lb_series_expire(&matcher->series, now);
	lb_series_expire(&matcher->failures, now);
	/* These are kept for hours, and are not worth a look each second. */
	if (now / LB_MINUTE != matcher->swept / LB_MINUTE)
		lb_series_expire(&matcher->places, now);
	matcher->swept = now;
}

void lb_rule_matcher_release(struct lb_rule_matcher *matcher)
{
	lb_series_release(&matcher->series);
	lb_series_release(&matcher->failures);
	lb_series_release(&matcher->places);
}
