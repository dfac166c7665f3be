#include "capture/slices.h"

#include "base/clock.h"
#include "capture/sampler.h"

/* Of the rings. In the queue, without their unused stack space, that is usually a fifth. */
#define SLICE_BYTES (32 * LB_MIB)
#define USUAL_BYTES (SLICE_BYTES * 3 / 4)
#define SHORTEST_INTERVAL (10 * LB_MILLISECOND)
#define SEARCH_STEPS 12

static uint64_t backlog(const struct lb_capture *capture, double share)
{
	uint64_t bytes = 0;

	lb_vector_for_each(sampler, &capture->samplers)
		bytes += lb_sampler_backlog(*sampler, share);
	return bytes;
}

/* It is not in proportion, since a ring that was lapped has nothing left of the oldest part. */
static double share_that_fits(const struct lb_capture *capture)
{
	double low = 0, high = 1;

	for (int step = 0; step < SEARCH_STEPS; step++) {
		double middle = (low + high) / 2;

		if (backlog(capture, middle) <= SLICE_BYTES)
			low = middle;
		else
			high = middle;
	}
	return high;
}

/* Supposes that the rings filled evenly, and will go on so. */
static uint64_t plan(struct lb_capture *capture, uint64_t since)
{
	uint64_t bytes = backlog(capture, 1), now = lb_now();
	double elapsed = (double)(now - since);

	if (bytes > SLICE_BYTES) {
		lb_capture_harvest_by(capture, now + SHORTEST_INTERVAL);
		return since + (uint64_t)(elapsed * share_that_fits(capture)) + 1;
	}

	uint64_t interval = LB_MIN(elapsed * USUAL_BYTES / LB_MAX(bytes, 1), LB_MINUTE);

	lb_capture_harvest_by(capture, now + LB_MAX(interval, SHORTEST_INTERVAL));
	return LB_FOREVER;
}

static void look(struct lb_capture *capture)
{
	lb_vector_for_each(sampler, &capture->samplers)
		lb_sampler_look(*sampler);
}

static void queue_up_to(struct lb_capture *capture, uint64_t now, uint64_t horizon)
{
	lb_vector_for_each(sampler, &capture->samplers)
		lb_note_error(&capture->meta->notes, lb_sampler_harvest(*sampler, now, horizon));
}

uint64_t lb_queue_slice(struct lb_capture *capture, uint64_t since, uint64_t now)
{
	look(capture);

	uint64_t horizon = plan(capture, since);

	queue_up_to(capture, now, horizon);
	return horizon;
}

bool lb_queue_if_one_slice(struct lb_capture *capture)
{
	uint64_t now = lb_now();

	look(capture);
	if (backlog(capture, 1) > SLICE_BYTES)
		return false;
	queue_up_to(capture, now, LB_FOREVER);
	return true;
}
