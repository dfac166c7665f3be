/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The table of recorded threads. */
#pragma once

#include "abi.h"
#include "capture/bpf/scope.bpf.h"

const volatile struct lb_waits_config config = {0};
struct lb_waits_control control = {0};
struct lb_waits_status status = {0};

/*
 * By the address of the task, which unlike its tid survives an exec. Task storage would allocate
 * under the run queue's lock; this table is allocated beforehand.
 */
DEFINE_MAP(threads, HASH, uint64_t, struct lb_waits_thread, 1);

static struct lb_waits_thread *find_thread(const struct task_struct *task)
{
	return bpf_map_lookup_elem(&threads, &task);
}

static struct lb_waits_thread *add_thread(const struct task_struct *task)
{
	struct lb_waits_thread blank = {0}, *thread;

	bpf_map_update_elem(&threads, &task, &blank, BPF_NOEXIST);
	thread = find_thread(task);
	if (!thread)
		__sync_fetch_and_add(&status.untracked, 1);
	return thread;
}

static void forget_thread(const struct task_struct *task)
{
	bpf_map_delete_elem(&threads, &task);
}

/* The task's entry, made or removed if it has crossed the edge of the scope. */
static struct lb_waits_thread *update_membership(const struct task_struct *task)
{
	struct lb_waits_thread *thread = find_thread(task);

	if (in_scope(task))
		return thread ?: add_thread(task);
	if (thread)
		forget_thread(task);
	return NULL;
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
