/* The perf maps that a recording's JITs left in /tmp, or that the user put under --symfs. */
#pragma once

#include "import/perf_data/origin.h"
#include "resolve/tasks/mappings.h"

/* Set `origin` and zero the rest. */
struct lb_perf_jits {
	const struct lb_perf_origin *origin;
	struct lb_map by_pid;
	size_t memory;
};

const char *lb_perf_jit_name(struct lb_perf_jits *jits, pid_t pid, const struct lb_mapping *mapping,
			     uint64_t address);
void lb_perf_jits_release(struct lb_perf_jits *jits);
