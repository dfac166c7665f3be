/*
 * The views of the disk stream and the network stream, whose events are exact sums: who used each
 * device and how slow it was, which files held calls up, and whose connections had trouble.
 */
#include "model/weight.h"
#include "output/report/report.h"
#include "output/terminal.h"

/* Beneath the devices, people see only this many files. */
#define FILE_ROWS 10

/* Of requests to a device, of waits for a file, or of troubles with a far end. */
struct row {
	lb_id group;
	const char *label;
	uint64_t weight; /* bytes, nanoseconds, or a number */
	uint64_t count, latency, longest;
	lb_id busiest; /* the name of the process with the most weight */
	uint64_t busiest_weight;
};

struct rows {
	struct lb_sink sink;
	enum lb_stream stream;
	const struct lb_input *input;
	struct lb_grouping grouping;
	LB_VECTOR(struct row) all; /* by group, until they are sorted */
	struct lb_map by_name;	   /* group and process name -> weight, plus one */
	uint64_t total;
	bool recorded;
};

static void release(struct rows *rows)
{
	lb_vector_release(&rows->all);
	lb_map_release(&rows->by_name);
	lb_grouping_release(&rows->grouping);
}

static struct lb_error *add(struct rows *rows, const struct lb_event *event, struct row more)
{
	lb_id group = lb_group_of_event(&rows->grouping, event);
	lb_id name = lb_get_task(rows->grouping.catalog, event->at[LB_COL_TASK])->process_name;
	uint64_t key = (uint64_t)group << 32 | name;
	uint64_t of_name = (lb_map_get(&rows->by_name, key) ?: 1) + more.weight;

	if (!lb_vector_extend(&rows->all, (size_t)group + 1) ||
	    !lb_map_put(&rows->by_name, key, of_name ?: 1))
		return lb_error_no_memory();

	struct row *row = &rows->all.items[group];

	row->group = group;
	row->weight += more.weight;
	row->count += more.count;
	row->latency += more.latency;
	row->longest = LB_MAX(row->longest, more.longest);
	if (of_name > row->busiest_weight) {
		row->busiest_weight = of_name;
		row->busiest = name;
	}
	rows->total += more.weight;
	return NULL;
}

/* A network event has only the weight. */
static struct lb_error *add_sums(struct lb_sink *sink, const struct lb_event *event)
{
	const uint64_t *at = event->at;

	return add(LB_CONTAINER_OF(sink, struct rows, sink), event,
		   (struct row){.weight = at[LB_COL_WEIGHT],
				.count = at[LB_COL_OPERATIONS],
				.latency = at[LB_COL_LATENCY],
				.longest = at[LB_COL_LONGEST]});
}

static struct lb_error *add_wait(struct lb_sink *sink, const struct lb_event *event)
{
	struct rows *rows = LB_CONTAINER_OF(sink, struct rows, sink);

	/* A sample of short waits has one file's name on the time of many. */
	if (lb_wait_is_short_sample(event) || event->at[LB_COL_TARGET_KIND] != LB_TARGET_FILE ||
	    event->at[LB_COL_STATE] != LB_WAIT_IO)
		return NULL;

	uint64_t selected = lb_input_time_within(rows->input, lb_event_range(event));

	return add(rows, event,
		   (struct row){.weight = lb_event_weight_of(event, selected),
				.count = lb_event_count(event),
				.longest = event->at[LB_COL_DURATION]});
}

static struct lb_error *add_input(void *context, struct lb_input *input)
{
	struct rows *rows = context;

	rows->input = input;
	rows->recorded |= (lb_input_meta(input)->streams & LB_STREAM_BIT(rows->stream)) != 0;
	LB_TRY(lb_grouping_enter(&rows->grouping, input));
	if (!rows->grouping.by_frame)
		lb_input_skip_stacks(input, LB_ALL_STREAMS);
	return lb_input_scan(input, LB_STREAM_BIT(rows->stream), &rows->sink);
}

static int compare_labels(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return strcmp(a->label, b->label) ?: LB_COMPARE(a->group, b->group);
}

static int compare_weights(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return LB_COMPARE(b->weight, a->weight) ?: compare_labels(left, right);
}

static struct lb_error *gather(struct rows *rows, const struct lb_report *report, const char *keys)
{
	struct lb_grouping *grouping = &rows->grouping;

	LB_TRY(lb_grouping_add_keys(grouping, rows->stream, keys));
	LB_TRY(lb_input_walk(report->input, (struct lb_visitor){add_input, rows}));
	lb_vector_for_each(row, &rows->all)
		row->label = lb_group_label(grouping, row->group, false);
	lb_vector_sort(&rows->all, report->sort == LB_SORT_NAME ? compare_labels : compare_weights);
	return lb_grouping_check(grouping);
}

static void add_key_columns(struct lb_sheet *sheet, const struct rows *rows)
{
	const struct lb_grouping *grouping = &rows->grouping;

	for (size_t key = 0; key < grouping->key_count; key++)
		lb_sheet_key_columns(sheet, grouping, key);
	lb_sheet_column(sheet, "busiest", lb_grouping_holds_tasks(grouping) ? NULL : "mostly by",
			LB_SHOW_TEXT);
}

