/* The counter stream's view: where each counter began and ended, and its rise or its peak. */
#include <math.h>

#include "base/clock.h"
#include "output/report/report.h"

/* One counter of one recorder, or the sum of those of a group. */
struct delta {
	lb_id group;
	const char *label;
	uint64_t readings;
	uint64_t first;
	uint64_t last;
	uint64_t peak;
	uint64_t increase; /* the sum of its rises */
	uint64_t falls;	   /* resets, or the downs of a level */

	struct lb_range seen;		/* of one counter */
	size_t file;			/* likewise: the last that had a reading of it */
	uint64_t duration;		/* of a sum: the time that its recorders cover */
	const struct lb_origin *latest; /* likewise: the last of those */
};

typedef LB_VECTOR(struct delta) delta_list;

struct counters {
	struct lb_grouping grouping;
	size_t files;
	uint64_t duration; /* the rest are of one recorder */
	struct lb_rows identities;
	delta_list deltas; /* by identity */
	delta_list sums;   /* by group, and of all recorders */
};

static void release(struct counters *counters)
{
	lb_grouping_release(&counters->grouping);
	lb_rows_release(&counters->identities);
	lb_vector_release(&counters->deltas);
	lb_vector_release(&counters->sums);
}

#define IDENTITY_PARTS 10

/* NULL without memory. */
static struct delta *delta_of(struct counters *counters, const struct lb_event *event)
{
	const uint64_t *at = event->at;
	lb_id group = lb_group_of_event(&counters->grouping, event);
	const struct lb_task *task = lb_get_task(counters->grouping.catalog, at[LB_COL_TASK]);
	uint64_t identity[IDENTITY_PARTS] = {
		true,
		group,
		task->container,
		task->cgroup,
		task->cid,
		task->tid,
		at[LB_COL_SOURCE],
		at[LB_COL_DEVICE],
		at[LB_COL_PORT],
		at[LB_COL_NAME],
	};
	size_t position = lb_rows_add(&counters->identities, identity);

	if (!position || !lb_vector_extend(&counters->deltas, position))
		return NULL;

	struct delta *delta = &counters->deltas.items[position - 1];

	if (!delta->readings)
		*delta = (struct delta){group, .first = at[LB_COL_VALUE], .last = at[LB_COL_VALUE],
					.seen = {at[LB_COL_TIME], at[LB_COL_TIME]}};
	return delta;
}

/* What a counter did between two snapshots that leave a hole is no part of their time. */
static void add_step(struct delta *delta, bool watched, uint64_t from, uint64_t to)
{
	delta->increase += watched ? lb_sub_or_zero(to, from) : 0;
	delta->falls += watched && to < from;
}

static bool is_covered(const struct lb_input *input, uint64_t since, uint64_t until)
{
	return lb_input_time_within(input, (struct lb_range){since, until}) == until - since;
}

/* Readings come latest first, as files do. Only an extract can put one out of that order. */
static void add_reading(struct delta *delta, const struct lb_event *event,
			const struct lb_input *input, size_t file)
{
	uint64_t time = event->at[LB_COL_TIME], value = event->at[LB_COL_VALUE];

	if (time <= delta->seen.since) {
		add_step(delta, delta->file == file || is_covered(input, time, delta->seen.since),
			 value, delta->first);
		delta->first = value;
		delta->seen.since = time;
	} else if (time > delta->seen.until) {
		add_step(delta, is_covered(input, delta->seen.until, time), delta->last, value);
		delta->last = value;
		delta->seen.until = time;
	}
	delta->peak = LB_MAX(delta->peak, value);
	delta->readings++;
	delta->file = file;
}

static struct lb_error *add_input(void *context, struct lb_input *input)
{
	LB_CLEANUP(lb_timeline_release) struct lb_timeline timeline = {0};
	struct counters *counters = context;
	uint64_t duration = lb_input_time_within(input, LB_ALL_TIME);

	counters->files++;
	counters->duration = LB_MAX(counters->duration, duration);
	LB_TRY(lb_grouping_enter(&counters->grouping, input));
	LB_TRY(lb_input_load(input, LB_STREAM_BIT(LB_STREAM_COUNTER), &timeline));
	for (size_t row = timeline.streams[LB_STREAM_COUNTER].count; row--;) {
		struct lb_event event = lb_timeline_event(&timeline, LB_STREAM_COUNTER, row);
		struct delta *delta = delta_of(counters, &event);

		if (!delta)
			return lb_error_no_memory();
		add_reading(delta, &event, input, counters->files);
	}
	return NULL;
}

static struct lb_error *sum_up(void *context, const struct lb_origin *origin)
{
	struct counters *counters = context;

