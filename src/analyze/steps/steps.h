/* Time cut into steps of one length, and what each of those lost. */
#pragma once

#include "read/input/input.h"

struct lb_steps {
	uint64_t start;
	uint64_t length;
	size_t count;
};

/* The lengths that people count in, from a millisecond to a year. Both stop at those ends. */
uint64_t lb_longer_step(uint64_t length);
uint64_t lb_shorter_step(uint64_t length);
/* At most `most` steps that hold `range`, and begin at round times of the local clock. */
struct lb_steps lb_steps_over(const struct lb_meta *meta, struct lb_range range, size_t most);

/* Its end is the next one's start. */
static inline struct lb_range lb_step_range(struct lb_steps steps, size_t step)
{
	return (struct lb_range){steps.start + step * steps.length,
				 steps.start + (step + 1) * steps.length};
}

static inline struct lb_range lb_steps_range(struct lb_steps steps)
{
	return (struct lb_range){steps.start, steps.start + steps.count * steps.length};
}

/* The nearest, for a time outside them. */
static inline size_t lb_step_at(struct lb_steps steps, uint64_t time)
{
	return LB_MIN(lb_sub_or_zero(time, steps.start) / steps.length, steps.count - 1);
}

/* All zeroes is empty. */
struct lb_step_gaps {
	/* Private. */
	struct lb_sink sink;
	const struct lb_catalog *catalog;
	struct lb_steps steps;
	struct lb_map streams; /* a tenant and a step -> the streams that lost something */
};

/* For lb_step_gaps_streams(), where a sum is of several containers. */
#define LB_ANY_CONTAINER ((lb_id)-1)

struct lb_error *lb_step_gaps_load(struct lb_step_gaps *gaps, struct lb_input *input,
				   struct lb_steps steps);
/* The streams that may have lost events of `container` in a step. */
uint32_t lb_step_gaps_streams(const struct lb_step_gaps *gaps, lb_id container, size_t step);
void lb_step_gaps_release(struct lb_step_gaps *gaps);
