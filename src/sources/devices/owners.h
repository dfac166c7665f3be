/*
 * The owners of requests and sockets, as rows of the catalog.
 *
 * Pages are written half a minute after they were dirtied. By then the process may have ended, and
 * its cgroup with it. So the program keeps the process's name, and this remembers whose the cgroup
 * was.
 */
#pragma once

#include "resolve/resolver.h"
#include "sources/devices/abi.h"

struct lb_known_owners {
	struct lb_map rows; /* cgroup and namespace -> a task in `catalog` */
	struct lb_catalog catalog;
};

/* All zeroes is empty. */
struct lb_io_owners {
	struct lb_known_owners recent, older;
	uint64_t recent_since;
};

/* 0 where nothing tells whose it was. Call it in the resolver's queue. */
lb_id lb_io_owner_row(struct lb_io_owners *owners, struct lb_resolver *resolver,
		      const struct lb_io_owner *owner, uint64_t now);
void lb_io_owners_release(struct lb_io_owners *owners);
