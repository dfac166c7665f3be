#include "output/report/report.h"
#include "programs/lookback/command.h"
#include "programs/lookback/reading.h"

struct arguments {
	struct lb_filter filter;
	bool runtime_frames;
	struct lb_report report;
	struct lb_buffer by;
	bool huge_pages;
};

static struct lb_error *parse_format(const char *text, void *field)
{
	static const char *const names[] = {"table", "json", "csv", "tree", "folded", "svg", NULL};

	return lb_parse_choice(text, names, field);
}

static struct lb_error *parse_sort(const char *text, void *field)
{
	static const char *const names[] = {"self", "total", "name", NULL};

	return lb_parse_choice(text, names, field);
}

static struct lb_error *parse_percent(const char *text, void *field)
{
	char *end;
	double percent = strtod(text, &end);

	if (end == text || end[*end == '%'] || !(percent >= 0 && percent <= 100))
		return lb_error_usage("'%s' is not a percentage from 0 to 100", text);
	*(double *)field = percent;
	return NULL;
}

#define FIELD(name) offsetof(struct arguments, name)

static const struct lb_option options[] = {
	{"by", 0, "KEY,...", lb_option_keys, FIELD(by),
	 "time, container, cgroup, process, program, thread, comm, binary, function, line, span, "
	 "trace, image, pod, host, or a field of the stream, such as state, page_size, mapping or "
	 "name"},
	{"format", 'f', "FORMAT", parse_format, FIELD(report.format),
	 "table (the default), tree, json, csv, folded, or svg for a flame graph"},
	{"sort", 0, "ORDER", parse_sort, FIELD(report.sort), "self (the default), total or name"},
	{"limit", 'n', "ROWS", lb_option_count, FIELD(report.limit),
	 "the most rows in a table (30; 0 for all)"},
	{"min-percent", 0, "PERCENT", parse_percent, FIELD(report.min_percent),
	 "the smallest branch in a tree (0.5)"},
	{"view", 0, "NAME", lb_option_text, FIELD(report.view),
	 "another kind of report on the stream; every stream has 'profile'"},
	{"huge-pages", 0, NULL, lb_option_switch, FIELD(huge_pages),
	 "show how much of each large mapping is on huge pages, and why the rest is not"},
	LB_RUNTIME_FRAMES_OPTION(struct arguments),
	{0},
};

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	LB_CLEANUP(lb_reading_release) struct lb_reading reading = {.shows_no_offsets = true};
	struct arguments *arguments = parsed;
	struct lb_report *report = &arguments->report;
	uint32_t streams = lb_filter_streams(
		&arguments->filter,
		LB_STREAM_BIT(arguments->huge_pages ? LB_STREAM_FAULT : LB_DEFAULT_STREAM));

	arguments->filter.folds = !arguments->runtime_frames;
	if (arguments->huge_pages)
		report->view = "huge-pages";
	if (streams & (streams - 1))
		return lb_error_usage("a report is about one --stream at a time");
	LB_TRY(lb_reading_open(&reading, operands.words, operands.count, &arguments->filter));
	report->input = reading.input;
	report->stream = __builtin_ctz(streams);
	report->by = arguments->by.size ? lb_buffer_text(&arguments->by) : NULL;
	LB_TRY(lb_report_write(report));
	return lb_reading_finish(&reading, streams, report->matched, exit_status);
}

static void init(void *parsed)
{
	struct arguments *arguments = parsed;

	arguments->report = (struct lb_report){.limit = 30, .min_percent = 0.5, .file = stdout};
}

static void release(void *parsed)
{
	lb_buffer_release(&((struct arguments *)parsed)->by);
}

const struct lb_command lb_report_command = {
	.name = "report",
	.summary = "show where the time went",
	.synopsis = "[FILE...] [FILTER...] [--by KEY,...] [--format FORMAT]",
	.description =
		"Sums up one stream of one or more recordings: the CPU samples, unless --stream\n"
		"chooses another. Without --by it groups by function, and by container where\n"
		"there are several. SELF is the share in a function's own code, and TOTAL adds\n"
		"all that it called.\n"
		"\n" LB_OPERANDS_HELP
		" An event\nthat several snapshots of one recorder hold counts once.",
	.examples = "lookback report app.lbk --by container,function\n"
		    "sudo lookback report --since 3am --until 3:20am\n"
		    "lookback report app.lbk --container checkout --since -5s --format tree\n"
		    "lookback report app.lbk --stream wait\n"
		    "sudo lookback report --since 3am --until 4am --by time\n"
		    "lookback report uploads/ --since -1h --by host,image\n"
		    "lookback report app.lbk --format svg > flame.svg",
	.groups = {{"Options", options}, LB_FILTER_GROUP(FIELD(filter))},
	.operand_name = "FILE",
	.max_operands = -1,
	.arguments_size = sizeof(struct arguments),
	.init = init,
	.release = release,
	.run = run,
};
