/* The mark stream's view: how often each span or mark came, and how long the spans took. */
#include "output/report/report.h"

struct tally {
	lb_id group;
	const char *label;
	struct lb_amount amount;
	uint64_t ongoing;
	LB_VECTOR(uint64_t) durations; /* of the spans; one that had not ended counts as it stood */
};

struct tallies {
	struct lb_sink sink;
	struct lb_grouping grouping;
	LB_VECTOR(struct tally) all; /* by group, until they are sorted */
	uint64_t marks;
	uint64_t spans;
};

static const struct {
	const char *name;
	unsigned percent;
} percentiles[] = {{"p50", 50}, {"p90", 90}, {"p99", 99}, {"max", 100}};

static void release(struct tallies *tallies)
{
	lb_vector_for_each(tally, &tallies->all)
		lb_vector_release(&tally->durations);
	lb_vector_release(&tallies->all);
	lb_grouping_release(&tallies->grouping);
}

static struct lb_error *add_mark(struct lb_sink *sink, const struct lb_event *event)
{
	struct tallies *tallies = LB_CONTAINER_OF(sink, struct tallies, sink);
	lb_id group = lb_group_of_event(&tallies->grouping, event);
	uint64_t duration = event->at[LB_COL_DURATION];

	if (!lb_vector_extend(&tallies->all, (size_t)group + 1))
		return lb_error_no_memory();

	struct tally *tally = &tallies->all.items[group];

	tally->group = group;
	lb_amount_add(&tally->amount, (struct lb_amount){1, duration});
	if (event->at[LB_COL_MARK_KIND] != LB_MARK_SPAN) {
		tallies->marks++;
		return NULL;
	}
	tallies->spans++;
	tally->ongoing += event->at[LB_COL_ONGOING] != 0;
	return lb_vector_push(&tally->durations, duration) ? NULL : lb_error_no_memory();
}

static struct lb_error *add_input(void *context, struct lb_input *input)
{
	struct tallies *tallies = context;

	LB_TRY(lb_grouping_enter(&tallies->grouping, input));
	return lb_input_scan(input, LB_STREAM_BIT(LB_STREAM_MARK), &tallies->sink);
}

static int compare_durations(const void *left, const void *right)
{
	return LB_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static int compare_labels(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;

	return strcmp(a->label, b->label) ?: LB_COMPARE(a->group, b->group);
}

static int compare_amounts(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;

	return lb_amount_compare(a->amount, b->amount) ?: compare_labels(left, right);
}

static void add_duration(struct lb_sheet *sheet, const struct tally *tally, unsigned percent)
{
	size_t nearest_rank = (tally->durations.count * percent + 99) / 100;

	if (nearest_rank)
		lb_sheet_unsigned(sheet, tally->durations.items[nearest_rank - 1]);
	else
		lb_sheet_null(sheet);
}

static void add_row(struct lb_sheet *sheet, struct lb_grouping *grouping, struct tally *tally)
{
	lb_vector_sort(&tally->durations, compare_durations);
	for (size_t key = 0; key < grouping->key_count; key++)
		lb_sheet_key_cells(sheet, grouping, key,
				   lb_group_value(grouping, tally->group, key));
	lb_sheet_unsigned(sheet, tally->amount.events);
	lb_sheet_optional(sheet, tally->durations.count, tally->amount.weight);
	for (size_t i = 0; i < LB_COUNT(percentiles); i++)
		add_duration(sheet, tally, percentiles[i].percent);
	lb_sheet_unsigned(sheet, tally->ongoing);
}

static void fill(struct lb_sheet *sheet, struct tallies *tallies, enum lb_report_sort sort)
{
	struct lb_grouping *grouping = &tallies->grouping;
	bool any_ongoing = false;

	lb_vector_for_each(tally, &tallies->all) {
		tally->label = lb_group_label(grouping, tally->group, false);
		any_ongoing |= tally->ongoing > 0;
	}
	lb_vector_sort(&tallies->all, sort == LB_SORT_NAME ? compare_labels : compare_amounts);
	for (size_t key = 0; key < grouping->key_count; key++)
		lb_sheet_key_columns(sheet, grouping, key);
	lb_sheet_column(sheet, "count", "count", LB_SHOW_COUNT);
	lb_sheet_column(sheet, "total", "total", LB_SHOW_DURATION);
	for (size_t i = 0; i < LB_COUNT(percentiles); i++)
		lb_sheet_column(sheet, percentiles[i].name, percentiles[i].name, LB_SHOW_DURATION);
	lb_sheet_column(sheet, "ongoing", any_ongoing ? "ongoing" : NULL, LB_SHOW_COUNT);
	lb_vector_for_each(tally, &tallies->all)
		if (tally->amount.events)
			add_row(sheet, grouping, tally);
}

struct lb_error *lb_report_spans(struct lb_report *report)
{
	LB_CLEANUP(release) struct tallies tallies = {{add_mark}};
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};

	LB_TRY(lb_grouping_add_keys(&tallies.grouping, LB_STREAM_MARK, report->by ?: "container?"));
	LB_TRY(lb_grouping_add_keys(&tallies.grouping, LB_STREAM_MARK, "name,kind"));
	LB_TRY(lb_input_walk(report->input,
			     (struct lb_visitor){add_input, &tallies,
						 !lb_grouping_holds_tasks(&tallies.grouping)}));
	fill(&sheet, &tallies, report->sort);
	LB_TRY(lb_grouping_check(&tallies.grouping));
	report->matched = tallies.marks || tallies.spans;
	lb_report_heading(report, "%s span%s and %s mark%s", lb_format_count(tallies.spans).text,
			  tallies.spans == 1 ? "" : "s", lb_format_count(tallies.marks).text,
			  tallies.marks == 1 ? "" : "s");
	return lb_report_sheet(report, &sheet);
}
