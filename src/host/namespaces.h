/* The host's own namespaces, as a recorder that runs in a container needs them. */
#pragma once

#include "base/error.h"

/* The kernel gives these fixed inodes. */
#define LB_INITIAL_CGROUP_NAMESPACE 0xeffffffb
#define LB_INITIAL_PID_NAMESPACE 0xeffffffc

/* That of the first process that we can see: a node that is itself a container is the host. */
uint64_t lb_host_cgroup_namespace(void);

/*
 * A Kubernetes pod can ask for the host's pid namespace, but not for its cgroup namespace, outside
 * which no other container's cgroup has a path. So a process that has the first joins the second.
 * It stays in its own cgroup, under its limits. Call it before starting threads.
 */
struct lb_error *lb_join_host_cgroup_namespace(void);
