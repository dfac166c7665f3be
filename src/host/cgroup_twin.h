/*
 * A container's cgroup in another hierarchy. Runtimes mostly use one path in all hierarchies, but
 * may leave the container in its parent's cgroup in some, or use another path there.
 */
#pragma once

#include "host/cgroups.h"

/*
 * Finds, through one of its processes, the cgroup that the container rooted at `root` has all to
 * itself in the hierarchy of `controller` (NULL for version 2). `refused` starts as 0, and
 * remembers a cgroup that proved to be shared: listing its processes again could take milliseconds.
 */
bool lb_cgroups_find_twin(const struct lb_cgroups *cgroups, const char *root,
			  const char *controller, uint64_t *refused, char *twin, size_t size);
