#include "output/export/export.h"

#include "model/weight.h"

struct lb_error *lb_export_add_keys(struct lb_grouping *grouping, enum lb_stream stream,
				    const char *list)
{
	LB_TRY(lb_grouping_add_keys(grouping, stream, list));
	if (!grouping->by_frame)
		return NULL;
	return lb_error_hint(
		lb_error_usage(
			"an export has whole stacks, so --by takes no function, binary or line"),
		"the tool that opens it groups by those");
}

struct weigher {
	struct lb_sink sink;
	const struct lb_input *input;
	struct lb_sink *next;
};

static struct lb_error *weigh(struct lb_sink *sink, const struct lb_event *event)
{
	struct weigher *weigher = LB_CONTAINER_OF(sink, struct weigher, sink);

	if (lb_stream_schemas[event->stream].weighs != LB_WEIGHS_DURATION)
		return lb_sink_put(weigher->next, event);

	struct lb_event weighed = *event;

	weighed.at[LB_COL_WEIGHT] = lb_event_weight_of(
		event, lb_input_time_within(weigher->input, lb_event_range(event)));
	return lb_sink_put(weigher->next, &weighed);
}

struct lb_error *lb_export_scan(struct lb_input *input, uint32_t streams, struct lb_sink *sink)
{
	struct weigher weigher = {{weigh}, input, sink};

	return lb_input_scan(input, streams, &weigher.sink);
}

const char *lb_export_unit(const struct lb_export *export, enum lb_stream stream)
{
	if (lb_meta_weighs_time(lb_input_meta(export->input), stream))
		return "nanoseconds";
	if (lb_stream_schemas[stream].weighs == LB_WEIGHS_BYTES)
		return "bytes";
	return lb_stream_schemas[stream].weighs == LB_WEIGHS_CPU_TIME ? "cycles" : "count";
}

size_t lb_list_frames(const struct lb_catalog *catalog, lb_id stack,
		      lb_id frames[LB_MAX_STACK_DEPTH])
{
	size_t count = 0;

	for (; stack && count < LB_MAX_STACK_DEPTH; stack = lb_get_stack(catalog, stack)->caller)
		frames[count++] = lb_get_stack(catalog, stack)->frame;
	return count;
}
