#include "model/event.h"

bool lb_event_lasts(const struct lb_event *event)
{
	return event->stream == LB_STREAM_MARK ? event->at[LB_COL_MARK_KIND] == LB_MARK_SPAN
					       : lb_stream_has(event->stream, LB_COL_DURATION);
}

struct lb_event lb_gap_event(struct lb_catalog *catalog, const struct lb_gap *gap)
{
	struct lb_event event = {.stream = LB_STREAM_GAP};

	event.at[LB_COL_TIME] = gap->range.since;
	event.at[LB_COL_DURATION] = lb_sub_or_zero(gap->range.until, gap->range.since);
	if (gap->stream < LB_STREAM_COUNT)
		event.at[LB_COL_LOST_STREAM] =
			lb_add_string(catalog, lb_stream_schemas[gap->stream].name);
	event.at[LB_COL_REASON] = lb_add_string(catalog, gap->reason);
	event.at[LB_COL_LOST_COUNT] = gap->count;
	event.at[LB_COL_CPU] = gap->cpu;
	event.at[LB_COL_TASK] = gap->task;
	return event;
}

bool lb_gap_affects(const struct lb_catalog *catalog, const struct lb_event *gap, uint32_t streams)
{
	const char *lost = lb_get_string(catalog, gap->at[LB_COL_LOST_STREAM]);

	return !*lost || streams & LB_ALL_STREAMS & LB_STREAM_BIT(lb_stream_named(lost));
}
