#include "capture/context.h"

struct lb_error *lb_capture_emit(struct lb_capture *capture, const struct lb_event *event)
{
	/* Sources without a kernel ring go on gathering during a pause. */
	if (event->at[LB_COL_TIME] > capture->pause.since &&
	    lb_event_end(event) < capture->pause.until && event->stream != LB_STREAM_GAP)
		return NULL;
	return lb_sink_put(capture->sink, event);
}

struct lb_error *lb_capture_gap(struct lb_capture *capture, const struct lb_gap *gap)
{
	struct lb_event event = lb_gap_event(capture->catalog, gap);

	return lb_capture_emit(capture, &event);
}

struct lb_error *lb_capture_loss(struct lb_capture *capture, enum lb_stream stream,
				 struct lb_range range, const char *reason)
{
	return lb_capture_gap(capture,
			      &(struct lb_gap){stream, range, reason, LB_ABSENT, LB_ABSENT});
}

struct lb_error *lb_capture_death(struct lb_capture *capture, const char *name, int signal,
				  lb_id task, uint64_t time)
{
	struct lb_event event = {.stream = LB_STREAM_EVENT};

	event.at[LB_COL_TIME] = time;
	event.at[LB_COL_TASK] = task;
	event.at[LB_COL_CPU] = LB_ABSENT;
	event.at[LB_COL_WEIGHT] = 1;
	event.at[LB_COL_STACK_END] = LB_END_NO_USER_STACK;
	event.at[LB_COL_NAME] = lb_add_string(capture->catalog, name);
	event.at[LB_COL_VALUE] = signal;
	capture->meta->streams |= LB_STREAM_BIT(LB_STREAM_EVENT);
	if (capture->memory)
		LB_TRY(lb_sink_put(&capture->to_memory, &event));
	return lb_capture_emit(capture, &event);
}

void lb_capture_harvest_by(struct lb_capture *capture, uint64_t time)
{
	capture->next_harvest = LB_MAX(LB_MIN(capture->next_harvest, time), capture->yields_until);
}