static void add_key_cells(struct lb_sheet *sheet, struct rows *rows, const struct row *row)
{
	struct lb_grouping *grouping = &rows->grouping;

	for (size_t key = 0; key < grouping->key_count; key++)
		lb_sheet_key_cells(sheet, grouping, key, lb_group_value(grouping, row->group, key));
	lb_sheet_string(sheet, grouping->catalog, row->busiest);
}

static void list_devices(struct lb_sheet *sheet, struct rows *rows, struct lb_range range)
{
	uint64_t length = range.until - range.since;

	lb_sheet_column(sheet, "bytes", "size", LB_SHOW_SIZE);
	lb_sheet_column(sheet, "bytes_per_second", "a second", LB_SHOW_SIZE);
	lb_sheet_column(sheet, "operations", "operations", LB_SHOW_COUNT);
	lb_sheet_column(sheet, "mean_latency", "mean", LB_SHOW_DURATION);
	lb_sheet_column(sheet, "longest_latency", "longest", LB_SHOW_DURATION);
	add_key_columns(sheet, rows);
	lb_vector_for_each(row, &rows->all) {
		if (!row->busiest_weight)
			continue;
		lb_sheet_unsigned(sheet, row->weight);
		lb_sheet_optional(sheet, length,
				  (unsigned __int128)row->weight * LB_SECOND / (length ?: 1));
		lb_sheet_unsigned(sheet, row->count);
		lb_sheet_optional(sheet, row->longest, row->latency / (row->count ?: 1));
		lb_sheet_optional(sheet, row->longest, row->longest);
		add_key_cells(sheet, rows, row);
	}
}

static struct lb_error *list_files(struct lb_sheet *sheet, const struct lb_report *report)
{
	LB_CLEANUP(release) struct rows rows = {{add_wait}, LB_STREAM_WAIT};

	LB_TRY(gather(&rows, report, "host?,container,target"));
	lb_sheet_column(sheet, "total", "total", LB_SHOW_DURATION);
	lb_sheet_column(sheet, "count", "waits", LB_SHOW_COUNT);
	lb_sheet_column(sheet, "longest", "longest", LB_SHOW_DURATION);
	add_key_columns(sheet, &rows);
	lb_vector_for_each(row, &rows.all) {
		if (!row->count)
			continue;
		lb_sheet_unsigned(sheet, row->weight);
		lb_sheet_unsigned(sheet, row->count);
		lb_sheet_unsigned(sheet, row->longest);
		add_key_cells(sheet, &rows, row);
	}
	return NULL;
}

struct lb_error *lb_report_slow_files(struct lb_report *report)
{
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};

	LB_TRY(list_files(&sheet, report));
	report->matched = lb_sheet_row_count(&sheet);
	lb_report_heading(report, "Files behind slow calls");
	return lb_report_sheet(report, &sheet);
}

static struct lb_error *append_files(const struct lb_report *report)
{
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};
	const struct lb_palette *palette = lb_palette_for(report->file);
	struct lb_report section = *report;

	LB_TRY(list_files(&sheet, report));
	if (lb_sheet_row_count(&sheet))
		fprintf(report->file, "\n%sFiles behind slow calls%s\n\n", palette->bold,
			palette->reset);
	section.limit = LB_MIN(report->limit, FILE_ROWS);
	return lb_report_sheet(&section, &sheet);
}

struct lb_error *lb_report_disks(struct lb_report *report)
{
	LB_CLEANUP(release) struct rows rows = {{add_sums}, LB_STREAM_DISK};
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};

	LB_TRY(gather(&rows, report, report->by ?: "host?,container,device,direction"));
	list_devices(&sheet, &rows, lb_input_range(report->input));
	report->matched = lb_sheet_row_count(&sheet);
	if (report->matched || rows.recorded)
		lb_report_heading(report, "%s read and written", lb_format_size(rows.total).text);
	LB_TRY(lb_report_sheet(report, &sheet));
	return report->format == LB_REPORT_TABLE ? append_files(report) : NULL;
}

struct lb_error *lb_report_network(struct lb_report *report)
{
	LB_CLEANUP(release) struct rows rows = {{add_sums}, LB_STREAM_NETWORK};
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};

	LB_TRY(gather(&rows, report, report->by ?: "host?,container,kind,reason,target,peer"));
	lb_sheet_column(&sheet, "count", "count", LB_SHOW_COUNT);
	add_key_columns(&sheet, &rows);
	lb_vector_for_each(row, &rows.all) {
		if (!row->weight)
			continue;
		lb_sheet_unsigned(&sheet, row->weight);
		add_key_cells(&sheet, &rows, row);
	}
	report->matched = lb_sheet_row_count(&sheet);
	if (report->matched || rows.recorded)
		lb_report_heading(report, "%s network error%s", lb_format_count(rows.total).text,
				  rows.total == 1 ? "" : "s");
	return lb_report_sheet(report, &sheet);
}
