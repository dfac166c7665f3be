/* The gap stream's view: each loss, in order of time. */
#include "output/report/report.h"

struct row {
	uint64_t moment; /* on the input's clock */
	size_t position;
	uint64_t time, duration, count, cpu;
	lb_id host, container, lost, reason;
	const char *label;
};

struct gaps {
	struct lb_sink sink;
	const struct lb_catalog *catalog;
	struct lb_input *input;
	LB_VECTOR(struct row) rows;
};

static void release(struct gaps *gaps)
{
	lb_vector_release(&gaps->rows);
}

static struct lb_error *keep_gap(struct lb_sink *sink, const struct lb_event *gap)
{
	struct gaps *gaps = LB_CONTAINER_OF(sink, struct gaps, sink);
	const struct lb_origin *origin = lb_input_origin(gaps->input);
	const uint64_t *at = gap->at;
	lb_id container = lb_get_task(gaps->catalog, at[LB_COL_TASK])->container;
	struct row row = {
		.moment = at[LB_COL_TIME],
		.position = gaps->rows.count,
		.time = lb_input_time_on_host(gaps->input, at[LB_COL_TIME]),
		.duration = at[LB_COL_DURATION],
		.count = at[LB_COL_LOST_COUNT],
		.cpu = at[LB_COL_CPU],
		.host = origin->host,
		.container = container,
		.label = container ? lb_container_list_name(&origin->containers, container) : NULL,
		.lost = at[LB_COL_LOST_STREAM],
		.reason = at[LB_COL_REASON],
	};

	return lb_vector_push(&gaps->rows, row) ? NULL : lb_error_no_memory();
}

static struct lb_error *add_input(void *context, struct lb_input *input)
{
	struct gaps *gaps = context;

	return lb_input_scan(input, LB_GAP_BIT, &gaps->sink);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return LB_COMPARE(a->moment, b->moment) ?: LB_COMPARE(a->position, b->position);
}

static void add_row(struct lb_sheet *sheet, const struct gaps *gaps, const struct row *row)
{
	const struct lb_catalog *catalog = gaps->catalog;
	lb_id name = lb_get_container(catalog, row->container)->name;

	lb_sheet_moment(sheet, gaps->input, row->moment);
	lb_sheet_unsigned(sheet, row->time);
	lb_sheet_unsigned(sheet, row->duration);
	lb_sheet_text(sheet, row->lost ? lb_get_string(catalog, row->lost) : "all");
	lb_sheet_string(sheet, catalog, row->lost);
	lb_sheet_optional(sheet, row->count != LB_ABSENT, row->count);
	lb_sheet_optional(sheet, row->cpu != LB_ABSENT, row->cpu);
	lb_sheet_string(sheet, catalog, row->host);
	lb_sheet_text(sheet, row->label);
	lb_sheet_text(sheet, row->container ? lb_get_string(catalog, name) : NULL);
	lb_sheet_text(sheet, lb_get_string(catalog, row->reason));
}

static void fill(struct lb_sheet *sheet, struct gaps *gaps)
{
	const char *host = lb_input_members(gaps->input)->host_count > 1 ? "host" : NULL;

	lb_sheet_column(sheet, NULL, "time", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "time", NULL, LB_SHOW_NUMBER);
	lb_sheet_column(sheet, "duration", "duration", LB_SHOW_DURATION);
	lb_sheet_column(sheet, NULL, "stream", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "lost", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "count", "events", LB_SHOW_COUNT);
	lb_sheet_column(sheet, "cpu", "cpu", LB_SHOW_NUMBER);
	lb_sheet_column(sheet, host, host, LB_SHOW_TEXT);
	lb_sheet_column(sheet, NULL, "container", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "container", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "reason", "reason", LB_SHOW_TEXT);
	lb_vector_sort(&gaps->rows, compare_rows);
	lb_vector_for_each(row, &gaps->rows)
		add_row(sheet, gaps, row);
}

struct lb_error *lb_sheet_gaps(struct lb_sheet *sheet, struct lb_input *input)
{
	LB_CLEANUP(release) struct gaps gaps = {{keep_gap}, lb_input_catalog(input), input};

	LB_TRY(add_input(&gaps, input));
	fill(sheet, &gaps);
	return NULL;
}

struct lb_error *lb_report_gaps(struct lb_report *report)
{
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};
	LB_CLEANUP(release)
	struct gaps gaps = {{keep_gap}, lb_input_catalog(report->input), report->input};

	LB_TRY(lb_input_walk(report->input,
			     (struct lb_visitor){add_input, &gaps, .forgets_tasks = true}));
	fill(&sheet, &gaps);

	size_t count = lb_sheet_row_count(&sheet);

	report->matched = true; /* to have none is an answer */
	lb_report_heading(report, "%s gap%s", count ? lb_format_count(count).text : "No",
			  count == 1 ? "" : "s");
	return lb_report_sheet(report, &sheet);
}
