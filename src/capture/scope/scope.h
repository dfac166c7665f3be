/*
 * Which tasks are recorded, as the things that perf events can be attached to.
 *
 * A container's cgroup is another after each restart, so the targets are found again and again.
 * Their users (rings, BPF filters) are not called back: each compares `version` with the one that
 * it has applied, so one that fails simply tries again the next time.
 */
#pragma once

#include "capture/scope/container_search.h"
#include "host/proc.h"

enum lb_scope_kind {
	LB_SCOPE_PROCESS, /* and its descendants */
	LB_SCOPE_CGROUP,
	LB_SCOPE_CONTAINER,
	LB_SCOPE_ALL,
};

/* A thread, a cgroup subtree, or everything: then both tid and cgroup_fd are -1. */
struct lb_target {
	pid_t tid;
	int cgroup_fd;
	uint64_t cgroup_id; /* its directory's inode, in the hierarchy that has perf_event */
	char *cgroup_path;
};

typedef LB_VECTOR(struct lb_target) lb_target_list;

struct lb_scope {
	enum lb_scope_kind kind;
	pid_t pid;
	bool held;	  /* the process is ours, and waits to exec the command */
	const char *name; /* a cgroup's directory, or a container's name */

	/* Filled in by lb_scope_refresh(); start them at zero. */
	lb_target_list targets;
	uint64_t version;	/* changes when the targets do */
	uint64_t newest_target; /* the last version that added a cgroup */
	char *cgroup_path;
	uint64_t refreshed;
	struct lb_cgroup_watch *watch; /* where the targets are cgroups */
	struct lb_container_search search;
};

/*
 * Finds the targets as they are now. Only the first call fails over a cgroup or a process that is
 * not there; a container may always come later.
 */
struct lb_error *lb_scope_refresh(struct lb_scope *scope, const struct lb_cgroups *cgroups,
				  const struct lb_runtime_roots *roots);
/* Cgroups are caught in time if a refresh follows when this descriptor, or -1, is readable... */
int lb_scope_news_fd(const struct lb_scope *scope);
/* ...and at this time, which may be LB_FOREVER. */
uint64_t lb_scope_next_refresh(const struct lb_scope *scope);
bool lb_scope_has_cgroup(const struct lb_scope *scope, uint64_t cgroup_id);
/* For a process's scope: makes these its targets, in place of a refresh. */
struct lb_error *lb_scope_set_threads(struct lb_scope *scope, const lb_pid_list *tids);
/* For a process's scope: how many of its threads are no targets. */
size_t lb_scope_count_new_threads(struct lb_scope *scope);
/* Appends the processes that are in it now. */
struct lb_error *lb_scope_list_processes(const struct lb_scope *scope, lb_pid_list *pids);
/* "cgroup /payments". The caller frees it; NULL without memory. */
char *lb_scope_describe(const struct lb_scope *scope);
void lb_scope_release(struct lb_scope *scope);
