#include "output/info.h"
#include "control/place.h"
#include "programs/lookback/command.h"
#include "programs/lookback/reading.h"

struct arguments {
	struct lb_filter filter; /* only its directory is set */
	enum lb_format format;
	uint64_t limit;
};

static const struct lb_option options[] = {
	{"format", 'f', "FORMAT", lb_option_format, offsetof(struct arguments, format),
	 "table (the default), json, or csv for the streams alone"},
	{"limit", 'n', "ROWS", lb_option_count, offsetof(struct arguments, limit),
	 "the most rows in a table (30; 0 for all)"},
	{"dir", 'd', "DIR", lb_option_text, offsetof(struct arguments, filter.directory),
	 LB_DIRECTORY_HELP},
	{0},
};

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	LB_CLEANUP(lb_reading_release) struct lb_reading reading = {.keeps_nothing = true};
	const struct arguments *arguments = parsed;

	LB_TRY(lb_reading_open(&reading, operands.words, operands.count, &arguments->filter));
	LB_TRY(lb_write_info(reading.input, arguments->format, arguments->limit, stdout));
	return lb_reading_finish(&reading, 0, true, exit_status);
}

static void init(void *parsed)
{
	((struct arguments *)parsed)->limit = 30;
}

const struct lb_command lb_info_command = {
	.name = "info",
	.summary = "show what a recording holds, covers and lost",
	.synopsis = "[FILE...] [--format FORMAT]",
	.description =
		"Shows the time that a recording covers, why it was saved, its streams and\n"
		"containers, how many of its stacks are whole and named, and every gap. It\n"
		"reads everything, and exits 1 if any of it is damaged.\n\n" LB_OPERANDS_HELP,
	.examples = "lookback info app.lbk\n"
		    "lookback info app.lbk --format json | jq '.containers[].container'",
	.groups = {{"Options", options}},
	.operand_name = "FILE",
	.max_operands = -1,
	.arguments_size = sizeof(struct arguments),
	.init = init,
	.run = run,
};
