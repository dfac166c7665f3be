/*
 * What a container's memory consists of, and the limit that binds it.
 *
 * To read memory.stat the kernel first adds up every CPU's figures, which costs as much as all the
 * other counters together. So among many containers it is read only when the total has moved.
 */
#pragma once

#include "host/cgroup/cgroups.h"
#include "host/cgroup/counters.h"

/* All zeroes is one that was never read. */
struct lb_cgroup_memory {
	uint64_t total; /* memory.bytes when it was last read */
	uint64_t limit; /* 0 for none */
};

/* Whether memory.bytes in `values` is far from what it was at the last read. */
bool lb_cgroup_memory_has_moved(const struct lb_cgroup_memory *memory,
				const struct lb_cgroup_values *values);
/* Adds the parts of the cgroup at `path` to `values`. Version 1 gives the limit with them. */
void lb_cgroup_memory_read(struct lb_cgroup_memory *memory, const struct lb_cgroups *cgroups,
			   const char *path, struct lb_cgroup_values *values);
/* On version 2: the lowest limit of that cgroup and its ancestors. */
void lb_cgroup_memory_find_limit(struct lb_cgroup_memory *memory, const struct lb_cgroups *cgroups,
				 const char *path);
