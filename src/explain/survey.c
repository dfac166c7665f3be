#include "explain/survey.h"

#include <math.h>

#include "base/clock.h"
#include "base/collections/keyed.h"
#include "model/incident.h"
#include "model/weight.h"
#include "read/window.h"

#define LONGEST_WHOLE (10 * LB_MINUTE)
#define MOST_STEPS 360
#define SHORTEST_STEP (10 * LB_SECOND)
#define PART (5 * LB_MINUTE)
#define PART_BYTES (16.0 * LB_MIB) /* of files; a dense record's parts are shorter */
#define SHORTEST_PART LB_MINUTE
#define MOST_BYTES_FOR_WAITS (256.0 * LB_MIB)
#define LEAST_SCORE (1.0 * LB_SECOND)
#define DEATH (1000.0 * LB_SECOND)
#define MOST_SIGNS 16384

/* What a unit of each counter's rise counts for, in nanoseconds of harm. */
static const struct {
	const char *name;
	double worth;
} counters[] = {
	{"cpu.wait_ns", 1},	  {"cpu.throttled_ns", 1},	 {"cpu.usage_ns", 0.25},
	{"memory.reclaim_ns", 1}, {"pressure.io.some_ns", 1},	 {"memory.anon", 10},
	{"net.retransmits", 5e7}, {"net.listen_overflows", 5e8},
};

/* One container's sum of something in each step, or a counter's highest reading there. */
struct sign {
	double worth; /* 0 for a sum */
	double steps[MOST_STEPS];
};

struct signs {
	struct lb_sink sink;
	const struct lb_catalog *catalog;
	struct lb_range range;
	uint64_t step;
	lb_id names[LB_COUNT(counters)];
	LB_VECTOR(struct sign) all;
	struct lb_map index; /* by container and what it is of; plus one */
};

static void release_signs(struct signs *signs)
{
	lb_vector_release(&signs->all);
	lb_map_release(&signs->index);
}

static double harm_of(const struct lb_catalog *catalog, const struct lb_event *event)
{
	const uint64_t *at = event->at;
	const char *name = lb_get_string(catalog, at[LB_COL_NAME]);

	if (event->stream == LB_STREAM_EVENT)
		return !strcmp(name, LB_EVENT_OOM) || !strcmp(name, LB_EVENT_CRASH) ? DEATH : 0;
	if (event->stream == LB_STREAM_PROCESS)
		return at[LB_COL_STATUS] && at[LB_COL_STATUS] != LB_ABSENT ? LB_SECOND / 2.0 : 0;
	if (event->stream == LB_STREAM_NETWORK)
		return at[LB_COL_NETWORK_KIND] == LB_NETWORK_FAILED_CONNECT
			       ? 1e8 * at[LB_COL_WEIGHT]
			       : 0;
	if (event->stream == LB_STREAM_MARK)
		return at[LB_COL_DURATION];
	if (at[LB_COL_CONNECTION] == LB_CONNECTION_OPENED &&
	    at[LB_COL_SINCE_REQUEST] != LB_ABSENT && at[LB_COL_SINCE_REQUEST] > at[LB_COL_DURATION])
		return fmin(at[LB_COL_SINCE_REQUEST], 2.0 * LB_SECOND);
	return at[LB_COL_CONNECTION] == LB_CONNECTION_OPENED || at[LB_COL_ACTIVITY] ||
			       at[LB_COL_STATE] == LB_WAIT_IO ||
			       at[LB_COL_TARGET_KIND] == LB_TARGET_FILE ||
			       at[LB_COL_TARGET_KIND] == LB_TARGET_MEMORY
		       ? lb_event_weight_of(event, at[LB_COL_DURATION])
		       : 0;
}

static struct lb_error *take(struct lb_sink *sink, const struct lb_event *event)
{
	struct signs *signs = LB_CONTAINER_OF(sink, struct signs, sink);
	const struct lb_task *task = lb_get_task(signs->catalog, event->at[LB_COL_TASK]);
	size_t step =
		LB_MIN(lb_sub_or_zero(event->at[LB_COL_TIME], signs->range.since) / signs->step,
		       MOST_STEPS - 1);
	size_t counter = 0;
	double harm = 0;

	if (event->stream == LB_STREAM_COUNTER) {
		const char *name = lb_get_string(signs->catalog, event->at[LB_COL_NAME]);

		while (counter < LB_COUNT(counters) &&
		       (signs->names[counter] ? signs->names[counter] != event->at[LB_COL_NAME]
					      : strcmp(name, counters[counter].name) != 0))
			counter++;
		if (counter == LB_COUNT(counters) || !task->container)
			return NULL;
		signs->names[counter++] = event->at[LB_COL_NAME];
	} else if (!(harm = harm_of(signs->catalog, event))) {
		return NULL;
	}

	/* Beyond the limit, sums share the host's row. */
	uint64_t key = (uint64_t)task->container << 8 | counter;

	if (signs->all.count >= MOST_SIGNS && !lb_map_get(&signs->index, key)) {
		if (counter)
			return NULL;
		key = 0;
	}

