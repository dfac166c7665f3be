/*
 * Fills the map behind every program's tenant_of() (tenant.bpf.h). A cgroup's id is never reused,
 * so nothing is ever deleted: the kernel forgets the roots that no task has asked about for
 * longest.
 */
#pragma once

#include "resolve/tasks/tasks.h"

/* Adds the containers that the resolver has met since the last call. */
struct lb_error *lb_tenant_roots_follow(int map, struct lb_tasks *tasks);
