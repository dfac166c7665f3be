#include "output/event_json.h"
#include "output/output_stream.h"
#include "programs/lookback/command.h"
#include "programs/lookback/reading.h"

static struct lb_error *print_all(const struct lb_timeline *timeline,
				  const struct lb_catalog *catalog)
{
	LB_CLEANUP(lb_json_release) struct lb_json json = {0};

	LB_TRY(lb_output_stream_open(STDOUT_FILENO, 0, &json.file));
	lb_timeline_for_each(walk, timeline) {
		lb_json_event(&json, catalog, &walk.event);
		lb_json_end_line(&json);
		if (json.write_error)
			break;
	}
	return lb_output_stream_close(json.file, lb_json_flush(&json));
}

static struct lb_error *run(void *arguments, struct lb_operands operands, int *exit_status)
{
	LB_CLEANUP(lb_reading_release) struct lb_reading reading = {0};
	LB_CLEANUP(lb_timeline_release) struct lb_timeline timeline = {0};
	const struct lb_filter *filter = arguments;
	uint32_t streams = lb_filter_streams(filter, LB_ALL_STREAMS);

	LB_TRY(lb_reading_open(&reading, operands.words, 1, filter));
	LB_TRY(lb_input_load(reading.inputs.items[0], streams, &timeline));
	LB_TRY(print_all(&timeline, &reading.catalog));

	/* Gaps pass most filters, so they are no sign of a match, and no gaps is good news. */
	bool matched = streams == LB_GAP_BIT ||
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
