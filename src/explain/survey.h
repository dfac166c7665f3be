/*
 * Chooses the parts of a long record that are worth explaining, in bounded memory.
 *
 * Evidence for an hour would not fit. So one pass, which reads no stacks, sums a few signs of harm
 * for each container in steps of ten seconds. A step scores by how far those are above their own
 * medians. The latest minutes are always chosen, and then the few worst moments before them.
 */
#pragma once

#include "read/input/input.h"

#define LB_SURVEY_PARTS 4

struct lb_survey {
	struct {
		struct lb_range focus, read; /* the latter with its baseline */
	} parts[LB_SURVEY_PARTS];
	size_t count;
	bool has_waits; /* of a very large record, only counters and rare events are read */
};

/* Whether the selected time is too much to explain in one piece. */
bool lb_needs_survey(const struct lb_input *input);
/* Of a part of the selected time. The latest minutes are chosen only if it has them. */
struct lb_error *lb_survey(struct lb_input *input, struct lb_range range, struct lb_survey *survey);
/* Only the worst moments, if there are any, in parts of about `length`. */
struct lb_error *lb_survey_worst(struct lb_input *input, uint64_t length, struct lb_survey *survey);
