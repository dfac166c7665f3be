/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What is kept for each recorded thread. It hangs from the thread's own task, so it is found with a
 * few loads, goes when the task goes, and is in no table that a tenant could fill.
 */
#pragma once

#include "abi.h"
#include "capture/bpf/scope.bpf.h"

const volatile struct lb_waits_config config = {0};
struct lb_waits_control control = {0};
struct lb_waits_status status = {0};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct lb_waits_thread);
} threads SEC(".maps");

/* An entry is no proof that it is within the scope: tasks change cgroups between their switches. */
static __always_inline struct lb_waits_thread *find_thread(struct task_struct *task)
{
	return bpf_task_storage_get(&threads, task, NULL, 0);
}

/* Never under a run queue's lock: an allocation may wake kswapd, which would take that lock. */
static struct lb_waits_thread *add_thread(struct task_struct *task)
{
	struct lb_waits_thread *thread =
		bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	/* Another CPU may have got in first. */
	thread = thread ?: find_thread(task);
	if (!thread)
		__sync_fetch_and_add(&status.untracked, 1);
	return thread;
}

static __noinline void identify(const struct task_struct *task, struct lb_waits_party *party)
{
	int tid = address_in_scope(task) ? visible_tid(task) : 0;

	*party = (struct lb_waits_party){0};
	if (!tid) {
		party->kind = BPF_CORE_READ(task, pid) ? LB_PARTY_OUTSIDE : LB_PARTY_IDLE;
		return;
	}
	party->kind = LB_PARTY_TASK;
	party->tid = tid;
	party->pid = visible_pid(task);
	party->cgroup = cgroup_id_of(task);
}
