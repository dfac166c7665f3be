/* What the files behind cgroups.h share: the mounted hierarchies. */
#pragma once

#include <string.h>

#include "base/collections/vector.h"
#include "host/cgroup/cgroups.h"

struct lb_cgroup_mount {
	char *options; /* version 1's, which name its controllers; NULL for version 2 */
	char *top;     /* the path of the cgroup at the mount point */
	char *point;   /* the mount point's real name */
	dev_t device;  /* the same for every mount of one hierarchy */
	int fd;
};

struct lb_cgroups {
	int root_fd;
	/* perf_event's hierarchy first, then those that track every task, then the others. */
	LB_VECTOR(struct lb_cgroup_mount) mounts;
	bool in_namespace; /* our paths start below the kernel's */
	char *kernel_top;  /* then the kernel's path for perf_event's mount point, once known */
	bool perf_event_enabled;
	bool perf_event_on_v1; /* even if that hierarchy is not mounted here */
};

/* Whether the comma-separated `list` has `word`. */
bool lb_cgroup_list_has(const char *list, const char *word);
/* The mount that lb_cgroups_open_directory() uses, or NULL. */
const struct lb_cgroup_mount *lb_cgroups_mount(const struct lb_cgroups *cgroups,
					       const char *controller);
/* The id of a path in perf_event's hierarchy, or 0. */
uint64_t lb_cgroups_id_of_path(const struct lb_cgroups *cgroups, const char *path);
