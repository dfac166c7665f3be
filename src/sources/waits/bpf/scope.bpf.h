/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which threads are recorded, and what the recorder calls them. Others leave no trace. */
#pragma once

#include "abi.h"
#include "kernel.bpf.h"

#define MAX_CGROUP_DEPTH 32

const volatile struct lb_waits_config config = {0};
struct lb_waits_control control SEC(".data.control") = {0};
struct lb_waits_status status SEC(".data.status") = {0};

DEFINE_MAP(members, HASH, uint64_t, uint8_t, LB_WAITS_MAX_CGROUPS);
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

static struct cgroup *cgroup_of(const struct task_struct *task)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	struct cgroup_subsys_state *state;

	if (!config.cgroup_v1)
		return BPF_CORE_READ(set, dfl_cgrp);
	bpf_probe_read_kernel(&state, sizeof(state),
			      (void **)set->subsys + bpf_core_enum_value(enum cgroup_subsys_id,
									 perf_event_cgrp_id));
	return BPF_CORE_READ(state, cgroup);
}

static uint64_t cgroup_id_of(const struct task_struct *task)
{
	struct cgroup *cgroup = cgroup_of(task);

	return BPF_CORE_READ(cgroup, kn, id);
}

static __noinline bool in_recorded_cgroup(const struct task_struct *task)
{
	struct cgroup *cgroup = cgroup_of(task);

	for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
		uint64_t id = BPF_CORE_READ(cgroup, kn, id);

		if (bpf_map_lookup_elem(&members, &id))
			return true;
		/* `self` is a cgroup's first member, so this is the parent cgroup. */
		cgroup = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
	}
	return false;
}

/* An entry is no proof, nor its absence: tasks change cgroups between their switches. */
static bool in_scope(const struct task_struct *task)
{
	if (config.scope == LB_WAITS_PROCESSES)
		return find_thread(task);
	return config.scope == LB_WAITS_EVERYTHING || in_recorded_cgroup(task);
}

/* The task's entry, made or removed if it has crossed the edge of the scope. */
static struct lb_waits_thread *update_membership(const struct task_struct *task)
{
	struct lb_waits_thread *thread = find_thread(task);

	if (config.scope == LB_WAITS_PROCESSES)
		return thread;
	if (in_scope(task))
		return thread ?: add_thread(task);
	if (thread)
		forget_thread(task);
	return NULL;
}

static struct upid *upid_at(struct pid *pid, uint64_t level)
{
	return (void *)pid->numbers + level * bpf_core_type_size(struct upid);
}

/* Must run in the recorder. */
static void learn_pid_namespace(void)
{
	struct task_struct *recorder = (void *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(recorder, thread_pid);
	struct upid *innermost;

	status.pid_level = BPF_CORE_READ(pid, level);
	innermost = upid_at(pid, status.pid_level);
	status.pid_namespace = (uint64_t)BPF_CORE_READ(innermost, ns);
}

/* The tid in the recorder's PID namespace; 0 where the task is not visible there. */
static int visible_tid(const struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *seen = upid_at(pid, status.pid_level);

	if (BPF_CORE_READ(pid, level) < status.pid_level ||
	    (uint64_t)BPF_CORE_READ(seen, ns) != status.pid_namespace)
		return 0;
	return BPF_CORE_READ(seen, nr);
}

static int visible_pid(const struct task_struct *task)
{
	return visible_tid(BPF_CORE_READ(task, group_leader));
}

static __noinline void identify(const struct task_struct *task, struct lb_waits_party *party)
{
	int tid = in_scope(task) ? visible_tid(task) : 0;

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
