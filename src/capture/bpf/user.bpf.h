/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The current thread's state in user mode, and how far its stack reaches.
 *
 * The kernel does not know where a thread's stack ends. But any address above the stack pointer
 * that cannot be inside the stack is a bound, and the nearest of a few is a close one: the main
 * thread's arguments, the thread's control block, which C libraries put just above its stack, and
 * the end that a goroutine declares.
 */
#pragma once

#include "capture/bpf/kernel.bpf.h"

/* A first frame may have no rule that says so, and is then read as any other. */
#define ROOT_SLACK 64
/* Go's assembly and its debuggers rely on these two offsets. */
#define GO_G_M 48
#define GO_G_SAVED_SP 56
#define GO_THREAD_STACK (8ULL << 20)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs___x86 {
	uint64_t sp, r14;
};

struct pt_regs___arm64 {
	uint64_t regs[31];
};

struct thread_struct___user {
	uint64_t fsbase;
	struct {
		uint64_t tp_value;
	} uw;
};

struct mm_struct___user {
	uint64_t start_stack;
};

struct task_struct___user {
	struct thread_struct___user thread;
	struct mm_struct___user *mm;
};

#pragma clang attribute pop

static __always_inline bool is_x86(void)
{
	return bpf_core_field_exists(((struct pt_regs___x86 *)0)->r14);
}

static __always_inline bool has_user_state(struct task_struct *task)
{
	return task->mm && !(task->flags & PF_KTHREAD);
}

static __always_inline uint64_t user_stack_pointer(struct task_struct *task)
{
	return ((struct pt_regs___x86 *)bpf_task_pt_regs(task))->sp;
}

/* On arm64 the kernel notes it only when the thread leaves a CPU, so a new one's may be stale. */
static __always_inline uint64_t thread_pointer(struct task_struct *task)
{
	struct task_struct___user *user = (void *)task;

	return is_x86() ? user->thread.fsbase : user->thread.uw.tp_value;
}

/* An end below the stack pointer wraps around, and so is no bound. */
static __always_inline uint64_t distance_to_threads_end(struct task_struct *task, uint64_t sp)
{
	uint64_t to_arguments = ((struct task_struct___user *)task)->mm->start_stack - sp;
	uint64_t to_control_block = thread_pointer(task) - sp;

	return to_arguments < to_control_block ? to_arguments : to_control_block;
}

/* Go keeps its `g` in a register, and that begins with the stack's bounds. 0 for anything else. */
static __always_inline uint64_t goroutine_stack_end(struct task_struct *task, uint64_t sp)
{
	void *registers = (void *)bpf_task_pt_regs(task);
	uint64_t g = is_x86() ? ((struct pt_regs___x86 *)registers)->r14
			      : ((struct pt_regs___arm64 *)registers)->regs[28];
	uint64_t bounds[2] = {0}, size;

	bpf_probe_read_user(bounds, sizeof(bounds), (void *)g);
	size = bounds[1] - bounds[0];
	return sp - bounds[0] < size && size >= 2048 && !(size & (size - 1)) ? bounds[1] : 0;
}

/*
 * Where the C frames begin that have called back into the current goroutine, or 0. That is the
 * saved stack pointer of the thread's own `g`, at which runtime.cgocallback keeps the one before
 * it.
 */
static __always_inline uint64_t go_callback_stack(struct task_struct *task, uint64_t sp)
{
	uint64_t g, m = 0, g0 = 0, saved = 0, earlier = 0;

	if (!is_x86() || distance_to_threads_end(task, sp) < GO_THREAD_STACK ||
	    !goroutine_stack_end(task, sp))
		return 0;
	g = ((struct pt_regs___x86 *)bpf_task_pt_regs(task))->r14;
	bpf_probe_read_user(&m, sizeof(m), (void *)(g + GO_G_M));
	bpf_probe_read_user(&g0, sizeof(g0), (void *)m);
	bpf_probe_read_user(&saved, sizeof(saved), (void *)(g0 + GO_G_SAVED_SP));
	bpf_probe_read_user(&earlier, sizeof(earlier), (void *)saved);
	return g0 != g && earlier - saved + GO_THREAD_STACK < 2 * GO_THREAD_STACK ? saved : 0;
}

/* At most `limit`. */
static __always_inline uint64_t live_stack_size(struct task_struct *task, uint64_t sp,
						uint64_t limit)
{
	uint64_t size = distance_to_threads_end(task, sp);

	if (size > limit)
		size = goroutine_stack_end(task, sp) - sp;
	return size < limit && size + ROOT_SLACK < limit ? size + ROOT_SLACK : limit;
}
