/*
 * A container's disk counters from its cgroup's files, for where BPF does not count them. Version 1
 * charges buffered writes to nobody, so there it gives only the reads.
 */
#pragma once

#include "host/cgroup/counterpart.h"
#include "host/cgroup/counters.h"

/* All zeroes is new. */
struct lb_cgroup_io {
	char *path; /* its own cgroup in the hierarchy that counts; NULL while it has none */
	uint64_t reads;
};

/* Adds to `values` what can be had for the container at `root`. */
void lb_cgroup_io_read(struct lb_cgroup_io *io, const struct lb_cgroups *cgroups,
		       struct lb_shared_cgroups *shared, const char *root,
		       struct lb_cgroup_values *values);
void lb_cgroup_io_release(struct lb_cgroup_io *io);
