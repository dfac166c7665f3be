#include "capture/sampler/slices.h"

#include "base/clock.h"
#include "capture/sampler/harvest.h"

/* Of the rings. In the queue, without their unused stack space, that is usually a fifth. */
#define SLICE_BYTES (32 * LB_MIB)
#define USUAL_BYTES (24 * LB_MIB) /* three quarters of that */
#define SHORTEST_INTERVAL (10 * LB_MILLISECOND)

static uint64_t look(struct lb_capture *capture)
{
	uint64_t bytes = 0;

	lb_vector_for_each(sampler, &capture->samplers)
		bytes += lb_sampler_look(*sampler);
	return bytes;
}

static void queue_up_to(struct lb_capture *capture, uint64_t now, uint64_t horizon, bool may_leave)
{
	lb_vector_for_each(sampler, &capture->samplers)
		lb_note_error(&capture->meta->notes,
			      lb_sampler_harvest(*sampler, now, horizon, may_leave));
}

static void weigh(void *context, uint64_t time, size_t size)
{
	struct lb_slices *slices = context;

	if (time <= slices->range.until)
		slices->bytes[lb_sub_or_zero(time, slices->range.since) / slices->step] += size;
}

void lb_slices_plan(struct lb_slices *slices, struct lb_capture *capture, uint64_t now)
{
	uint64_t bytes = look(capture), elapsed = now - capture->harvested;
	double interval = LB_MIN((double)elapsed * USUAL_BYTES / LB_MAX(bytes, 1), LB_MINUTE);

	/* Member by member, since the table is seldom needed. */
	slices->capture = capture;
	slices->range = (struct lb_range){capture->harvested, now};
	slices->step = slices->next = 0;
	if (bytes <= SLICE_BYTES) {
		lb_capture_harvest_by(capture, now + (uint64_t)LB_MAX(interval, SHORTEST_INTERVAL));
		return;
	}
	lb_capture_harvest_by(capture, now + SHORTEST_INTERVAL);
	slices->step = elapsed / LB_SLICE_STEPS + 1;
	memset(slices->bytes, 0, sizeof(slices->bytes));
	lb_vector_for_each(sampler, &capture->samplers)
		lb_sampler_preview(*sampler, weigh, slices);
}

static uint64_t next_horizon(struct lb_slices *slices)
{
	uint64_t bytes = slices->bytes[slices->next++];

	while (slices->next < LB_SLICE_STEPS && bytes + slices->bytes[slices->next] <= SLICE_BYTES)
		bytes += slices->bytes[slices->next++];
	return LB_MIN(slices->range.since + slices->next * slices->step, slices->range.until);
}

uint64_t lb_slices_queue_next(struct lb_slices *slices)
{
	uint64_t horizon = slices->step ? next_horizon(slices) : LB_FOREVER;

	queue_up_to(slices->capture, slices->range.until, horizon, !slices->step);
	return horizon;
}

bool lb_queue_if_one_slice(struct lb_capture *capture)
{
	uint64_t now = lb_now();

	if (look(capture) > SLICE_BYTES)
		return false;
	queue_up_to(capture, now, LB_FOREVER, false);
	return true;
}
