#include "output/report.h"
#include "cli/command.h"
#include "cli/reading.h"

struct arguments {
	struct lb_filter filter;
	struct lb_report report;
	struct lb_buffer by;
	bool huge_pages;
};

/* Repeating --by adds keys. */
static struct lb_error *parse_by(const char *text, void *field)
{
	if (!text[strspn(text, ", ")])
		return lb_error_usage("the value is empty");
	lb_buffer_printf(field, "%s,", text);
	return ((struct lb_buffer *)field)->failed ? lb_error_no_memory() : NULL;
}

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
	{"by", 0, "KEY,...", parse_by, FIELD(by),
	 "container, cgroup, process, thread, binary, function, line, span, image, pod, host, or a "
	 "field of the stream, such as state, page_size, mapping or name"},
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
	{0},
};

static struct lb_range wall_clock_range(const struct lb_meta *meta)
{
	struct lb_range range = {0};

	lb_meta_wall_time(meta, meta->covered.since, &range.since);
	lb_meta_wall_time(meta, meta->covered.until, &range.until);
	return range;
}

static bool overlap(const struct lb_meta *a, const struct lb_meta *b)
{
	struct lb_range first = wall_clock_range(a), second = wall_clock_range(b);

	return strcmp(lb_meta_get(a, "host") ?: "", lb_meta_get(b, "host") ?: "") == 0 &&
	       first.since < second.until && second.since < first.until;
}

/* Taking a snapshot consumes nothing, so two from one recorder often share events. */
static void warn_of_overlap(struct lb_reading *reading)
{
	struct lb_input **inputs = reading->inputs.items;

	for (size_t i = 0; i < reading->inputs.count; i++) {
		for (size_t j = 0; j < i; j++) {
			if (!overlap(lb_input_meta(inputs[j]), lb_input_meta(inputs[i])))
				continue;
			lb_note(&reading->notes,
				"%s and %s overlap in time; an event in both counts twice",
				lb_input_name(inputs[j]), lb_input_name(inputs[i]));
			return;
		}
	}
}

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	LB_CLEANUP(lb_reading_release) struct lb_reading reading = {0};
	struct arguments *arguments = parsed;
	struct lb_report *report = &arguments->report;
	uint32_t streams = lb_filter_streams(
		&arguments->filter,
		LB_STREAM_BIT(arguments->huge_pages ? LB_STREAM_FAULT : LB_STREAM_CPU));

	if (arguments->huge_pages)
		report->view = "huge-pages";
	if (streams & (streams - 1))
		return lb_error_usage("a report is about one --stream at a time");
	LB_TRY(lb_reading_open(&reading, operands.words, operands.count, &arguments->filter));
	report->inputs = reading.inputs.items;
	report->input_count = reading.inputs.count;
	report->stream = __builtin_ctz(streams);
	report->by = arguments->by.size ? lb_buffer_text(&arguments->by) : NULL;
	LB_TRY(lb_report_write(report));
	LB_TRY(lb_reading_finish(&reading, streams, report->matched, exit_status));
	warn_of_overlap(&reading);
	return NULL;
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
	.synopsis = "FILE... [FILTER...] [--by KEY,...] [--format FORMAT]",
	.description =
		"Sums up one stream of one or more recordings: the CPU samples, unless --stream\n"
		"chooses another. Without --by it groups by function, and by container where\n"
		"there are several. SELF is the share in a function's own code, and TOTAL adds\n"
		"all that it called.",
	.examples = "lookback report app.lbk --by container,function\n"
		    "lookback report app.lbk --container checkout --since -5s --format tree\n"
		    "lookback report app.lbk --stream wait\n"
		    "lookback report app.lbk --format svg > flame.svg",
	.groups = {{"Options", options}, LB_FILTER_GROUP(FIELD(filter))},
	.operand_name = "FILE",
	.min_operands = 1,
	.max_operands = -1,
	.arguments_size = sizeof(struct arguments),
	.init = init,
	.release = release,
	.run = run,
};
