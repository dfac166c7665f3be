/* A stream summed by group and step. What has a duration is spread over the steps that it lasts. */
#pragma once

#include "analyze/grouping.h"
#include "analyze/steps/steps.h"

struct lb_step_sum {
	uint64_t events; /* each counts in the step in which its selected part begins */
	double weight;
};

/* Set the first two and zero the rest. */
struct lb_step_sums {
	struct lb_grouping *grouping;
	struct lb_steps steps;

	/* Private. */
	struct lb_sink sink;
	const struct lb_input *input;
	LB_VECTOR(struct lb_step_sum) sums;
};

/* Adds to them. The grouping must have entered the input. */
struct lb_error *lb_step_sums_load(struct lb_step_sums *sums, struct lb_input *input,
				   enum lb_stream stream);
/* One more than the highest group that has an event. */
size_t lb_step_sums_groups(const struct lb_step_sums *sums);
struct lb_step_sum lb_step_sum(const struct lb_step_sums *sums, lb_id group, size_t step);
void lb_step_sums_release(struct lb_step_sums *sums);

/* The part of an event's weight that lies in `range` and is selected. */
double lb_weight_in_range(const struct lb_input *input, const struct lb_event *event,
			  struct lb_range range);
