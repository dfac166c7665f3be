/* Finds the perf maps that a recording's JITs left in /tmp, or that the user put under --symfs. */
#pragma once

#include "import/perf_data/origin.h"

/* See lb_perf_map_finder. */
int lb_perf_open_jit_map(const struct lb_perf_origin *origin, pid_t pid, uint64_t mapped_at,
			 bool *is_final);
