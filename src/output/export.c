#include "output/export.h"

#include "resolve/perf_data.h"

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

uint64_t lb_export_weight(const struct lb_export *export, const struct lb_event *event)
{
	if (event->stream != LB_STREAM_WAIT)
		return event->at[LB_COL_WEIGHT];
	return lb_sub_or_zero(LB_MIN(lb_event_end(event), export->asked.until),
			      LB_MAX(event->at[LB_COL_TIME], export->asked.since));
}

const char *lb_export_unit(const struct lb_export *export, enum lb_stream stream)
{
	if (stream == LB_STREAM_CPU &&
	    lb_meta_get(lb_collection_meta(export->files), LB_PROPERTY_CPU_UNIT))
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
