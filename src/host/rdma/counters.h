/* RDMA counters, read from sysfs or from a copy of it. Nothing is ever opened for writing. */
#pragma once

#include <limits.h>

#include "base/collections/vector.h"
#include "host/rdma/guard.h"
#include "model/event.h"

#define LB_RDMA_MAX_DEVICES 1024
#define LB_RDMA_MAX_COUNTERS 8192 /* of one device */

/* Holds no resource, so a thread can take a copy. */
struct lb_rdma_tree {
	char path[PATH_MAX]; /* SYSFS/class/infiniband */
	struct lb_rdma_guard guard;
};

struct lb_rdma_name {
	char text[NAME_MAX + 1];
};

struct lb_rdma_counter {
	uint64_t port;	   /* LB_ABSENT for the device's own */
	const char *group; /* its directory; a constant */
	struct lb_rdma_name name;
	uint64_t time; /* when it was read */
	uint64_t value;
	bool has_value;
};

typedef LB_VECTOR(struct lb_rdma_name) lb_rdma_names;
typedef LB_VECTOR(struct lb_rdma_counter) lb_rdma_counters;

/* `sysfs` stands in for /sys unless it is NULL. */
struct lb_error *lb_rdma_tree_init(struct lb_rdma_tree *tree, const char *sysfs);
/* Says why, if the whole tree is withheld. Reading checks each file again, whatever this says. */
struct lb_error *lb_rdma_check(const struct lb_rdma_tree *tree);

/* Replaces `devices`, in natural order. This asks no device anything, so it is always quick. */
struct lb_error *lb_rdma_list(const struct lb_rdma_tree *tree, lb_rdma_names *devices);
/*
 * Replaces `counters`, in the order of lb_rdma_counter_compare(). Leaves none after an error or if
 * the device has gone. It takes as long as the device's firmware does, which can be minutes.
 */
struct lb_error *lb_rdma_read(const struct lb_rdma_tree *tree, const char *device,
			      lb_rdma_counters *counters);

/* By port, with the device's own first, then group and name. Fits qsort() and bsearch(). */
int lb_rdma_counter_compare(const void *first, const void *second);
