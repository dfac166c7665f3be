#include "output/explanation.h"
#include "programs/lookback/command.h"
#include "programs/lookback/reading.h"
#include "read/caveats.h"

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_TABLE, /* the other commands' word for text */
};

struct arguments {
	struct lb_filter filter;
	struct lb_moment at;
	enum format format;
};

static struct lb_error *parse_format(const char *text, void *field)
{
	static const char *const names[] = {"text", "json", "table", NULL};

	return lb_parse_choice(text, names, field);
}

#define FIELD(name) offsetof(struct arguments, name)

static const struct lb_option options[] = {
	{"at", 0, "TIME", lb_option_moment, FIELD(at),
	 "look at the minute 3:12am, the second 03:12:05, or around 03:12:05.2, -5s or +2s"},
	{"format", 'f', "FORMAT", parse_format, FIELD(format), "text (the default) or json"},
	{0},
};

static struct lb_error *write_json(struct lb_input *input, const struct lb_explanation *explanation)
{
	LB_CLEANUP(lb_json_release) struct lb_json json = {stdout};

	lb_explanation_put_json(&json, input, explanation);
	lb_json_end_line(&json);
	return lb_json_flush(&json);
}

static struct lb_stream_names name_streams(void)
{
	return lb_name_streams(lb_streams_for(LB_USE_EXPLAIN), "or");
}

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	LB_CLEANUP(lb_reading_release)
	struct lb_reading reading = {.shows_no_offsets = true};
	LB_CLEANUP(lb_explanation_release) struct lb_explanation explanation = {0};
	struct arguments *arguments = parsed;
	uint32_t streams = lb_filter_streams(&arguments->filter, LB_ALL_STREAMS);
	struct lb_window window;

	if (!(streams & lb_streams_for(LB_USE_EXPLAIN)))
		return lb_error_usage("explain looks at --stream %s", name_streams().text);
	if (lb_filter_needs_spans(&arguments->filter))
		return lb_error_hint(lb_error_usage("explain cannot select by --span or --trace"),
				     "--stream mark looks for slow spans only");
	LB_TRY(lb_reading_open_window(&reading, operands, &arguments->filter, "explain",
				      &arguments->at, &window));

	struct lb_input *input = reading.input;

	LB_TRY(lb_explain(input, window.focus, &explanation));
	/* Whoever names a minute or a second expects no more. */
	if (*window.left_out && (!arguments->at.kind || arguments->at.precision > LB_MINUTE))
		lb_note(&explanation.caveats, "%s", window.left_out);
	LB_TRY(arguments->format == FORMAT_JSON
		       ? write_json(input, &explanation)
		       : lb_explanation_write_text(stdout, input, &explanation));
	LB_TRY(lb_note_no_match(input, streams, explanation.matched, &reading.notes));
	/* The gaps that matter are among the caveats. */
	return lb_reading_finish(&reading, 0, true, exit_status);
}

const struct lb_command lb_explain_command = {
	.name = "explain",
	.summary = "say what was different, in sentences",
	.synopsis = "[FILE...] [--at TIME] [FILTER...]",
	.description =
		"Finds work that waited far longer than usual, and follows it through locks and\n"
		"replies to the container and function behind it. Each incident is one finding.\n"
		"It looks around --at or the snapshot's trigger, and otherwise everywhere; of a\n"
		"long record it tells what is wrong now, and then the worst of the last hour.\n"
		"A filter narrows whose trouble is explained; a neighbour may still be "
		"blamed.\n\n" LB_OPERANDS_HELP,
	.examples = "lookback explain incident.lbk\n"
		    "sudo lookback explain --at 3:12am\n"
		    "lookback explain incident.lbk --at 03:12:05.2\n"
		    "lookback explain incident.lbk --container checkout --format json",
	.groups = {{"Options", options}, LB_FILTER_GROUP(FIELD(filter))},
	.streams = name_streams,
	.operand_name = "FILE",
	.max_operands = -1,
	.arguments_size = sizeof(struct arguments),
	.run = run,
};
