/* The counter stream's view: where each counter began and ended, and how much it rose between. */
#include "analyze/timeline.h"
#include "base/clock.h"
#include "output/report.h"

/* One counter of one file, or the sum of those of a group. */
struct course {
	lb_id group;
	const char *label;
	uint64_t readings;
	uint64_t first;
	uint64_t last;
	uint64_t increase; /* the sum of its rises */
	uint64_t falls;	   /* resets, or the downs of a level */
};

typedef LB_VECTOR(struct course) courses;

struct follower {
	struct lb_sink sink;
	struct lb_grouping *grouping;
	struct lb_rows identities;
	courses courses; /* by identity */
};

static void release(struct follower *follower)
{
	lb_rows_release(&follower->identities);
	lb_vector_release(&follower->courses);
}

#define IDENTITY_PARTS 7

static struct lb_error *follow(struct lb_sink *sink, const struct lb_event *event)
{
	struct follower *follower = LB_CONTAINER_OF(sink, struct follower, sink);
	const uint64_t *at = event->at;
	lb_id group = lb_group_of_event(follower->grouping, event);
	uint64_t identity[IDENTITY_PARTS] = {
		true,
		group,
		at[LB_COL_TASK],
		at[LB_COL_SOURCE],
		at[LB_COL_DEVICE],
		at[LB_COL_PORT],
		at[LB_COL_NAME],
	};
	size_t position = lb_rows_add(&follower->identities, identity);
	uint64_t value = at[LB_COL_VALUE];

	if (!position || !lb_vector_extend(&follower->courses, position))
		return lb_error_no_memory();

	struct course *course = &follower->courses.items[position - 1];

	if (!course->readings)
		*course = (struct course){group, .first = value, .last = value};
	course->readings++;
	course->increase += lb_sub_or_zero(value, course->last);
	course->falls += value < course->last;
	course->last = value;
	return NULL;
}

static struct lb_error *add_input(struct lb_input *input, struct lb_grouping *grouping,
				  courses *sums)
{
	LB_CLEANUP(lb_timeline_release) struct lb_timeline timeline = {0};
	LB_CLEANUP(release)
	struct follower follower = {{follow}, grouping, {IDENTITY_PARTS * sizeof(uint64_t)}};

	LB_TRY(lb_grouping_enter(grouping, input));
	LB_TRY(lb_timeline_load(&timeline, input, LB_STREAM_BIT(LB_STREAM_COUNTER)));
	LB_TRY(lb_timeline_replay(&timeline, &follower.sink));
	lb_vector_for_each(course, &follower.courses) {
		if (!lb_vector_extend(sums, (size_t)course->group + 1))
			return lb_error_no_memory();

		struct course *sum = &sums->items[course->group];

		sum->group = course->group;
		sum->readings += course->readings;
		sum->first += course->first;
		sum->last += course->last;
		sum->increase += course->increase;
		sum->falls += course->falls;
	}
	return NULL;
}

static int compare_labels(const void *left, const void *right)
{
	const struct course *a = left, *b = right;

	return strverscmp(a->label, b->label) ?: LB_COMPARE(a->group, b->group);
}

/* Counters have different units, so all that ranks them is whether they moved. */
static int compare_movement(const void *left, const void *right)
{
	const struct course *a = left, *b = right;

	return LB_COMPARE(b->increase || b->falls, a->increase || a->falls) ?: compare_labels(a, b);
}

static size_t fill(struct lb_sheet *sheet, struct lb_grouping *grouping, const courses *sums,
		   uint64_t duration)
{
	static const char *const counts[] = {"readings", "first", "last", "increase"};
	size_t moved = 0;

	for (size_t key = 0; key < grouping->key_count; key++)
		lb_sheet_key_columns(sheet, grouping, key);
	for (size_t i = 0; i < LB_COUNT(counts); i++)
		lb_sheet_column(sheet, counts[i], i ? counts[i] : NULL, LB_SHOW_COUNT);
	lb_sheet_column(sheet, "per_second", "per second", LB_SHOW_COUNT);
	lb_sheet_column(sheet, "falls", "falls", LB_SHOW_COUNT);
	lb_vector_for_each(sum, sums) {
		if (!sum->readings)
			continue;
		for (size_t key = 0; key < grouping->key_count; key++)
			lb_sheet_key_cells(sheet, grouping, key,
					   lb_group_value(grouping, sum->group, key));
		lb_sheet_unsigned(sheet, sum->readings);
		lb_sheet_unsigned(sheet, sum->first);
		lb_sheet_unsigned(sheet, sum->last);
		lb_sheet_unsigned(sheet, sum->increase);
		lb_sheet_real(sheet, (double)sum->increase * LB_SECOND / duration);
		lb_sheet_unsigned(sheet, sum->falls);
		moved += sum->increase || sum->falls;
	}
	return moved;
}

struct lb_error *lb_report_counters(struct lb_report *report)
{
	LB_CLEANUP(lb_grouping_release) struct lb_grouping grouping = {0};
	LB_CLEANUP(lb_vector_release) courses sums = {0};
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};
	uint64_t duration = 0;

	LB_TRY(lb_grouping_add_keys(&grouping, LB_STREAM_COUNTER,
				    report->by ?: "host?,source,container?,cgroup?,device?,port?"));
	LB_TRY(lb_grouping_add_keys(&grouping, LB_STREAM_COUNTER, "name"));
	for (size_t i = 0; i < report->input_count; i++) {
		struct lb_range range = lb_input_range(report->inputs[i]);

		LB_TRY(add_input(report->inputs[i], &grouping, &sums));
		duration += range.until - range.since;
	}
	lb_vector_for_each(sum, &sums)
		sum->label = lb_group_label(&grouping, sum->group, false);
	lb_vector_sort(&sums, report->sort == LB_SORT_NAME ? compare_labels : compare_movement);

	size_t moved = fill(&sheet, &grouping, &sums, duration);

	LB_TRY(lb_grouping_check(&grouping));
	report->matched = sums.count;
	lb_report_heading(report, "%zu of %zu counters moved", moved, lb_sheet_row_count(&sheet));
	return lb_report_sheet(report, &sheet);
}
