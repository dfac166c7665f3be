#include "recorder/push/period.h"

#include <sys/mman.h>

#include "base/clock.h"

#define PUSHED_STREAMS (LB_STREAM_BIT(LB_STREAM_CPU) | LB_STREAM_BIT(LB_STREAM_WAIT))

static struct lb_error *begin(struct lb_period_writer *writer)
{
	LB_AUTOCLOSE int fd = memfd_create("lookback-period", MFD_CLOEXEC);

	if (fd < 0)
		return lb_error_os(errno, "cannot keep them in memory");
	LB_TRY(lb_snapshot_writer_new(fd, writer->catalog, &writer->snapshot));
	writer->fd = lb_steal_fd(&fd);
	return NULL;
}

static struct lb_error *store(struct lb_period_writer *writer, struct lb_event event)
{
	/* No profile has these, and a waker's stack costs as much as the wait's own. */
	event.at[LB_COL_OTHER_TASK] = event.at[LB_COL_OTHER_STACK] = 0;
	event.at[LB_COL_TARGET] = event.at[LB_COL_PEER] = 0;
	LB_TRY(writer->snapshot ? NULL : begin(writer));
	return lb_sink_put(lb_snapshot_writer_sink(writer->snapshot), &event);
}

void lb_period_add(struct lb_period_writer *writer, const struct lb_event *event)
{
	if (PUSHED_STREAMS & LB_STREAM_BIT(event->stream))
		writer->events++;
	else if (event->stream == LB_STREAM_GAP
			 ? !lb_gap_affects(writer->catalog, event, PUSHED_STREAMS)
			 : !event->at[LB_COL_TRACE_ID])
		return;
	if (!writer->error)
		writer->error = store(writer, *event);
}

uint64_t lb_period_size(const struct lb_period_writer *writer)
{
	return writer->snapshot ? lb_snapshot_writer_size(writer->snapshot) : 0;
}

struct lb_error *lb_period_end(struct lb_period_writer *writer, const struct lb_meta *meta,
			       struct lb_period *period)
{
	/* It covers all that was recorded, so that a wait from an earlier period counts in full. */
	struct lb_meta own = {.covered = {meta->covered.since, lb_now()},
			      .streams = meta->streams,
			      .clock = meta->clock,
			      .properties = meta->properties};
	struct lb_error *error = writer->error;
	LB_AUTOCLOSE int fd = writer->snapshot ? writer->fd : -1;

	if (!error && writer->events)
		error = lb_snapshot_writer_finish(writer->snapshot, &own);
	period->fd = error || !writer->events ? -1 : lb_steal_fd(&fd);
	period->size = lb_period_size(writer);
	period->events = writer->events;
	lb_snapshot_writer_free(writer->snapshot);
	*writer = (struct lb_period_writer){writer->catalog};
	return error;
}
