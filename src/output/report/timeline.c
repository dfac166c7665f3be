/* --by time: a sparkline for each group, or for programs a row for each group and step. */
#include <math.h>

#include "analyze/steps/readings.h"
#include "analyze/steps/sums.h"
#include "base/clock.h"
#include "model/counter.h"
#include "output/report/report.h"
#include "output/sparkline.h"

/* With the other columns, a line of that many fits most terminals. */
#define MOST_STEPS 50

/* One group. A value is NaN where nothing is known. */
struct line {
	lb_id group;
	const char *label;
	struct lb_counter_kind kind;
	double total;
	double weights[MOST_STEPS]; /* the sum; of a counter its rise, or a level's peak */
	double rates[MOST_STEPS];   /* the same for each second, except for a level */
	uint64_t events[MOST_STEPS];
	bool has_lost[MOST_STEPS];
};

struct timeline {
	const struct lb_report *report;
	const struct lb_stream_schema *stream;
	struct lb_grouping grouping;
	struct lb_steps steps;
	uint64_t recorded[MOST_STEPS];
	struct lb_step_gaps gaps;
	struct lb_step_sums sums;
	struct lb_step_readings readings;
	LB_VECTOR(struct line) lines; /* by group, until they are ranked */
};

static void release(struct timeline *timeline)
{
	lb_grouping_release(&timeline->grouping);
	lb_step_gaps_release(&timeline->gaps);
	lb_step_sums_release(&timeline->sums);
	lb_step_readings_release(&timeline->readings);
	lb_vector_release(&timeline->lines);
}

static lb_id container_of(const struct lb_grouping *grouping, lb_id group)
{
	for (size_t key = 0; key < grouping->key_count; key++)
		if (grouping->keys[key].kind == LB_KEY_CONTAINER && !grouping->keys[key].column)
			return lb_group_value(grouping, group, key);
	return LB_ANY_CONTAINER;
}

/* NULL without memory. */
static struct line *line_of(struct timeline *timeline, lb_id group, struct lb_counter_kind kind)
{
	if (!lb_vector_extend(&timeline->lines, (size_t)group + 1))
		return NULL;

	struct line *line = &timeline->lines.items[group];
	lb_id container = container_of(&timeline->grouping, group);

	if (line->label)
		return line;
	*line = (struct line){group, lb_group_label(&timeline->grouping, group, false), kind};
	for (size_t step = 0; step < timeline->steps.count; step++) {
		line->weights[step] = line->rates[step] = NAN;
		line->has_lost[step] = lb_step_gaps_streams(&timeline->gaps, container, step) &
				       LB_STREAM_BIT(timeline->report->stream) & ~LB_GAP_BIT;
	}
	return line;
}

static void add_to_step(struct line *line, size_t step, double weight, uint64_t time)
{
	line->weights[step] = fmax(line->weights[step], 0) + weight;
	line->rates[step] = fmax(line->rates[step], 0) +
			    (line->kind.is_level ? weight : weight * LB_SECOND / time);
	line->total += weight;
}

static enum lb_counter_unit unit_of(const struct timeline *timeline)
{
	if (lb_meta_weighs_time(lb_input_meta(timeline->report->input), timeline->report->stream))
		return LB_COUNTS_NANOSECONDS;
	return timeline->stream->weighs == LB_WEIGHS_BYTES ? LB_COUNTS_BYTES : LB_COUNTS_EVENTS;
}

static struct lb_error *add_input(void *context, struct lb_input *input)
{
	struct timeline *timeline = context;

	LB_TRY(lb_grouping_enter(&timeline->grouping, input));
	if (timeline->stream->is_readings)
		return lb_step_readings_load(&timeline->readings, input, LB_ALL_TIME);
	return lb_step_sums_load(&timeline->sums, input, timeline->report->stream);
}

static struct lb_error *add_sums(struct timeline *timeline)
{
	const struct lb_step_sums *sums = &timeline->sums;
	struct lb_counter_kind kind = {unit_of(timeline)};

	for (lb_id group = 0; group < lb_step_sums_groups(sums); group++) {
		uint64_t events = 0;

		for (size_t step = 0; step < sums->steps.count; step++)
			events += lb_step_sum(sums, group, step).events;
		if (!events)
			continue;

		struct line *line = line_of(timeline, group, kind);

		if (!line)
			return lb_error_no_memory();
		for (size_t step = 0; step < sums->steps.count; step++) {
			struct lb_step_sum sum = lb_step_sum(sums, group, step);
			uint64_t recorded = timeline->recorded[step];

			if (timeline->stream->weighs == LB_WEIGHS_NOTHING)
				sum.weight = sum.events;
			line->events[step] = sum.events;
			if (sum.events || sum.weight || (recorded && !line->has_lost[step]))
				add_to_step(line, step, sum.weight, recorded ?: sums->steps.length);
		}
	}
	return NULL;
}

static struct lb_error *add_readings(struct timeline *timeline)
{
	const struct lb_step_readings *readings = &timeline->readings;

