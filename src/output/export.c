#include "output/export.h"

#include "resolve/perf_data.h"

uint64_t lb_export_weight(const struct lb_export *export, const struct lb_event *event)
{
	struct lb_range range = lb_input_asked_range(export->input);

	if (event->stream != LB_STREAM_WAIT)
		return event->at[LB_COL_WEIGHT];
	return lb_sub_or_zero(LB_MIN(lb_event_end(event), range.until),
			      LB_MAX(event->at[LB_COL_TIME], range.since));
}

const char *lb_export_unit(const struct lb_export *export, enum lb_stream stream)
{
	if (stream == LB_STREAM_CPU &&
	    lb_meta_get(lb_input_meta(export->input), LB_PROPERTY_CPU_UNIT))
		return "cycles";
	return stream == LB_STREAM_CPU || stream == LB_STREAM_WAIT ? "nanoseconds" : "count";
}

size_t lb_list_frames(const struct lb_catalog *catalog, lb_id stack,
		      lb_id frames[LB_MAX_STACK_DEPTH])
{
	size_t count = 0;

	for (; stack && count < LB_MAX_STACK_DEPTH; stack = lb_get_stack(catalog, stack)->caller)
		frames[count++] = lb_get_stack(catalog, stack)->frame;
	return count;
}
