#include "output/event_json.h"
#include "output/output_stream.h"
#include "programs/lookback/command.h"
#include "programs/lookback/reading.h"

struct printer {
	struct lb_sink sink;
	const struct lb_catalog *catalog;
	struct lb_json json;
	bool matched;
};

static struct lb_error *print_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct printer *printer = LB_CONTAINER_OF(sink, struct printer, sink);

	printer->matched |= event->stream != LB_STREAM_GAP;
	lb_json_event(&printer->json, printer->catalog, event);
	lb_json_end_line(&printer->json);
	return printer->json.write_error ? lb_json_flush(&printer->json) : NULL;
}

static void release(struct printer *printer)
{
	lb_json_release(&printer->json);
}

static struct lb_error *run(void *arguments, struct lb_operands operands, int *exit_status)
{
	LB_CLEANUP(lb_reading_release) struct lb_reading reading = {0};
	const struct lb_filter *filter = arguments;
	uint32_t streams = lb_filter_streams(filter, LB_ALL_STREAMS);
	struct lb_input_request request =
		lb_reading_request(operands.words, operands.count, filter);
	/* Gaps pass most filters, so they are no sign of a match, and no gaps is good news. */
	LB_CLEANUP(release)
	struct printer printer = {
		{print_event}, &reading.catalog, .matched = streams == LB_GAP_BIT};

	request.progress = NULL; /* its output is that */
	LB_TRY(lb_reading_open_request(&reading, request, filter));
	LB_TRY(lb_input_require_one_host(reading.input, "events"));
	LB_TRY(lb_output_stream_open(STDOUT_FILENO, 0, &printer.json.file));
	LB_TRY(lb_output_stream_close(printer.json.file,
				      lb_input_scan_in_order(reading.input, streams, &printer.sink)
					      ?: lb_json_flush(&printer.json)));
	return lb_reading_finish(&reading, streams, printer.matched, exit_status);
}

const struct lb_command lb_events_command = {
	.name = "events",
	.summary = "print every event as a line of JSON",
	.synopsis = "[FILE...] [FILTER...]",
	.description =
		"Prints one JSON object a line, in order of time, from every stream unless\n"
		"--stream chooses some. FILE may be - for standard input.\n\n" LB_OPERANDS_HELP,
	.examples = "lookback events app.lbk --stream wait --container checkout\n"
		    "lookback events app.lbk --since -5s | jq -r '.stack[0]' | sort | uniq -c",
	.groups = {LB_FILTER_GROUP(0)},
	.operand_name = "FILE",
	.max_operands = -1,
	.arguments_size = sizeof(struct lb_filter),
	.run = run,
};
