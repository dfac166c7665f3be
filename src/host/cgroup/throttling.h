/*
 * How much CPU limits have held a container back, wherever they are set. Its own cpu.stat tells
 * only of the limit on its root. Others lie above that, on its pod or slice, or below it, on an
 * only child that holds all its tasks, as crun makes one.
 *
 * Several can hold it at once, so their numbers are never added: each reading takes the largest
 * rise. Since Linux 6.6 cpu.stat.local has the true time, and that is taken instead.
 */
#pragma once

#include "base/collections/vector.h"
#include "host/cgroup/cgroups.h"
#include "host/cgroup/counters.h"

/* All zeroes is new. */
struct lb_cgroup_throttling {
	LB_VECTOR(struct lb_cpu_level) levels; /* but for the root's own cpu.stat */
	struct lb_cgroup_values root;	       /* as last read */
	struct lb_cgroup_values totals;
};

/*
 * Finds the limits around `root`, the container's cgroup in the cpu controller's hierarchy. What a
 * new one has counted so far is included only `with_past`.
 */
void lb_cgroup_throttling_search(struct lb_cgroup_throttling *throttling,
				 const struct lb_cgroups *cgroups, const char *root,
				 bool with_past);
/* Whether the root's new values show a wait for a CPU that only a search could explain. */
bool lb_cgroup_throttling_suspects(const struct lb_cgroup_throttling *throttling,
				   const struct lb_cgroup_values *root);
/* Brings the totals up to date, given the root's new values. */
void lb_cgroup_throttling_update(struct lb_cgroup_throttling *throttling,
				 const struct lb_cgroups *cgroups,
				 const struct lb_cgroup_values *root);
/* Puts the totals in place of the root's own. */
void lb_cgroup_throttling_apply(const struct lb_cgroup_throttling *throttling,
				struct lb_cgroup_values *values);
/* They are opened again when they are needed. */
void lb_cgroup_throttling_close_files(struct lb_cgroup_throttling *throttling);
void lb_cgroup_throttling_release(struct lb_cgroup_throttling *throttling);
