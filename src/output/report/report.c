#include "output/report/report.h"

#include <stdarg.h>

#include "base/text.h"
#include "output/terminal.h"

struct view {
	uint64_t streams;
	const char *name;
	lb_report_view *write;
	bool takes_keys;   /* it follows --by */
	bool draws_stacks; /* it has the formats that show whole stacks */
};

#define ONLY(stream) LB_STREAM_BIT(LB_STREAM_##stream)

/* Without --view, the first that can do what was asked is used. */
static const struct view views[] = {
	{ONLY(WAIT), "waits", lb_report_waits, .takes_keys = true},
	{ONLY(MARK), "spans", lb_report_spans, .takes_keys = true},
	{ONLY(COUNTER), "counters", lb_report_counters, .takes_keys = true},
	{ONLY(GAP), "gaps", lb_report_gaps},
	{ONLY(LIFECYCLE), "changes", lb_report_lifecycle},
	{ONLY(DISK), "disks", lb_report_disks, .takes_keys = true},
	{ONLY(DISK), "files", lb_report_slow_files},
	{ONLY(NETWORK), "network", lb_report_network, .takes_keys = true},
	{ONLY(REGION), "huge-pages", lb_report_huge_pages},
	{LB_ALL_STREAMS, "profile", lb_report_profile, .takes_keys = true, .draws_stacks = true},
	{ONLY(FAULT), "huge-pages", lb_report_huge_pages},
};

static bool can_do(const struct view *view, const struct lb_report *report)
{
	return (view->takes_keys || !report->by) &&
	       (view->draws_stacks || report->format < LB_REPORT_TREE);
}

static struct lb_error *choose_view(const struct lb_report *report, const struct view **chosen)
{
	const struct view *fitting[LB_COUNT(views)] = {0};
	const char *names[LB_COUNT(views) + 1] = {0};
	unsigned count = 0, index = 0;

	for (size_t i = 0; i < LB_COUNT(views); i++) {
		if (views[i].streams & LB_STREAM_BIT(report->stream) &&
		    (report->view || can_do(&views[i], report))) {
			fitting[count] = &views[i];
			names[count++] = views[i].name;
		}
	}
	if (report->view)
		LB_TRY(lb_error_prefix(lb_parse_choice(report->view, names, &index),
				       "--view, for the %s stream",
				       lb_stream_schemas[report->stream].name));
	*chosen = fitting[index];
	if (*chosen && can_do(*chosen, report))
		return NULL;
	return lb_error_hint(lb_error_usage("the view '%s' does not go with that --by or --format",
					    report->view),
			     "leave out --view");
}

struct lb_error *lb_report_write(struct lb_report *report)
{
	const struct view *view;

	if (report->format >= LB_REPORT_TREE && !lb_stream_has(report->stream, LB_COL_STACK))
		return lb_error_hint(lb_error_usage("the %s stream has no stacks",
						    lb_stream_schemas[report->stream].name),
				     "use --format table, json or csv");
	if (report->by && lb_keys_name_time(report->by))
		return report->view || report->format >= LB_REPORT_TREE
			       ? lb_error_usage("--by time takes no --view, and --format table, "
						"json or csv")
			       : lb_report_timeline(report);
	LB_TRY(choose_view(report, &view));
	return view->write(report);
}

void lb_report_put_when(const struct lb_report *report, typeof(lb_format_time) *format,
			struct lb_buffer *out)
{
	const struct lb_members *files = lb_input_members(report->input);
	const struct lb_meta *meta = lb_input_meta(report->input);
	struct lb_range range = lb_input_range(report->input);

	if (files->files.reach.wall.until && files->host_count == 1) {
		format = lb_format_date;
	} else if (lb_members_are_several(files)) {
		lb_buffer_printf(out, "from %s files", lb_format_count(files->all.count).text);
		if (files->host_count > 1)
			lb_buffer_printf(out, " of %s hosts",
					 lb_format_count(files->host_count).text);
		if (!meta->clock.count)
			return;
		lb_buffer_printf(out, ", ");
		format = lb_format_date;
	}
	lb_buffer_printf(out, "%s to %s (%s)", format(meta, range.since, 1).text,
			 format(meta, range.until, 1).text,
			 lb_format_duration(range.until - range.since).text);
}

void lb_report_heading(const struct lb_report *report, const char *format, ...)
{
	const struct lb_palette *palette = lb_palette_for(report->file);
	LB_CLEANUP(lb_buffer_release) struct lb_buffer line = {0};
	char what[256];
	va_list arguments;

	if (report->format != LB_REPORT_TABLE && report->format != LB_REPORT_TREE)
		return;
	va_start(arguments, format);
	vsnprintf(what, sizeof(what), format, arguments);
	va_end(arguments);
	lb_put_printable(&line, what);
	lb_buffer_printf(&line, "%s, ", palette->reset);
	lb_report_put_when(report, lb_format_time, &line);
	fprintf(report->file, "%s%s\n\n", palette->bold, lb_buffer_text(&line));
}

struct lb_error *lb_report_sheet(const struct lb_report *report, struct lb_sheet *sheet)
{
	if (report->format == LB_REPORT_TABLE && !lb_sheet_row_count(sheet) && !sheet->failed)
		return NULL;
	sheet->limit = report->limit;
	return lb_sheet_write(sheet, (enum lb_format)report->format, report->file);
}

void lb_sheet_moment(struct lb_sheet *sheet, const struct lb_input *input, uint64_t time)
{
	bool is_dated = lb_members_are_several(lb_input_members(input));

	lb_sheet_text(
		sheet,
		(is_dated ? lb_format_date : lb_format_time)(lb_input_meta(input), time, 3).text);
}
