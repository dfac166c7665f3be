/* The gap stream's view: each loss, in order of time. */
#include "analyze/timeline.h"
#include "output/report.h"

static void add_optional(struct lb_sheet *sheet, uint64_t number)
{
	if (number == LB_ABSENT)
		lb_sheet_null(sheet);
	else
		lb_sheet_unsigned(sheet, number);
}

static void add_gap(struct lb_sheet *sheet, struct lb_input *input, const struct lb_event *gap)
{
	const struct lb_catalog *catalog = lb_input_catalog(input);
	lb_id container = lb_get_task(catalog, gap->at[LB_COL_TASK])->container;
	lb_id lost = gap->at[LB_COL_LOST_STREAM];

	lb_sheet_text(sheet, lb_format_time(lb_input_meta(input), gap->at[LB_COL_TIME], 3).text);
	lb_sheet_unsigned(sheet, gap->at[LB_COL_TIME]);
	lb_sheet_unsigned(sheet, gap->at[LB_COL_DURATION]);
	lb_sheet_text(sheet, lost ? lb_get_string(catalog, lost) : "all");
	lb_sheet_text(sheet, lost ? lb_get_string(catalog, lost) : NULL);
	add_optional(sheet, gap->at[LB_COL_LOST_COUNT]);
	add_optional(sheet, gap->at[LB_COL_CPU]);
	lb_sheet_text(sheet, container ? lb_roster_name(lb_input_roster(input), container) : NULL);
	lb_sheet_text(sheet,
		      container ? lb_get_string(catalog, lb_get_container(catalog, container)->name)
				: NULL);
	lb_sheet_text(sheet, lb_get_string(catalog, gap->at[LB_COL_REASON]));
}

struct lb_error *lb_sheet_gaps(struct lb_sheet *sheet, struct lb_input *const *inputs, size_t count)
{
	lb_sheet_column(sheet, NULL, "time", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "time", NULL, LB_SHOW_NUMBER);
	lb_sheet_column(sheet, "duration", "duration", LB_SHOW_DURATION);
	lb_sheet_column(sheet, NULL, "stream", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "lost", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "count", "events", LB_SHOW_COUNT);
	lb_sheet_column(sheet, "cpu", "cpu", LB_SHOW_NUMBER);
	lb_sheet_column(sheet, NULL, "container", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "container", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "reason", "reason", LB_SHOW_TEXT);
	for (size_t i = 0; i < count; i++) {
		LB_CLEANUP(lb_timeline_release) struct lb_timeline timeline = {0};

		LB_TRY(lb_timeline_load(&timeline, inputs[i], LB_STREAM_BIT(LB_STREAM_GAP)));
		for (size_t row = 0; row < timeline.streams[LB_STREAM_GAP].count; row++) {
			struct lb_event gap = lb_timeline_event(&timeline, LB_STREAM_GAP, row);

			add_gap(sheet, inputs[i], &gap);
		}
	}
	return NULL;
}

struct lb_error *lb_report_gaps(struct lb_report *report)
{
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};

	LB_TRY(lb_sheet_gaps(&sheet, report->inputs, report->input_count));

	size_t count = lb_sheet_row_count(&sheet);

	report->matched = true; /* to have none is an answer */
	lb_report_heading(report, "%s gap%s", count ? lb_format_count(count).text : "No",
			  count == 1 ? "" : "s");
	return lb_report_sheet(report, &sheet);
}
