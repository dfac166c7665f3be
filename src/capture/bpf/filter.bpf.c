/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Keeps the bits of a process's scope. Every new process of the host gets its parent's, so an
 * orphan stays in, a pid that is used again starts afresh, and an exit needs no hook.
 */
#include "capture/bpf/scope.bpf.h"

/* A command that is in the scope from its exec on, by the recorder's number for it. */
int held_pid = 0;

static void set_membership(const struct task_struct *task, bool member)
{
	uint32_t pid = task->tgid;
	uint64_t *word = scope_word(pid / 64), bit = 1ULL << pid % 64;

	if (!word || !!(*word & bit) == member)
		return;
	if (member)
		__sync_fetch_and_or(word, bit);
	else
		__sync_fetch_and_and(word, ~bit);
}

static __always_inline int inherit(struct task_struct *task)
{
	if (task->pid == task->tgid)
		set_membership(task, in_scope(bpf_get_current_task_btf()));
	return 0;
}

SEC("tp_btf/task_newtask")
int on_birth(uint64_t *arguments)
{
	return inherit((void *)arguments[0]);
}

/* While a program is preempted, the kernel skips it for the other tasks of that CPU. */
SEC("tp_btf/task_newtask")
int on_birth_again(uint64_t *arguments)
{
	return inherit((void *)arguments[0]);
}

/* An exec renames its task before it maps anything. */
SEC("tp_btf/task_rename")
int on_exec(uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[0];

	if (held_pid && visible_pid(task) == held_pid) {
		held_pid = 0;
		set_membership(task, true);
	}
	return 0;
}

/* The parent counts too, for a child that was born after the recorder listed the members. */
SEC("iter/task")
int adopt(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task, *recorder = bpf_get_current_task_btf();
	uint64_t pid;

	if (!task || task->tgid == recorder->tgid)
		return 0;
	pid = visible_pid(task);
	if (bpf_map_lookup_elem(&members, &pid) || in_scope(task->real_parent))
		set_membership(task, true);
	return 0;
}
