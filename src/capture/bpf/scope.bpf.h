/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Which tasks are recorded, and what the recorder calls them. Every program includes this, and asks
 * it before it reads or keeps anything else of a task.
 *
 * All programs share the filter's maps (filter.h). A process's scope is a bit for each pid, which
 * filter.bpf.c keeps. Tasks change cgroups unseen, so there the question is put of the task's
 * cgroup: the first answer takes a walk up the tree, and is kept until the scope changes. Ids are
 * those of the recorder's PID namespace, which may be a container's.
 */
#pragma once

#include "capture/bpf/abi.h"
#include "capture/bpf/kernel.bpf.h"

#define MAX_CGROUP_DEPTH 32
#define VERSION_BITS 20

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct lb_bpf_scope scope = {0};

DEFINE_MAP(members, HASH, uint64_t, uint8_t, 1);
DEFINE_MAP(scope_words, ARRAY, uint32_t, uint64_t, 1);

/* Not a struct: clang would split it, and describe the halves in BTF that old kernels refuse. */
static uint64_t pid_namespace, pid_namespace_level;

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

	pid_namespace_level = BPF_CORE_READ(pid, level);
	innermost = upid_at(pid, pid_namespace_level);
	pid_namespace = (uint64_t)BPF_CORE_READ(innermost, ns);
	return 0;
}

/* The tid in the recorder's PID namespace; 0 where the task is not visible there. */
static int visible_tid(const struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *seen = upid_at(pid, pid_namespace_level);

	if (BPF_CORE_READ(pid, level) < pid_namespace_level ||
	    (uint64_t)BPF_CORE_READ(seen, ns) != pid_namespace)
		return 0;
	return BPF_CORE_READ(seen, nr);
}

static int visible_pid(const struct task_struct *task)
{
	return visible_tid(BPF_CORE_READ(task, group_leader));
}

static __always_inline struct cgroup *cgroup_of_set(const struct css_set *set)
{
	struct cgroup_subsys_state *state;

	if (!scope.cgroup_v1)
		return BPF_CORE_READ(set, dfl_cgrp);
	bpf_probe_read_kernel(&state, sizeof(state),
			      (void **)set->subsys + bpf_core_enum_value(enum cgroup_subsys_id,
									 perf_event_cgrp_id));
	return BPF_CORE_READ(state, cgroup);
}

static struct cgroup *cgroup_of(const struct task_struct *task)
{
	return cgroup_of_set(BPF_CORE_READ(task, cgroups));
}

static inline uint64_t cgroup_id_of(const struct task_struct *task)
{
	struct cgroup *cgroup = cgroup_of(task);

	return BPF_CORE_READ(cgroup, kn, id);
}

static inline uint64_t *scope_word(uint32_t index)
{
	return bpf_map_lookup_elem(&scope_words, &index);
}

/* The cgroup itself if it is no deeper than `level`, or if the kernel cannot tell. */
static __always_inline struct cgroup *ancestor_at(struct cgroup *cgroup, int level)
{
	if (bpf_core_field_exists(cgroup->ancestors) && BPF_CORE_READ(cgroup, level) > level)
		bpf_probe_read_kernel(&cgroup, sizeof(cgroup), (void **)cgroup->ancestors + level);
	return cgroup;
}

/* Of a longer path it tries both ends, so that no tenant leaves the scope by nesting deeply. */
static __noinline bool is_within_member(struct cgroup *cgroup)
{
	for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
		if (depth == MAX_CGROUP_DEPTH / 2)
			cgroup = ancestor_at(cgroup, MAX_CGROUP_DEPTH / 2 - 1);

		uint64_t id = BPF_CORE_READ(cgroup, kn, id);

		if (bpf_map_lookup_elem(&members, &id))
			return true;
		/* `self` is a cgroup's first member, so this is the parent cgroup. */
		cgroup = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
	}
	return false;
}

/* An id is never used again, and a cgroup never gets another parent. */
static __always_inline bool cgroup_in_scope(struct cgroup *cgroup, uint64_t id)
{
	uint64_t *version = scope_word(LB_BPF_VERDICTS), question;
	uint64_t *slot = scope_word(id % LB_BPF_VERDICTS), verdict;

	if (!version || !slot)
		return false;
	question = (id << VERSION_BITS | *version % (1 << VERSION_BITS)) << 1;
	verdict = *(volatile uint64_t *)slot;
	if ((verdict & ~1ULL) != question)
		*slot = verdict = question | is_within_member(cgroup);
	return verdict & 1;
}

static __always_inline bool process_in_scope(uint32_t kernel_pid)
{
	uint64_t *word = scope_word(kernel_pid / 64);

	return word && (*word >> kernel_pid % 64 & 1);
}

/* For a pointer whose type the verifier knows: a hook's argument, bpf_get_current_task_btf(). */
static __always_inline struct cgroup *cgroup_of_typed(const struct task_struct *task)
{
	if (!scope.cgroup_v1)
		return task->cgroups->dfl_cgrp;
	return task->cgroups->subsys[bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id)]
		->cgroup;
}

/* Likewise. It takes a few loads, and calls no helper. */
static __always_inline bool in_scope(const struct task_struct *task)
{
	struct cgroup *cgroup;

	if (scope.kind == LB_BPF_PROCESSES)
		return process_in_scope(task->tgid);
	if (scope.kind == LB_BPF_EVERYTHING)
		return true;
	cgroup = cgroup_of_typed(task);
	return cgroup_in_scope(cgroup, cgroup->kn->id);
}

/* The same, more slowly, for a task's bare address. */
static inline bool address_in_scope(const struct task_struct *task)
{
	struct cgroup *cgroup;

	if (scope.kind == LB_BPF_PROCESSES)
		return process_in_scope(BPF_CORE_READ(task, tgid));
	if (scope.kind == LB_BPF_EVERYTHING)
		return true;
	cgroup = cgroup_of(task);
	return cgroup_in_scope(cgroup, BPF_CORE_READ(cgroup, kn, id));
}
