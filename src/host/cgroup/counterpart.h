/*
 * A container's cgroup in another hierarchy. Runtimes mostly use one path in all hierarchies, but
 * may leave the container in its parent's cgroup in some, or use another path there.
 */
#pragma once

#include "host/cgroup/cgroups.h"

/*
 * Cgroups that proved to hold more than one container. A thousand may share one, and listing its
 * processes for each would take seconds. All zeroes is empty; old entries get overwritten.
 */
struct lb_shared_cgroups {
	uint64_t keys[256];
};

/*
 * Finds, through one of its processes, the cgroup that the container rooted at `root` has all to
 * itself in the hierarchy of `controller` (NULL for version 2).
 */
bool lb_cgroups_find_counterpart(const struct lb_cgroups *cgroups, const char *root,
				 const char *controller, struct lb_shared_cgroups *shared,
				 char *counterpart, size_t size);
