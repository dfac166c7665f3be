/*
 * The mounted cgroup hierarchies. They are found in the mount table, since a hybrid host has a
 * dozen, and a recorder in a container sees them anywhere, perhaps from below their roots. Each is
 * held open, and all paths are looked up from there.
 */
#pragma once

#include <sys/types.h>

#include "base/collections/vector.h"
#include "base/error.h"

struct lb_cgroup_mount {
	char *options; /* version 1's, which name its controllers; NULL for version 2 */
	char *top;     /* the path of the cgroup at the mount point */
	char *point;   /* the mount point's real name */
	dev_t device;  /* the same for every mount of one hierarchy */
	int fd;
};

/* The fields are for this folder alone. */
struct lb_cgroups {
	int root_fd;
	/* perf_event's hierarchy first, then those that track every task, then the others. */
	LB_VECTOR(struct lb_cgroup_mount) mounts;
	bool in_namespace; /* our paths start below the kernel's */
	char *kernel_top;  /* then the kernel's path for perf_event's mount point, once known */
	bool perf_event_enabled;
	bool perf_event_on_v1; /* even if that hierarchy is not mounted here */
};

/* Finds the mounts. `root` is "/", or a tree that stands in for it. */
struct lb_error *lb_cgroups_open(const char *root, struct lb_cgroups **cgroups);
void lb_cgroups_free(struct lb_cgroups *cgroups);
LB_DEFINE_OWNER(lb_cgroups)

enum lb_cgroup_layout {
	LB_CGROUPS_NONE,
	LB_CGROUPS_V1,
	LB_CGROUPS_V2,
	LB_CGROUPS_HYBRID,
};

enum lb_cgroup_layout lb_cgroups_layout(const struct lb_cgroups *cgroups);

/* Whether `controller` ("memory", "name=systemd") is mounted as a version 1 hierarchy. */
bool lb_cgroups_on_v1(const struct lb_cgroups *cgroups, const char *controller);

/* Whether the comma-separated `list` has `word`. */
bool lb_cgroup_list_has(const char *list, const char *word);
/* The mount that lb_cgroups_open_directory() uses, or NULL. */
const struct lb_cgroup_mount *lb_cgroups_mount(const struct lb_cgroups *cgroups,
					       const char *controller);
