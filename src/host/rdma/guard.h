/*
 * Who may read RDMA counters. All tenants share a device, so its counters would let one watch or
 * signal to another: they belong to the initial network namespace alone. The kernel does not keep
 * them there, and from 5.14 to 6.14 it can crash when a device's own counters are read through a
 * sysfs that was mounted in another namespace. So everything here decides without opening a counter
 * file, and doubt counts as "no".
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

enum lb_netns {
	LB_NETNS_UNKNOWN,
	LB_NETNS_INITIAL,
	LB_NETNS_OTHER,
};

struct lb_rdma_guard {
	enum lb_netns netns; /* the caller's */
	dev_t own_sysfs;     /* of a sysfs mounted in that namespace; 0 where that is unknown */
};

struct lb_rdma_guard lb_rdma_guard_here(void);

/* Refuses a directory of a real sysfs that this caller must keep out of. */
struct lb_error *lb_rdma_guard_directory(const struct lb_rdma_guard *guard, int directory);

/*
 * Refuses a file unless it is a plain copy or may be read. `directory` is the one that lists it.
 * `is_host_view` says that the device is known not to be another namespace's view of it.
 */
struct lb_error *lb_rdma_guard_file(const struct lb_rdma_guard *guard, int directory,
				    const struct stat *file, bool is_host_view);
