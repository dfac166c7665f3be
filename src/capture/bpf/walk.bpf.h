/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Runs the right walker for the current thread. A language adds an #include and its cases here.
 * The caller has checked the scope.
 *
 * An entry can outlast its process by moments, and so meet another program. That does no harm: a
 * walker checks the type of what it finds, and the recorder, which knows what each process was at
 * each time, takes frames only for a runtime that it has recognised there.
 */
#pragma once

#include "capture/bpf/sample_abi.h"
#include "capture/bpf/scope.bpf.h"
#include "capture/bpf/user.bpf.h"
#include "languages/perl/walker.h"
#include "languages/php/walker.h"
#include "languages/python/walker.h"
#include "languages/ruby/walker.h"
#include "languages/v8/walker.h"

#define WALK_STEPS_A_CALL 32
/* Names are sent anew every 2^34 ns, or 17 s, in case the recorder has lost or evicted them. */
#define WALK_EPOCH_SHIFT 34
#define X86_64_FUTEX 202
#define PF_FORKNOEXEC 0x40

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct task_struct___walk {
	uint64_t start_time, self_exec_id;
};

struct pt_regs___walk {
	uint64_t di, r14, r15, orig_ax;
};

#pragma clang attribute pop

/* capture/bpf/walkers.c fills it, and all programs share it. */
DEFINE_MAP(walk_entries, HASH, int32_t, struct lb_walk_entry, LB_WALK_MAX_PROCESSES);

static __always_inline bool step_of_language(struct lb_walk *walk)
{
	switch (walk->entry.language) {
	case LB_LANGUAGE_PYTHON:
		return python_step(walk);
	case LB_LANGUAGE_JAVASCRIPT:
		return v8_step(walk);
	case LB_LANGUAGE_PHP:
		return php_step(walk);
	case LB_LANGUAGE_PERL:
		return perl_step(walk);
	case LB_LANGUAGE_RUBY:
		return ruby_step(walk);
	default:
		return false;
	}
}

static __always_inline bool lock_of_language(const struct lb_walk_entry *entry,
					     struct lb_walk_lock *lock)
{
	switch (entry->language) {
	case LB_LANGUAGE_PYTHON:
		return python_lock(entry, lock);
	default:
		return false;
	}
}

/* A child that has just been forked is not in the table yet, but is a copy of its parent. */
static __always_inline const struct lb_walk_entry *walk_entry_of(const struct task_struct *task)
{
	const struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	int32_t pid = visible_tid(leader);
	const struct lb_walk_entry *entry = bpf_map_lookup_elem(&walk_entries, &pid);

	if (entry || !(BPF_CORE_READ(leader, flags) & PF_FORKNOEXEC))
		return entry;
	pid = visible_pid(BPF_CORE_READ(leader, real_parent));
	return bpf_map_lookup_elem(&walk_entries, &pid);
}

/* No walker is proven on any architecture but x86-64, so this gives 0 elsewhere. */
static __always_inline uint64_t futex_of(struct task_struct *task)
{
	const struct pt_regs___walk *registers = (void *)bpf_task_pt_regs(task);

	return is_x86() && registers->orig_ax == X86_64_FUTEX ? registers->di : 0;
}

/* Two short loops take the verifier much less time than one long one. */
__noinline int walk_some_steps(struct lb_walk *walk)
{
	if (!walk)
		return false;
#pragma clang loop unroll(disable)
	for (int i = 0; i < WALK_STEPS_A_CALL; i++)
		if (!step_of_language(walk))
			return false;
	return true;
}

/* Global, so that the verifier sees it once however many paths lead here. */
__noinline int walk_current_thread(struct lb_walk *walk, uint64_t room)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct task_struct___walk *leader = (void *)BPF_CORE_READ(task, group_leader);
	const struct lb_walk_entry *entry = walk_entry_of(task);

	if (!walk || !entry)
		return 0;
	walk->entry = *entry;
	walk->thread = (struct lb_walk_thread){thread_pointer(task), futex_of(task)};
	walk->stack_pointer = user_stack_pointer(task);
	walk->stack_size = live_stack_size(task, walk->stack_pointer, WALK_MAX_STACK);
	if (is_x86()) {
		const struct pt_regs___walk *registers = (void *)bpf_task_pt_regs(task);

		walk->r14 = registers->r14;
		walk->r15 = registers->r15;
	}
	walk->salt = walk_mix(walk_mix(BPF_CORE_READ(leader, start_time),
				       BPF_CORE_READ(leader, self_exec_id) << 32 | task->tgid),
			      bpf_ktime_get_ns() >> WALK_EPOCH_SHIFT);
	walk->memory = NULL;
	walk_start(walk);
#pragma clang loop unroll(disable)
	for (int i = 0; i < WALK_MAX_STEPS / WALK_STEPS_A_CALL; i++)
		if (!walk_some_steps(walk))
			break;
	if (walk->size > room) {
		walk->size = room / 8 * 8;
		walk->header.is_whole = false;
	}
	return walk->size > sizeof(walk->header) || walk->header.activity ? walk->size : 0;
}

/* `out` has LB_MAX_LANGUAGE_BYTES, aligned to 8. Gives how many to send: `room` at most. */
static __always_inline uint32_t walk_language(uint8_t *out, uint64_t room)
{
	_Static_assert(sizeof(struct lb_walk) <= LB_MAX_LANGUAGE_BYTES, "a walk must fit");
	return walk_current_thread((struct lb_walk *)out, room);
}
