/*
 * Thins the readings of counters and levels. It keeps the first of each step of time and the very
 * last, so that the rise between any two is exact. It also keeps each step's peak, and both sides
 * of a reset or of a jump, which would otherwise seem spread over the whole step.
 */
#pragma once

#include "base/collections/map.h"
#include "model/event.h"

/* Set `next`, and zero the rest. */
struct lb_reading_thinner {
	struct lb_sink *next;
	struct lb_map series;
};

/* A `step` of 0 keeps the reading. It holds some back, so flush before their ids go bad. */
struct lb_error *lb_thin_reading(struct lb_reading_thinner *thinner, const struct lb_event *event,
				 uint64_t step);
struct lb_error *lb_reading_thinner_flush(struct lb_reading_thinner *thinner);
void lb_reading_thinner_release(struct lb_reading_thinner *thinner);
