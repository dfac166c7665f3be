#include "recorder/snapshots/late_waits.h"

#include "model/weight.h"

static uint64_t thread_of(const struct lb_late_waits *late, const struct lb_event *wait)
{
	return (uint32_t)lb_get_task(late->catalog, wait->at[LB_COL_TASK])->tid;
}

static struct lb_error *accept_listed(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_late_waits *late = LB_CONTAINER_OF(sink, struct lb_late_waits, listing);

	if (event->stream == LB_STREAM_WAIT &&
	    !lb_map_put(&late->listed, thread_of(late, event), 1))
		return lb_error_no_memory();
	return lb_sink_put(late->snapshot, event);
}

struct lb_sink *lb_late_waits_listing(struct lb_late_waits *late)
{
	late->listing.accept = accept_listed;
	return &late->listing;
}

struct lb_error *lb_late_waits_offer(struct lb_late_waits *late, const struct lb_event *event)
{
	struct lb_event wait = *event;
	uint64_t so_far = lb_sub_or_zero(late->end, wait.at[LB_COL_TIME]);

	if (wait.stream != LB_STREAM_WAIT || !so_far ||
	    LB_MIN(so_far, wait.at[LB_COL_DURATION]) < late->shortest ||
	    lb_map_get(&late->listed, thread_of(late, &wait)))
		return NULL;
	if (so_far < wait.at[LB_COL_DURATION]) {
		wait.at[LB_COL_WEIGHT] = lb_event_weight_of(event, so_far);
		wait.at[LB_COL_DURATION] = so_far;
		wait.at[LB_COL_ONGOING] = true;
	}
	return lb_sink_put(late->snapshot, &wait);
}

void lb_late_waits_release(struct lb_late_waits *late)
{
	lb_map_release(&late->listed);
}
