/* Writes the machine's rings in real time: every CPU busy, each sample in any container. */
#pragma once

#include "model/event.h"
#include "tenants.h"

/* It is shared with the process that plays. */
struct performance {
	bool deep_stacks; /* every stack copy is of the full size */
	bool stop;
	uint64_t written[LB_STREAM_COUNT];
	uint64_t processes;
	uint64_t stack_bytes; /* of CPU samples */
};

void play(const tenant_list *tenants, struct performance *performance);