	struct sign *sign = lb_keyed_item(&signs->index, &signs->all, key,
					  (struct sign){counter ? counters[counter - 1].worth : 0});

	if (!sign)
		return lb_error_no_memory();
	sign->steps[step] = counter ? fmax(sign->steps[step], event->at[LB_COL_VALUE] + 1.0)
				    : sign->steps[step] + harm;
	return NULL;
}

static int by_size(const void *a, const void *b)
{
	return LB_COMPARE(*(const double *)a, *(const double *)b);
}

static void add_excess(struct sign *sign, double *scores)
{
	double sorted[MOST_STEPS], before = 0;
	size_t first = MOST_STEPS, end = 0;

	for (size_t i = 0; i < MOST_STEPS; i++) {
		double level = sign->steps[i];

		if (!level)
			continue;
		first = LB_MIN(first, i);
		end = i + 1;
		if (sign->worth)
			sign->steps[i] = before ? sign->worth * fmax(level - before, 0) : 0;
		before = level;
	}
	if (first >= end)
		return;
	memcpy(sorted, sign->steps + first, (end - first) * sizeof(*sorted));
	qsort(sorted, end - first, sizeof(*sorted), by_size);

	double usual = end - first > 6 ? 2 * sorted[(end - first) / 2] : 0;

	for (size_t i = first; i < end; i++)
		scores[i] = fmax(scores[i], sign->steps[i] - usual);
}

bool lb_needs_survey(const struct lb_input *input)
{
	return lb_range_length(lb_input_range(input)) > LONGEST_WHOLE &&
	       lb_input_members(input)->summary.version;
}

static void choose_parts(struct lb_survey *survey, const struct signs *signs, double *scores,
			 uint64_t length, bool with_latest)
{
	struct lb_range latest = {lb_sub_or_zero(signs->range.until, length), signs->range.until};

	survey->parts[0] = (typeof(*survey->parts)){LB_ALL_TIME, latest};
	/* The start of a part has no baseline, so it is not yet covered. */
	struct lb_range covered = {with_latest ? latest.since + length / 4 : UINT64_MAX,
				   UINT64_MAX};

	for (survey->count = with_latest; survey->count < LB_SURVEY_PARTS; survey->count++) {
		size_t worst = 0, first;

		for (size_t i = 0; i < MOST_STEPS; i++) {
			if (lb_range_holds(covered, signs->range.since + i * signs->step))
				scores[i] = 0;
			worst = scores[i] > scores[worst] ? i : worst;
		}
		if (scores[worst] < LEAST_SCORE)
			return;
		for (first = worst; first && scores[first - 1] * 4 > scores[worst]; first--)
			;

		uint64_t start = signs->range.since + first * signs->step;
		struct lb_range onset = {start, start + signs->step};

		/* Trouble is best seen where it begins. */
		survey->parts[survey->count] =
			(typeof(*survey->parts)){lb_range_widen(onset, length / 4, length / 2),
						 lb_range_widen(onset, length / 2, length / 2)};
		covered = lb_range_join(survey->parts[survey->count].focus, onset);
		for (size_t i = first; i < MOST_STEPS && (i <= worst || scores[i] >= LEAST_SCORE);
		     i++)
			scores[i] = 0;
	}
}

static struct lb_error *take_survey(struct lb_input *input, struct lb_range range, uint64_t length,
				    bool with_latest, struct lb_survey *survey)
{
	LB_CLEANUP(release_signs)
	struct signs signs = {{take},
			      lb_input_catalog(input),
			      range,
			      LB_MAX(SHORTEST_STEP, lb_range_length(range) / MOST_STEPS + 1)};
	double bytes = lb_bytes_within(lb_input_members(input), range), scores[MOST_STEPS] = {0};
	uint32_t streams = LB_STREAM_BIT(LB_STREAM_COUNTER) | LB_STREAM_BIT(LB_STREAM_EVENT) |
			   LB_STREAM_BIT(LB_STREAM_PROCESS) | LB_STREAM_BIT(LB_STREAM_NETWORK);

	survey->has_waits = bytes <= MOST_BYTES_FOR_WAITS;
	if (survey->has_waits)
		streams |= LB_STREAM_BIT(LB_STREAM_WAIT) | LB_STREAM_BIT(LB_STREAM_MARK);
	lb_input_skip_stacks(input, streams);
	LB_TRY(lb_input_scan_range(input, streams, range, &signs.sink));
	lb_vector_for_each(sign, &signs.all)
		add_excess(sign, scores);
	choose_parts(survey, &signs, scores, length, with_latest);
	return NULL;
}

struct lb_error *lb_survey(struct lb_input *input, struct lb_range range, struct lb_survey *survey)
{
	double bytes = lb_bytes_within(lb_input_members(input), range);
	double part =
		fmax(SHORTEST_PART, fmin(PART, PART_BYTES * lb_range_length(range) / (bytes + 1)));

	return take_survey(input, range, part, range.until == lb_input_range(input).until, survey);
}

struct lb_error *lb_survey_worst(struct lb_input *input, uint64_t length, struct lb_survey *survey)
{
	return take_survey(input, lb_input_range(input), length, false, survey);
}
