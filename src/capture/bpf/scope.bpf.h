/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Which tasks are recorded, and what the recorder calls them. Every program includes this, and asks
 * it before it reads or keeps anything else of a task.
 *
 * The filter keeps no state for a task, since tasks change cgroups unseen: it walks up from the
 * task's cgroup, or through its ancestors, until it meets a member. Ids are those of the recorder's
 * PID namespace, which may be a container's.
 */
#pragma once

#include "capture/bpf/abi.h"
#include "capture/bpf/kernel.bpf.h"

#define MAX_CGROUP_DEPTH 32
#define MAX_GENERATIONS 64

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct lb_bpf_scope scope = {0};

DEFINE_MAP(members, HASH, uint64_t, uint8_t, 1);

static struct {
	uint64_t address;
	uint64_t level;
} pid_namespace;

static struct upid *upid_at(struct pid *pid, uint64_t level)
{
	return (void *)pid->numbers + level * bpf_core_type_size(struct upid);
}

/* The recorder runs this itself, once. */
SEC("raw_tp")
int learn_pid_namespace(void *context)
{
	struct task_struct *recorder = (void *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(recorder, thread_pid);
	struct upid *innermost;

	pid_namespace.level = BPF_CORE_READ(pid, level);
	innermost = upid_at(pid, pid_namespace.level);
	pid_namespace.address = (uint64_t)BPF_CORE_READ(innermost, ns);
	return 0;
}

/* The tid in the recorder's PID namespace; 0 where the task is not visible there. */
static int visible_tid(const struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *seen = upid_at(pid, pid_namespace.level);

	if (BPF_CORE_READ(pid, level) < pid_namespace.level ||
	    (uint64_t)BPF_CORE_READ(seen, ns) != pid_namespace.address)
		return 0;
	return BPF_CORE_READ(seen, nr);
}

static int visible_pid(const struct task_struct *task)
{
	return visible_tid(BPF_CORE_READ(task, group_leader));
}

static struct cgroup *cgroup_of(const struct task_struct *task)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	struct cgroup_subsys_state *state;

	if (!scope.cgroup_v1)
		return BPF_CORE_READ(set, dfl_cgrp);
	bpf_probe_read_kernel(&state, sizeof(state),
			      (void **)set->subsys + bpf_core_enum_value(enum cgroup_subsys_id,
									 perf_event_cgrp_id));
	return BPF_CORE_READ(state, cgroup);
}

static inline uint64_t cgroup_id_of(const struct task_struct *task)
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

static bool descends_from_member(const struct task_struct *task)
{
	for (int generation = 0; generation < MAX_GENERATIONS; generation++) {
		uint64_t pid = visible_pid(task);

		if (!pid)
			return false;
		if (bpf_map_lookup_elem(&members, &pid))
			return true;
		task = BPF_CORE_READ(task, real_parent);
	}
	return false;
}

static inline bool in_scope(const struct task_struct *task)
{
	if (scope.kind == LB_BPF_PROCESSES)
		return descends_from_member(task);
	return scope.kind == LB_BPF_EVERYTHING || in_recorded_cgroup(task);
}
