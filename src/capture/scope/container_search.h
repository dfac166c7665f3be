/*
 * Finds the containers that have a name, as they appear.
 *
 * A new cgroup is not yet known for what it is: its runtime's files or its namespace come a moment
 * later. So one that might be wanted stays a candidate, and is looked at ever more rarely.
 */
#pragma once

#include "base/collections/map.h"
#include "host/cgroup/watch.h"
#include "host/runtimes/runtimes.h"

/* Good for one look. */
struct lb_container_query {
	const char *name; /* or a glob, or the start of an id */
	const struct lb_cgroups *cgroups;
	const struct lb_runtime_roots *roots;
	/* Gets a wanted container's root cgroup, maybe more than once. After an error it will. */
	struct lb_error *(*found)(void *context, int directory_fd, const char *path);
	void *context;
};

/* All zeroes is a search with no candidates. */
struct lb_container_search {
	struct lb_map candidates; /* by the hash of the path */
	uint64_t next_look;
};

struct lb_error *lb_container_search_look(struct lb_container_search *search,
					  struct lb_cgroup_watch *watch,
					  const struct lb_container_query *query);
void lb_container_search_release(struct lb_container_search *search);
