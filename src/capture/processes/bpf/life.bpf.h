/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Describes the current task's exec or exit for the process stream. */
#pragma once

#include "mappings.bpf.h"

#define SIGNAL_GROUP_EXIT 0x4

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct linux_binprm {
	const char *filename;
	const char *interp; /* the same pointer, unless an interpreter runs the file */
};

#pragma clang attribute pop

static __always_inline bool is_interpreter(void)
{
	union {
		char text[8];
		uint64_t word;
	} comm = {0};

	bpf_get_current_comm(comm.text, sizeof(comm.text));
	for (int i = 0; i < LB_HOOK_INTERPRETERS; i++)
		if ((comm.word & config.interpreters[i].mask) == config.interpreters[i].start)
			return config.interpreters[i].mask;
	return false;
}

/* Never past the arguments, where the environment begins. */
static __always_inline void append_arguments(struct draft *draft, const struct task_struct *task)
{
	const struct mm_struct___hooks *mm = more_of(task)->mm;
	uint64_t size = *(volatile uint64_t *)&draft->size, length = mm->arg_end - mm->arg_start;

	if (length > LB_HOOK_ARGUMENTS_MAX)
		length = LB_HOOK_ARGUMENTS_MAX;
	barrier_var(length);
	if (size <= sizeof(draft->bytes) - LB_HOOK_ARGUMENTS_MAX &&
	    length <= LB_HOOK_ARGUMENTS_MAX &&
	    !bpf_probe_read_user(&draft->bytes[size], length, (void *)mm->arg_start))
		draft->size = size + length;
}

/* A tenant that is over its share of the ring loses the arguments, and keeps the exec. */
static __always_inline bool has_room(uint64_t size)
{
	uint64_t unread = bpf_ringbuf_query(&process_ring, RING_UNREAD_BYTES);

	return unread <= config.ring_size / 8 || admit(LB_HOOK_DATA_MAPPINGS, size, unread);
}

static __always_inline void tell_of_command(const struct task_struct *task,
					    const struct linux_binprm *binary, uint32_t index)
{
	struct draft *draft = find_draft(index);
	uint64_t size;

	if (!draft || !begin(&draft->command.head, LB_HOOK_COMMAND, task, bpf_ktime_get_ns()))
		return;
	draft->command.parent = visible_pid(task->real_parent);
	draft->command.is_script = binary->interp != binary->filename;
	draft->size = sizeof(draft->command);
	if (!append_name(draft, binary->interp) ||
	    (draft->command.is_script && !append_name(draft, binary->filename)))
		return;
	size = draft->size;
	if (control.sends_arguments || is_interpreter())
		append_arguments(draft, task);
	if (has_room(draft->size - size))
		size = draft->size;
	barrier_var(size);
	if (size <= sizeof(draft->bytes))
		send(task, LB_HOOK_NEVER_REFUSED, &draft->command.head, size, false);
}

/* False while other threads live on. Two that exit together may both pass for the last. */
static __always_inline bool describe_end(const struct task_struct *task, struct lb_hook_end *end)
{
	const struct signal_struct___hooks *group = (void *)task->signal;
	const struct task_struct___hooks *leader = more_of(task->group_leader);

	if (group->live.counter || task->flags & PF_KTHREAD)
		return false;
	end->started = leader->start_time;
	end->parent = visible_pid(task->real_parent);
	end->code = group->flags & SIGNAL_GROUP_EXIT ? group->group_exit_code : leader->exit_code;
	return true;
}
