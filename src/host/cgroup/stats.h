/*
 * One container's cgroup counters, under one set of names whatever the cgroup version.
 *
 * On a hybrid host they are spread over several hierarchies, and in some of those the container
 * may have no cgroup of its own. A counter is then absent: it is never read from a cgroup that
 * holds other tasks too. Its files stay open between reads while descriptors are plentiful.
 */
#pragma once

#include "host/cgroup/counterpart.h"
#include "host/cgroup/counters.h"

struct lb_cgroup_stats;

/* For the container whose root cgroup is `path`. Borrows the others. NULL without memory. */
struct lb_cgroup_stats *lb_cgroup_stats_new(const struct lb_cgroups *cgroups,
					    struct lb_shared_cgroups *shared, const char *path);
/* False once the cgroup has been removed, even if another has been made in its place. */
bool lb_cgroup_stats_read(struct lb_cgroup_stats *stats, struct lb_cgroup_values *values);
/*
 * The same, but while nothing changes it gives only the file that has the CPU use, most times. A
 * container cannot start to stall, or be killed, without running first.
 */
bool lb_cgroup_stats_skim(struct lb_cgroup_stats *stats, struct lb_cgroup_values *values);
/* For one of many that were found at once, after its first read: spreads their costlier reads out.
 */
void lb_cgroup_stats_stagger(struct lb_cgroup_stats *stats);
void lb_cgroup_stats_free(struct lb_cgroup_stats *stats);
LB_DEFINE_OWNER(lb_cgroup_stats)
