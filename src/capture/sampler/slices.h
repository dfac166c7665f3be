/*
 * The rings of a large host hold several queues' worth. So harvests come often enough to find only
 * a slice in them, and after a stall they take what they find one slice of time after another.
 */
#pragma once

#include "capture/context.h"

#define LB_SLICE_STEPS 4096

struct lb_slices {
	struct lb_capture *capture;
	struct lb_range range;
	uint64_t step;			/* its length; 0 where all is one slice */
	size_t next;			/* step */
	uint64_t bytes[LB_SLICE_STEPS]; /* in the rings, by step */
};

/* For the harvest of all up to `now`. It also sets the time of the next. */
void lb_slices_plan(struct lb_slices *slices, struct lb_capture *capture, uint64_t now);
/* Queues the samples up to the time that it gives. For the last slice that is `now` or later. */
uint64_t lb_slices_queue_next(struct lb_slices *slices);

/* Queues all samples, or gives false and none if they are more than a slice. */
bool lb_queue_if_one_slice(struct lb_capture *capture);
