/* Threads as rows of the catalog: their names, with the cgroup and container that they are in. */
#pragma once

#include "resolve/tasks/tasks.h"

typedef LB_VECTOR(lb_id) lb_task_rows;

/* `cgroup_id` is 0 where there is none. Gives 0 where `thread` is NULL. */
lb_id lb_task_row(struct lb_tasks *tasks, struct lb_catalog *catalog, struct lb_thread *thread,
		  uint64_t cgroup_id, uint64_t time);
/*
 * Whose share a live thread draws on, even ahead of the queue; it may ask /proc. Outside the known
 * containers each cgroup counts as a tenant, or a new container would have to pay for the host.
 */
lb_tenant_id lb_tenant_of_live_thread(struct lb_tasks *tasks, pid_t pid, pid_t tid);
/* Appends those of the live threads. False without memory. */
bool lb_list_task_rows(struct lb_tasks *tasks, struct lb_catalog *catalog, bool one_per_process,
		       uint64_t now, lb_task_rows *rows);
