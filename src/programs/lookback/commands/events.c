#include "output/event_json.h"
#include "output/output_stream.h"
#include "programs/lookback/command.h"
#include "programs/lookback/reading.h"
#include "read/timeline.h"

struct printer {
	struct lb_sink sink;
	const struct lb_catalog *catalog;
	struct lb_json *json;
};

static struct lb_error *print_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct printer *printer = LB_CONTAINER_OF(sink, struct printer, sink);

	lb_json_event(printer->json, printer->catalog, event);
	lb_json_end_line(printer->json);
	return printer->json->write_error ? lb_json_flush(printer->json) : NULL;
}

static struct lb_error *print_all(struct lb_timeline *timeline, const struct lb_catalog *catalog)
{
	LB_CLEANUP(lb_json_release) struct lb_json json = {0};
	struct printer printer = {{print_event}, catalog, &json};

	LB_TRY(lb_output_stream_open(STDOUT_FILENO, 0, &json.file));

	struct lb_error *error =
		lb_timeline_replay(timeline, &printer.sink) ?: lb_json_flush(&json);

	return lb_output_stream_close(json.file, error);
}

static struct lb_error *run(void *arguments, struct lb_operands operands, int *exit_status)
{
	LB_CLEANUP(lb_reading_release) struct lb_reading reading = {0};
	LB_CLEANUP(lb_timeline_release) struct lb_timeline timeline = {0};
	const struct lb_filter *filter = arguments;
	uint32_t streams = lb_filter_streams(filter, LB_ALL_STREAMS);

	LB_TRY(lb_reading_open(&reading, operands.words, 1, filter));
	LB_TRY(lb_timeline_load(&timeline, reading.inputs.items[0], streams));
	LB_TRY(print_all(&timeline, &reading.catalog));

	/* Gaps pass most filters, so they are no sign of a match, and no gaps is good news. */
	bool matched = streams == LB_STREAM_BIT(LB_STREAM_GAP) ||
		       lb_timeline_count(&timeline) > timeline.streams[LB_STREAM_GAP].count;

	return lb_reading_finish(&reading, streams, matched, exit_status);
}

const struct lb_command lb_events_command = {
	.name = "events",
	.summary = "print every event as a line of JSON",
	.synopsis = "FILE [FILTER...]",
	.description = "Prints one JSON object a line, in order of time, from every stream unless\n"
		       "--stream chooses some. FILE may be - for standard input.",
	.examples = "lookback events app.lbk --stream wait --container checkout\n"
		    "lookback events app.lbk --since -5s | jq -r '.stack[0]' | sort | uniq -c",
	.groups = {LB_FILTER_GROUP(0)},
	.operand_name = "FILE",
	.min_operands = 1,
	.max_operands = 1,
	.arguments_size = sizeof(struct lb_filter),
	.run = run,
};
