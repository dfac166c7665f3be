/* Counts what a recording holds, and how good its stacks are. */
#pragma once

#include "read/input/input.h"

#define LB_CENSUS_STACK_ENDS 32

struct lb_stream_census {
	uint64_t events;
	struct lb_range seen;
	uint64_t named; /* stacks with a name for every frame */
	uint64_t stack_ends[LB_CENSUS_STACK_ENDS];
};

struct lb_container_census {
	uint64_t events[LB_STREAM_COUNT];
};

/* All zeroes is empty. */
struct lb_census {
	struct lb_stream_census streams[LB_STREAM_COUNT];
	LB_VECTOR(struct lb_container_census) containers; /* by id; 0 is the host */
};

struct lb_error *lb_census_take(struct lb_census *census, struct lb_input *input);
void lb_census_release(struct lb_census *census);
