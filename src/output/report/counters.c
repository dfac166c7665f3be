/* The counter stream's view: where each counter began and ended, and how much it rose between. */
#include "base/clock.h"
#include "output/report/report.h"
#include "read/timeline.h"

/* One counter of one recorder, or the sum of those of a group. */
struct course {
	lb_id group;
	const char *label;
	uint64_t readings;
	uint64_t first;
	uint64_t last;
	uint64_t increase; /* the sum of its rises */
	uint64_t falls;	   /* resets, or the downs of a level */

	struct lb_range seen;		/* of one counter */
	size_t file;			/* likewise: the last that had a reading of it */
	uint64_t duration;		/* of a sum: the time that its recorders cover */
	const struct lb_origin *latest; /* likewise: the last of those */
};

typedef LB_VECTOR(struct course) courses;

struct follower {
	struct lb_grouping grouping;
	size_t files;
	uint64_t duration; /* the rest are of one recorder */
	struct lb_rows identities;
	courses courses; /* by identity */
	courses sums;	 /* by group, and of all recorders */
};

static void release(struct follower *follower)
{
	lb_grouping_release(&follower->grouping);
	lb_rows_release(&follower->identities);
	lb_vector_release(&follower->courses);
	lb_vector_release(&follower->sums);
}

#define IDENTITY_PARTS 10

/* NULL without memory. */
static struct course *course_of(struct follower *follower, const struct lb_event *event)
{
	const uint64_t *at = event->at;
	lb_id group = lb_group_of_event(&follower->grouping, event);
	const struct lb_task *task = lb_get_task(follower->grouping.catalog, at[LB_COL_TASK]);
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
	size_t position = lb_rows_add(&follower->identities, identity);

	if (!position || !lb_vector_extend(&follower->courses, position))
		return NULL;

	struct course *course = &follower->courses.items[position - 1];

	if (!course->readings)
		*course =
			(struct course){group, .first = at[LB_COL_VALUE], .last = at[LB_COL_VALUE],
					.seen = {at[LB_COL_TIME], at[LB_COL_TIME]}};
	return course;
}

/* What a counter did between two snapshots that leave a hole is no part of their time. */
static void add_step(struct course *course, bool watched, uint64_t from, uint64_t to)
{
	course->increase += watched ? lb_sub_or_zero(to, from) : 0;
	course->falls += watched && to < from;
}

static bool is_covered(const struct lb_input *input, uint64_t since, uint64_t until)
{
	return lb_input_time_within(input, (struct lb_range){since, until}) == until - since;
}

/* Readings come latest first, as files do. Only an extract can put one out of that order. */
static void follow(struct course *course, const struct lb_event *event,
		   const struct lb_input *input, size_t file)
{
	uint64_t time = event->at[LB_COL_TIME], value = event->at[LB_COL_VALUE];

	if (time <= course->seen.since) {
		add_step(course,
			 course->file == file || is_covered(input, time, course->seen.since), value,
			 course->first);
		course->first = value;
		course->seen.since = time;
	} else if (time > course->seen.until) {
		add_step(course, is_covered(input, course->seen.until, time), course->last, value);
		course->last = value;
		course->seen.until = time;
	}
	course->readings++;
	course->file = file;
}

static struct lb_error *add_input(void *context, struct lb_input *input)
{
	LB_CLEANUP(lb_timeline_release) struct lb_timeline timeline = {0};
	struct follower *follower = context;
	uint64_t duration = lb_input_time_within(input, LB_ALL_TIME);

	follower->files++;
	follower->duration = LB_MAX(follower->duration, duration);
	LB_TRY(lb_grouping_enter(&follower->grouping, input));
	LB_TRY(lb_timeline_load(&timeline, input, LB_STREAM_BIT(LB_STREAM_COUNTER)));
	for (size_t row = timeline.streams[LB_STREAM_COUNTER].count; row--;) {
		struct lb_event event = lb_timeline_event(&timeline, LB_STREAM_COUNTER, row);
		struct course *course = course_of(follower, &event);

		if (!course)
			return lb_error_no_memory();
		follow(course, &event, input, follower->files);
	}
	return NULL;
}

static struct lb_error *sum_up(void *context, const struct lb_origin *origin)
{
	struct follower *follower = context;

	lb_vector_for_each(course, &follower->courses) {
		if (!lb_vector_extend(&follower->sums, (size_t)course->group + 1))
			return lb_error_no_memory();

		struct course *sum = &follower->sums.items[course->group];

		sum->group = course->group;
		sum->readings += course->readings;
		sum->first += course->first;
		sum->last += course->last;
		sum->increase += course->increase;
		sum->falls += course->falls;
		sum->duration += sum->latest == origin ? 0 : follower->duration;
		sum->latest = origin;
	}
	lb_rows_release(&follower->identities);
	follower->courses.count = follower->duration = 0;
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

static size_t fill(struct lb_sheet *sheet, struct lb_grouping *grouping, const courses *sums)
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
		lb_sheet_real(sheet, (double)sum->increase * LB_SECOND / sum->duration);
		lb_sheet_unsigned(sheet, sum->falls);
		moved += sum->increase || sum->falls;
	}
	return moved;
}

struct lb_error *lb_report_counters(struct lb_report *report)
{
	LB_CLEANUP(release)
	struct follower follower = {.identities.row_size = IDENTITY_PARTS * sizeof(uint64_t)};
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};
	struct lb_grouping *grouping = &follower.grouping;
	courses *sums = &follower.sums;

	LB_TRY(lb_grouping_add_keys(grouping, LB_STREAM_COUNTER,
				    report->by ?: "host?,source,container?,cgroup?,device?,port?"));
	LB_TRY(lb_grouping_add_keys(grouping, LB_STREAM_COUNTER, "name"));
	LB_TRY(lb_collection_walk(report->files,
				  (struct lb_visitor){add_input, &follower,
						      !lb_grouping_holds_tasks(grouping), sum_up}));
	lb_vector_for_each(sum, sums)
		sum->label = lb_group_label(grouping, sum->group, false);
	lb_vector_sort(sums, report->sort == LB_SORT_NAME ? compare_labels : compare_movement);

	size_t moved = fill(&sheet, grouping, sums);

	LB_TRY(lb_grouping_check(grouping));
	report->matched = sums->count;
	lb_report_heading(report, "%zu of %zu counters moved", moved, lb_sheet_row_count(&sheet));
	return lb_report_sheet(report, &sheet);
}
