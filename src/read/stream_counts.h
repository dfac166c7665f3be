/* Counts what a recording holds, and how good its stacks are. */
#pragma once

#include "read/input/input.h"

#define LB_COUNTED_STACK_ENDS 32

struct lb_stream_totals {
	uint64_t events;
	struct lb_range seen;
	uint64_t named; /* stacks with a name for every frame */
	uint64_t stack_ends[LB_COUNTED_STACK_ENDS];
};

struct lb_container_totals {
	uint64_t events[LB_STREAM_COUNT];
};

/* All zeroes is empty. */
struct lb_stream_counts {
	struct lb_stream_totals streams[LB_STREAM_COUNT];
	LB_VECTOR(struct lb_container_totals) containers; /* by id; 0 is the host */
};

struct lb_error *lb_stream_counts_load(struct lb_stream_counts *counts, struct lb_input *input);
void lb_stream_counts_release(struct lb_stream_counts *counts);
