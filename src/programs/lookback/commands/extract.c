#include "extract/extract.h"
#include "base/io/atomic_file.h"
#include "extract/tenant.h"
#include "programs/lookback/command.h"
#include "programs/lookback/message.h"
#include "programs/lookback/reading.h"

struct arguments {
	struct lb_filter filter;
	const char *output;
};

static const struct lb_option options[] = {
	{"output", 'o', "FILE", lb_option_text, offsetof(struct arguments, output),
	 "the snapshot to write; - for standard output"},
	{0},
};

static struct lb_error *check_output(const char *output)
{
	if (!output)
		return lb_error_usage("-o FILE is missing");
	if (strcmp(output, "-") == 0 && isatty(STDOUT_FILENO))
		return lb_error_usage("a snapshot cannot go to a terminal");
	return NULL;
}

static struct lb_error *save(struct lb_input *input, uint32_t streams, const char *path,
			     struct lb_extract_totals *totals)
{
	LB_OWNED(lb_atomic_file) file = NULL;

	if (strcmp(path, "-") == 0)
		return lb_extract(input, streams, STDOUT_FILENO, totals);
	LB_TRY(lb_atomic_file_open(path, &file));
	LB_TRY(lb_extract(input, streams, file->fd, totals));
	return lb_reading_commit(file);
}

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	LB_CLEANUP(lb_reading_release) struct lb_reading reading = {.keeps_nothing = true};
	const struct arguments *arguments = parsed;
	uint32_t streams = lb_filter_streams(&arguments->filter, LB_ALL_STREAMS);
	struct lb_extract_totals totals;

	LB_TRY(check_output(arguments->output));
	LB_TRY(lb_reading_open(&reading, operands.words, operands.count, &arguments->filter));
	LB_TRY(lb_reading_check_output(&reading, arguments->output));
	LB_TRY(lb_input_require_one_host(reading.input, "a snapshot"));
	LB_TRY(lb_tenant_check_subtree(reading.input));
	LB_TRY(save(reading.input, streams, arguments->output, &totals));
	lb_say("wrote %s event%s to %s (%s), %s", lb_format_count(totals.events).text,
	       totals.events == 1 ? "" : "s", arguments->output, lb_format_size(totals.bytes).text,
	       arguments->filter.containers.count ? "with only what its tenant may see"
						  : "for operators only");
	return lb_reading_finish(&reading, streams, totals.events || streams == LB_GAP_BIT,
				 exit_status);
}

const struct lb_command lb_extract_command = {
	.name = "extract",
	.summary = "write a smaller snapshot, such as one tenant's",
	.synopsis = "[FILE...] [FILTER...] -o FILE",
	.description =
		"Writes the selected events as a new snapshot. With --container it is safe to\n"
		"hand to that container's tenant: it holds nothing of other containers or of\n"
		"the host's processes, no host-wide counter and no kernel address. Without\n"
		"--container nothing is hidden.\n\n" LB_OPERANDS_HELP,
	.examples = "lookback extract incident.lbk --container checkout -o checkout.lbk\n"
		    "lookback extract incident.lbk --since -10s --stream cpu -o last.lbk",
	.groups = {{"Options", options}, LB_FILTER_GROUP(offsetof(struct arguments, filter))},
	.operand_name = "FILE",
	.max_operands = -1,
	.arguments_size = sizeof(struct arguments),
	.run = run,
};