	for (size_t i = 0; i < lb_step_readings_count(readings); i++) {
		const struct lb_counter *counter = lb_step_readings_counter(readings, i);
		const char *name = lb_get_string(timeline->grouping.catalog, counter->name);
		struct line *line = line_of(timeline, counter->group, lb_counter_kind(name));

		if (!line)
			return lb_error_no_memory();
		for (size_t step = 0; step < readings->steps.count; step++) {
			struct lb_counter_step seen = lb_counter_step(readings, i, step);

			if (seen.watched || (line->kind.is_level && seen.was_read))
				add_to_step(line, step, line->kind.is_level ? seen.peak : seen.rise,
					    seen.watched);
		}
	}
	return NULL;
}

static int by_label(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return strverscmp(a->label, b->label) ?: LB_COMPARE(a->group, b->group);
}

static int by_total(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return LB_COMPARE(b->total, a->total) ?: by_label(a, b);
}

/* Counters have different units, so all that ranks them is whether they are above zero. */
static int by_movement(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return LB_COMPARE(b->total > 0, a->total > 0) ?: by_label(a, b);
}

static void add_keys(struct lb_sheet *sheet, struct lb_grouping *grouping, lb_id group)
{
	for (size_t key = 0; key < grouping->key_count; key++)
		lb_sheet_key_cells(sheet, grouping, key, lb_group_value(grouping, group, key));
}

static void fill_for_programs(struct lb_sheet *sheet, struct timeline *timeline)
{
	static const char *const first[] = {"time", "wall_time", "step", "recorded"};
	static const char *const last[] = {"samples", "weight", "per_second", "gap"};
	const struct lb_meta *meta = lb_input_meta(timeline->report->input);

	for (size_t i = 0; i < LB_COUNT(first); i++)
		lb_sheet_column(sheet, first[i], NULL, LB_SHOW_TEXT);
	for (size_t key = 0; key < timeline->grouping.key_count; key++)
		lb_sheet_key_columns(sheet, &timeline->grouping, key);
	for (size_t i = 0; i < LB_COUNT(last); i++)
		lb_sheet_column(sheet, last[i], NULL, LB_SHOW_TEXT);
	for (size_t step = 0; step < timeline->steps.count; step++) {
		uint64_t time = lb_step_range(timeline->steps, step).since;
		struct lb_short_text date = lb_format_date(meta, time, 3);

		lb_vector_for_each(line, &timeline->lines) {
			bool known = !isnan(line->weights[step]);

			lb_sheet_unsigned(sheet, time);
			lb_sheet_text(sheet, meta->clock.count ? date.text : NULL);
			lb_sheet_unsigned(sheet, timeline->steps.length);
			lb_sheet_unsigned(sheet, timeline->recorded[step]);
			add_keys(sheet, &timeline->grouping, line->group);
			lb_sheet_optional(sheet, known && !timeline->stream->is_readings,
					  line->events[step]);
			lb_sheet_optional(sheet, known,
					  known ? lb_rounded(line->weights[step]) : 0);
			lb_sheet_real(sheet, line->kind.is_level ? NAN : line->rates[step]);
			lb_sheet_bool(sheet, line->has_lost[step] || !timeline->recorded[step]);
		}
	}
}

/* Time for each second is a share of one CPU, or of one thread. */
static void add_rate(struct lb_sheet *sheet, struct lb_counter_kind kind, double rate)
{
	bool is_share = kind.unit == LB_COUNTS_NANOSECONDS && !kind.is_level;

	lb_sheet_real(sheet, is_share ? 100 * rate / LB_SECOND : rate);
	lb_sheet_show_as(sheet, is_share ? LB_SHOW_PERCENT : lb_show_for(kind.unit));
}

static struct lb_short_text format_step(const struct timeline *timeline, uint64_t time)
{
	const struct lb_meta *meta = lb_input_meta(timeline->report->input);
	uint64_t length = timeline->steps.length;
	int decimals = length >= LB_SECOND ? 0 : length >= 100 * LB_MILLISECOND ? 1 : 3;

	return (length >= LB_HOUR ? lb_format_date : lb_format_time)(meta, time, decimals);
}

static void add_line(struct lb_sheet *sheet, struct timeline *timeline, const struct line *line)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer sparks = {0};
	size_t peak = 0;
	double sum = 0, time = 0;

	for (size_t step = 0; step < timeline->steps.count; step++) {
		if (isnan(line->rates[step]))
			continue;
		sum += line->rates[step] * timeline->recorded[step];
		time += timeline->recorded[step];
		if (!(line->rates[peak] >= line->rates[step]))
			peak = step;
	}
	lb_put_sparkline(&sparks, line->rates, timeline->steps.count, 0);
	timeline->grouping.failed |= sparks.failed;
	lb_sheet_text(sheet, lb_buffer_text(&sparks));
	add_rate(sheet, line->kind, sum / time);
	add_rate(sheet, line->kind, line->rates[peak]);
	lb_sheet_text(
		sheet,
		line->total ? format_step(timeline, lb_step_range(timeline->steps, peak).since).text
			    : NULL);
	add_keys(sheet, &timeline->grouping, line->group);
}

