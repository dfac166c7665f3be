/*
 * What each counter did in each step.
 *
 * A day has millions of readings, which come in no order. So a step keeps only its first, its last
 * and its highest. A rise between two steps' readings is shared out by time.
 */
#pragma once

#include "analyze/grouping.h"
#include "analyze/steps/steps.h"

/* One counter of one cgroup, process or device. */
struct lb_counter {
	lb_id group;
	lb_id host, container, cgroup;
	lb_id source, device, name;
	int32_t port, pid;
};

/* Set the first two and zero the rest. */
struct lb_step_readings {
	struct lb_grouping *grouping;
	struct lb_steps steps;

	/* Private. */
	struct lb_sink sink;
	const struct lb_input *input;
	struct lb_rows counters;
	LB_VECTOR(struct lb_kept_readings) kept;
};

struct lb_counter_step {
	uint64_t watched; /* how much of the step lies between two readings */
	double rise;	  /* in that time */
	bool was_read;	  /* in the step */
	bool has_level;	  /* it was read in the step or before */
	uint64_t last;
	uint64_t peak; /* `last`, where it was not read in the step */
};

/* Readings of `range` that are outside the steps serve as neighbours. */
struct lb_error *lb_step_readings_load(struct lb_step_readings *readings, struct lb_input *input,
				       struct lb_range range);
size_t lb_step_readings_count(const struct lb_step_readings *readings);
const struct lb_counter *lb_step_readings_counter(const struct lb_step_readings *readings,
						  size_t index);
struct lb_counter_step lb_counter_step(const struct lb_step_readings *readings, size_t index,
				       size_t step);
void lb_step_readings_release(struct lb_step_readings *readings);
