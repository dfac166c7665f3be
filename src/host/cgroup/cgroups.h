/*
 * The host's cgroups, whether it has version 1, version 2, both or neither. Nothing here writes to
 * a cgroup file system.
 *
 * A path is a cgroup's name as /proc/PID/cgroup gives it to us ("/system.slice/db.service").
 * A directory is where that cgroup is mounted. An id is what PERF_SAMPLE_CGROUP carries: the inode
 * of the directory in the hierarchy that has the perf_event controller.
 */
#pragma once

#include "host/cgroup/mounts.h"

enum lb_cgroup_ids {
	LB_CGROUP_IDS_WORK,
	LB_CGROUP_IDS_DISABLED,	 /* the kernel runs without the perf_event controller */
	LB_CGROUP_IDS_UNMOUNTED, /* the hierarchy that has it is not mounted here */
	LB_CGROUP_IDS_DORMANT,	 /* all are 1 until a controller is first enabled at the root */
};

/* Whether samples carry true ids now. Dormant ids can start to work at any time. */
enum lb_cgroup_ids lb_cgroups_id_state(const struct lb_cgroups *cgroups);

static inline bool lb_cgroups_ids_work(const struct lb_cgroups *cgroups)
{
	return lb_cgroups_id_state(cgroups) == LB_CGROUP_IDS_WORK;
}

/* Unless they work, says why not and how to mend it. */
struct lb_error *lb_cgroups_check_ids(const struct lb_cgroups *cgroups);

/* The id of a path in perf_event's hierarchy, or 0. */
uint64_t lb_cgroups_id_of_path(const struct lb_cgroups *cgroups, const char *path);
/* False once the cgroup is removed, and without CAP_DAC_READ_SEARCH. */
bool lb_cgroups_path_of_id(const struct lb_cgroups *cgroups, uint64_t id, char *path, size_t size);

/*
 * Our path for a cgroup that PERF_RECORD_CGROUP announces, whose path ignores our namespace. False
 * if the mount does not show it.
 */
bool lb_cgroups_path_of_record(struct lb_cgroups *cgroups, uint64_t id, const char *kernel_path,
			       char *path, size_t size);

/*
 * The path that says most about a task: the one in perf_event's hierarchy or, where that is just
 * "/", another's, since a runtime on a hybrid host may use version 1 alone. `id`, which may be
 * NULL, gets the id that samples carry for that path while ids work; 0 if it has none.
 */
bool lb_cgroups_path_of_task(const struct lb_cgroups *cgroups, pid_t tid, char *path, size_t size,
			     uint64_t *id);

/* A task's path in the hierarchy that lb_cgroups_open_directory() uses for `controller`. */
bool lb_cgroups_controller_path(const struct lb_cgroups *cgroups, pid_t tid, const char *controller,
				char *path, size_t size);

/*
 * The cgroup at the root of a task's cgroup namespace. Without CAP_SYS_ADMIN the task's current
 * cgroup stands in for it. False if the task is gone, is in another namespace, or is outside the
 * subtree of its own.
 */
bool lb_cgroups_namespace_root(const struct lb_cgroups *cgroups, pid_t tid,
			       uint64_t namespace_inode, char *path, size_t size);

/*
 * Opens `path` in the controller's version 1 hierarchy if it has one, and else, or for NULL, in
 * version 2. -1 and errno on failure.
 */
int lb_cgroups_open_directory(const struct lb_cgroups *cgroups, const char *controller,
			      const char *path);

/* Opens `path` in the first hierarchy that has it, in lb_cgroups_path_of_task()'s order. */
int lb_cgroups_open_anywhere(const struct lb_cgroups *cgroups, const char *path);

/* Whether a mount would show `path`, if there is such a cgroup. */
bool lb_cgroups_can_reach(const struct lb_cgroups *cgroups, const char *path);

/* The path of a directory of any cgroup file system, as a user typed it. */
struct lb_error *lb_cgroups_path_of_directory(const struct lb_cgroups *cgroups,
					      const char *directory, char *path, size_t size);

/* Whether `path` is `ancestor` or lies under it. */
bool lb_cgroup_contains(const char *ancestor, const char *path);

/* Both visitors return false to end the walk. Cgroups that vanish meanwhile are passed over. */
typedef bool lb_cgroup_visitor(int directory_fd, const char *path, void *context);
typedef bool lb_process_visitor(pid_t pid, const char *cgroup_path, void *context);

/* Visits the cgroup open as `directory_fd`, whose path is `path`, then all below, parents first. */
struct lb_error *lb_cgroup_walk(int directory_fd, const char *path, lb_cgroup_visitor *visit,
				void *context);
/* Visits the processes of that subtree. One that moves meanwhile may be seen twice, or never. */
struct lb_error *lb_cgroup_walk_processes(int directory_fd, const char *path,
					  lb_process_visitor *visit, void *context);
