/*
 * The cgroups that tasks were seen in, with the runtime's containers along each path. A cgroup's
 * path and its runtime's files vanish with it, so they are looked up early and kept for a while.
 */
#pragma once

#include "base/collections/map.h"
#include "base/notes.h"
#include "host/cgroup/cgroups.h"
#include "host/runtimes/runtimes.h"

#define LB_ROOT_CGROUP_ID 1

/* A container that a runtime's pattern identifies. */
struct lb_runtime_container {
	struct lb_runtime_match match;
	struct lb_container_names names;
	uint64_t instance;
	bool named;
};

struct lb_cgroup {
	uint64_t last_used;
	uint64_t version; /* changes when the names do */
	uint64_t next_naming;
	unsigned namings;
	bool root_is_listed; /* BPF programs know its tenant's */
	/* The outermost, then the innermost where that is another. */
	struct lb_runtime_container *containers;
	size_t container_count;
	char path[];
};

/* A cgroup is known by a key: its id where it has one. 0 is the key of none. */
struct lb_cgroup_paths {
	struct lb_map known;	 /* key -> struct lb_cgroup */
	struct lb_cgroups *host; /* borrowed; NULL where the tasks are not this host's */
	const struct lb_runtime_roots *roots;
	bool ids_work;
	uint64_t versions;
	uint64_t now;
};

/* Gives the key, or 0 without memory. `id` may be 0. */
uint64_t lb_cgroup_paths_add(struct lb_cgroup_paths *paths, uint64_t id, const char *path);
/* The same for what a PERF_RECORD_CGROUP says. */
void lb_cgroup_paths_announce(struct lb_cgroup_paths *paths, uint64_t id, const char *kernel_path);
/* The key of the cgroup that a live task is in now, or 0. */
uint64_t lb_cgroup_paths_of_task(struct lb_cgroup_paths *paths, pid_t tid);
/* Whether a key is one that a sample would have carried. */
bool lb_cgroup_key_is_id(uint64_t key);
/* Asks the host about an id that is new. NULL where nothing is known. Good until the next trim. */
struct lb_cgroup *lb_cgroup_paths_get(struct lb_cgroup_paths *paths, uint64_t key);
void lb_cgroup_paths_trim(struct lb_cgroup_paths *paths, uint64_t now);
void lb_cgroup_paths_release(struct lb_cgroup_paths *paths);