	lb_vector_for_each(delta, &counters->deltas) {
		if (!lb_vector_extend(&counters->sums, (size_t)delta->group + 1))
			return lb_error_no_memory();

		struct delta *sum = &counters->sums.items[delta->group];

		sum->group = delta->group;
		sum->readings += delta->readings;
		sum->first += delta->first;
		sum->last += delta->last;
		sum->peak += delta->peak;
		sum->increase += delta->increase;
		sum->falls += delta->falls;
		sum->duration += sum->latest == origin ? 0 : counters->duration;
		sum->latest = origin;
	}
	lb_rows_release(&counters->identities);
	counters->deltas.count = counters->duration = 0;
	return NULL;
}

static int compare_labels(const void *left, const void *right)
{
	const struct delta *a = left, *b = right;

	return strverscmp(a->label, b->label) ?: LB_COMPARE(a->group, b->group);
}

/* Counters have different units, so all that ranks them is whether they moved. */
static int compare_movement(const void *left, const void *right)
{
	const struct delta *a = left, *b = right;

	return LB_COMPARE(b->increase || b->falls, a->increase || a->falls) ?: compare_labels(a, b);
}

static struct lb_counter_kind kind_of(const struct lb_grouping *grouping, lb_id group)
{
	size_t key = 0;

	while (grouping->keys[key].column != LB_COL_NAME)
		key++;
	return lb_counter_kind(
		lb_get_string(grouping->catalog, lb_group_value(grouping, group, key)));
}

static void add_figure(struct lb_sheet *sheet, enum lb_counter_unit unit, bool known,
		       uint64_t figure)
{
	lb_sheet_optional(sheet, known, figure);
	lb_sheet_show_as(sheet, lb_show_for(unit));
}

/* The sum of a level's rises would only puzzle people. */
static void add_figures(struct lb_sheet *sheet, const struct delta *sum,
			struct lb_counter_kind kind, bool for_people)
{
	bool shows_rise = !kind.is_level || !for_people;

	lb_sheet_unsigned(sheet, sum->readings);
	add_figure(sheet, kind.unit, true, sum->first);
	add_figure(sheet, kind.unit, true, sum->last);
	add_figure(sheet, kind.unit, kind.is_level, sum->peak);
	add_figure(sheet, kind.unit, shows_rise, sum->increase);
	lb_sheet_real(sheet, shows_rise ? (double)sum->increase * LB_SECOND / sum->duration : NAN);
	lb_sheet_show_as(sheet, lb_show_for(kind.unit));
	lb_sheet_optional(sheet, shows_rise, sum->falls);
	lb_sheet_optional(sheet, kind.is_level, sum->peak);
	lb_sheet_text(sheet, lb_counter_unit_name(kind.unit));
}

static size_t fill(struct lb_sheet *sheet, struct lb_grouping *grouping, const delta_list *sums,
		   bool for_people)
{
	/* A key and a title. Scripts may count CSV's columns, so their peak comes after the rest.
	 */
	static const char *const columns[][2] = {
		{"readings"},
		{"first", "first"},
		{"last", "last"},
		{NULL, "peak"},
		{"increase", "increase"},
		{"per_second", "per second"},
		{"falls", "falls"},
		{"peak"},
		{"unit"},
	};
	size_t moved = 0;

	for (size_t key = 0; key < grouping->key_count; key++)
		lb_sheet_key_columns(sheet, grouping, key);
	for (size_t i = 0; i < LB_COUNT(columns); i++)
		lb_sheet_column(sheet, columns[i][0], columns[i][1], LB_SHOW_COUNT);
	lb_vector_for_each(sum, sums) {
		if (!sum->readings)
			continue;
		for (size_t key = 0; key < grouping->key_count; key++)
			lb_sheet_key_cells(sheet, grouping, key,
					   lb_group_value(grouping, sum->group, key));
		add_figures(sheet, sum, kind_of(grouping, sum->group), for_people);
		moved += sum->increase || sum->falls;
	}
	return moved;
}

struct lb_error *lb_report_counters(struct lb_report *report)
{
	LB_CLEANUP(release)
	struct counters counters = {.identities.row_size = IDENTITY_PARTS * sizeof(uint64_t)};
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};
	struct lb_grouping *grouping = &counters.grouping;
	delta_list *sums = &counters.sums;

	LB_TRY(lb_grouping_add_keys(grouping, LB_STREAM_COUNTER,
				    report->by ?: "host?,source,container?,cgroup?,device?,port?"));
	LB_TRY(lb_grouping_add_keys(grouping, LB_STREAM_COUNTER, "name"));
	LB_TRY(lb_input_walk(report->input,
			     (struct lb_visitor){add_input, &counters,
						 !lb_grouping_holds_tasks(grouping), sum_up}));
	lb_vector_for_each(sum, sums)
		sum->label = lb_group_label(grouping, sum->group, false);
	lb_vector_sort(sums, report->sort == LB_SORT_NAME ? compare_labels : compare_movement);

	size_t moved = fill(&sheet, grouping, sums, report->format == LB_REPORT_TABLE);

	LB_TRY(lb_grouping_check(grouping));
	report->matched = sums->count;
	lb_report_heading(report, "%zu of %zu counters moved", moved, lb_sheet_row_count(&sheet));
	return lb_report_sheet(report, &sheet);
}