/* The sparklines' title: the times at their two ends, as far as those fit. */
static void put_axis(char *axis, size_t size, const struct timeline *timeline)
{
	struct lb_range range = lb_steps_range(timeline->steps);
	struct lb_short_text since = format_step(timeline, range.since);
	struct lb_short_text until = format_step(timeline, range.until);
	int room = (int)timeline->steps.count - (int)strlen(since.text);

	if (room > (int)strlen(until.text))
		snprintf(axis, size, "%s%*s", since.text, room, until.text);
	else
		snprintf(axis, size, "%s", since.text);
}

static void fill_for_people(struct lb_sheet *sheet, struct timeline *timeline, const char *axis)
{
	lb_sheet_column(sheet, NULL, axis, LB_SHOW_TEXT);
	lb_sheet_column(sheet, NULL, "mean", LB_SHOW_COUNT);
	lb_sheet_column(sheet, NULL, "peak", LB_SHOW_COUNT);
	lb_sheet_column(sheet, NULL, "at", LB_SHOW_TEXT);
	for (size_t key = 0; key < timeline->grouping.key_count; key++)
		lb_sheet_key_columns(sheet, &timeline->grouping, key);
	lb_vector_for_each(line, &timeline->lines)
		add_line(sheet, timeline, line);
}

static const char *describe_values(const struct timeline *timeline)
{
	if (timeline->stream->is_readings)
		return "levels and rises per second";
	if (unit_of(timeline) != LB_COUNTS_NANOSECONDS)
		return "per second";
	return timeline->stream->weighs == LB_WEIGHS_CPU_TIME ? "of one CPU" : "of one thread";
}

static struct lb_error *choose_keys(struct timeline *timeline)
{
	struct lb_grouping *grouping = &timeline->grouping;
	enum lb_stream stream = timeline->report->stream;

	LB_TRY(lb_grouping_add_keys(grouping, stream, timeline->report->by));
	if (!grouping->key_count)
		LB_TRY(lb_grouping_add_keys(
			grouping, stream,
			timeline->stream->is_readings
				? "host?,container,cgroup?,process?,device?,port?"
				: "host?,container"));
	if (timeline->stream->is_readings || timeline->stream->mixes_names)
		LB_TRY(lb_grouping_add_keys(grouping, stream, "name"));
	if (grouping->by_frame)
		return lb_error_hint(
			lb_error_usage("--by time does not go with function, binary or line"),
			"lookback top shows the functions of each moment");
	if (timeline->stream->is_census)
		return lb_error_hint(
			lb_error_usage("the %s stream has no timeline", timeline->stream->name),
			"--stream counter --by time shows each container's memory");
	return NULL;
}

struct lb_error *lb_report_timeline(struct lb_report *report)
{
	LB_CLEANUP(release)
	struct timeline timeline = {
		report, &lb_stream_schemas[report->stream], {.takes_time = true}};
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};
	struct lb_input *input = report->input;
	bool is_readings = timeline.stream->is_readings;
	char axis[2 * sizeof(struct lb_short_text) + MOST_STEPS];

	LB_TRY(choose_keys(&timeline));
	timeline.steps = lb_steps_over(lb_input_meta(input), lb_input_range(input), MOST_STEPS);
	for (size_t step = 0; step < timeline.steps.count; step++)
		timeline.recorded[step] =
			lb_input_time_within(input, lb_step_range(timeline.steps, step));
	timeline.sums = (struct lb_step_sums){&timeline.grouping, timeline.steps};
	timeline.readings = (struct lb_step_readings){&timeline.grouping, timeline.steps};
	LB_TRY(lb_input_walk(input,
			     (struct lb_visitor){add_input, &timeline,
						 !lb_grouping_holds_tasks(&timeline.grouping)}));
	LB_TRY(lb_step_gaps_load(&timeline.gaps, input, timeline.steps));
	LB_TRY(is_readings ? add_readings(&timeline) : add_sums(&timeline));
	lb_vector_remove_if(line, &timeline.lines, !line->label);
	lb_vector_sort(&timeline.lines, report->sort == LB_SORT_NAME ? by_label
					: is_readings		     ? by_movement
								     : by_total);
	put_axis(axis, sizeof(axis), &timeline);
	if (report->format == LB_REPORT_TABLE)
		fill_for_people(&sheet, &timeline, axis);
	else
		fill_for_programs(&sheet, &timeline);
	LB_TRY(lb_grouping_check(&timeline.grouping));
	report->matched = timeline.lines.count;
	lb_report_heading(report, "%s, %s, in steps of %s", timeline.stream->name,
			  describe_values(&timeline),
			  lb_format_duration(timeline.steps.length).text);
	return lb_report_sheet(report, &sheet);
}
