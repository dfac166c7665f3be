#include "output/info.h"
#include "programs/lookback/command.h"
#include "programs/lookback/reading.h"

struct arguments {
	enum lb_format format;
	uint64_t limit;
};

static const struct lb_option options[] = {
	{"format", 'f', "FORMAT", lb_option_format, offsetof(struct arguments, format),
	 "table (the default), json, or csv for the streams alone"},
	{"limit", 'n', "ROWS", lb_option_count, offsetof(struct arguments, limit),
	 "the most rows in a table (30; 0 for all)"},
	{0},
};

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	LB_CLEANUP(lb_reading_release) struct lb_reading reading = {.keeps_nothing = true};
	const struct arguments *arguments = parsed;

	LB_TRY(lb_reading_open(&reading, operands.words, 1, NULL));
	LB_TRY(lb_write_info(reading.inputs.items[0], arguments->format, arguments->limit, stdout));
	return lb_reading_finish(&reading, 0, true, exit_status);
}

static void init(void *parsed)
{
	((struct arguments *)parsed)->limit = 30;
}

const struct lb_command lb_info_command = {
	.name = "info",
	.summary = "show what a recording holds, covers and lost",
	.synopsis = "FILE [--format FORMAT]",
	.description = "Shows the time that a recording covers, why it was saved, its streams and\n"
		       "containers, how many of its stacks are whole and named, and every gap. It\n"
		       "reads the whole file, and exits 1 if any of it is damaged.",
	.examples = "lookback info app.lbk\n"
		    "lookback info app.lbk --format json | jq '.containers[].container'",
	.groups = {{"Options", options}},
	.operand_name = "FILE",
	.min_operands = 1,
	.max_operands = 1,
	.arguments_size = sizeof(struct arguments),
	.init = init,
	.run = run,
};
