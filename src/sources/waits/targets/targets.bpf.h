/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What a wait was for. It is worked out only for a wait that is sent or listed, while the thread is
 * still inside the call that slept. docs/internals/targets.md has the method.
 */
#pragma once

#include "sources/waits/targets/files.bpf.h"
#include "sources/waits/targets/polls.bpf.h"

#define PIPEFS_MAGIC 0x50495045
#define ANON_INODE_FS_MAGIC 0x09041934
#define P_ALL 0
#define P_PID 1
#define ANY_CHILD (-1)
#define MAX_CHILDREN 32

/* Sets call->file. */
__noinline int find_file(struct call *call)
{
	if (!call)
		return false;
	switch (call->kind) {
	case LB_CALL_DESCRIPTOR:
		return find_held_file(call, call->arguments[0]);
	case LB_CALL_SENDFILE:
		return find_held_file(call, call->is_io ? call->arguments[1] : call->arguments[0]);
	case LB_CALL_EPOLL:
		return find_epolled_socket(call);
	case LB_CALL_POLL:
		return find_polled_socket(call);
	default:
		return false;
	}
}

static __always_inline bool is_timerfd(uint64_t file)
{
	char name[3] = {0};

	/* The names of such files are the kernel's own, and no other begins as "[timerfd]" does. */
	bpf_probe_read_kernel(name, sizeof(name), FILE_(file, f_path.dentry, d_name.name));
	return name[1] == 't' && name[2] == 'i';
}

static __always_inline void describe_file(const struct call *call, struct lb_waits_target *target)
{
	struct inode *inode = FILE_(call->file, f_inode);
	uint64_t magic = BPF_CORE_READ(inode, i_sb, s_magic);

	if (magic == ANON_INODE_FS_MAGIC) {
		target->form = is_timerfd(call->file) ? LB_FORM_TIMER : LB_FORM_UNKNOWN;
	} else if (magic == PIPEFS_MAGIC) {
		target->form = LB_FORM_PIPE;
		target->number = BPF_CORE_READ(inode, i_ino);
	} else {
		target->form = (BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFIFO ? LB_FORM_FIFO
										  : LB_FORM_FILE;
		read_file_path(call, target);
	}
}

struct child_search {
	uint64_t node, head;
	uint64_t level; /* of the parent's PID namespace */
	int64_t wanted; /* a pid there, or ANY_CHILD */
	uint64_t found;
};

/* False once there is no more to do. Of several that would do, it is the one that has ended. */
__noinline int try_child(struct child_search *search)
{
	if (!search || (search->node = word_at(search->node)) == search->head)
		return false;

	struct task_struct *child =
		(void *)(search->node - bpf_core_field_offset(struct task_struct___call, sibling));
	struct upid *id = upid_at(BPF_CORE_READ(child, thread_pid), search->level);
	bool is_only =
		word_at(search->head) == search->node && word_at(search->node) == search->head;

	if (search->wanted == ANY_CHILD ? is_only || TASK(child, exit_state)
					: BPF_CORE_READ(id, nr) == search->wanted)
		search->found = (uint64_t)child;
	return !search->found;
}

__noinline int describe_child(struct call *call, struct lb_waits_target *target)
{
	if (!call || !target)
		return 0;

	struct task_struct *task = (void *)call->task, *child;
	uint64_t head = call->task + bpf_core_field_offset(struct task_struct___call, children);
	int32_t first = call->arguments[0], second = call->arguments[1];
	struct child_search search = {head, head, BPF_CORE_READ(task, thread_pid, level), first};

	target->form = LB_FORM_CHILD;
	if (call->kind == LB_CALL_WAITID)
		search.wanted = first == P_PID ? second : first == P_ALL ? ANY_CHILD : 0;
	/* Each thread has a list of its own, and may wait for another's. */
	if (search.wanted == ANY_CHILD && BPF_CORE_READ(task, signal, nr_threads) > 1)
		return 0;
#pragma clang loop unroll(disable)
	for (int i = 0; i < MAX_CHILDREN && try_child(&search); i++)
		;
	child = (void *)search.found;
	if (child && cgroup_of(child) == cgroup_of(task) && address_in_scope(child) &&
	    BPF_CORE_READ_STR_INTO((char(*)[16])target->text, (struct task_struct___call *)child,
				   comm) > 0)
		target->text_size = sizeof(((struct task_struct___call *)0)->comm);
	return 0;
}

/* `answered` is the socket whose far end woke it, or 0. */
__noinline int describe_call(struct call *call, uint64_t answered, struct lb_waits_target *target)
{
	if (!call || !target)
		return 0;
	if (find_file(call)) {
		uint64_t sk = socket_of(call->file);

		if (sk)
			describe_socket(sk, target);
		else
			describe_file(call, target);
		target->waker_is_far = sk && sk == answered;
		return 0;
	}
	switch (call->kind) {
	case LB_CALL_EPOLL:
	case LB_CALL_POLL:
		target->form = LB_FORM_POLL;
		break;
	case LB_CALL_FUTEX:
		target->form = LB_FORM_FUTEX;
		target->number = call->arguments[0];
		break;
	case LB_CALL_SLEEP:
		target->form = LB_FORM_TIMER;
		break;
	case LB_CALL_WAIT4:
	case LB_CALL_WAITID:
		describe_child(call, target);
		break;
	case LB_CALL_NONE:
		if (call->is_io && find_faulting_file(call)) {
			target->form = LB_FORM_FILE;
			read_mapped_path(call, target);
		}
		break;
	default:
		read_lookup(call, target);
	}
	return 0;
}

/* For a thread in the scope that sleeps, or has only just got its CPU. */
static __noinline void find_target(struct lb_waits_record *wait, struct task_struct *task)
{
	const struct lb_waits_thread *thread = find_thread(task);
	struct call call = {.is_io = wait->flags & LB_WAITS_IO};

	__builtin_memset(&wait->target, 0, __builtin_offsetof(struct lb_waits_target, text));
	if (thread && wait->runnable_since != wait->since && find_call(task, &call))
		describe_call(&call, thread->answered, &wait->target);
}

/* Leaves the waiter's socket in waiter->file, if the sender is in a call on that one's far end. */
__noinline int is_answering(struct call *sender, struct call *waiter)
{
	uint64_t far;

	if (!sender || !waiter || !(far = socket_of(file_at(sender->task, sender->arguments[0]))) ||
	    !find_file(waiter) || !(waiter->file = socket_of(waiter->file)))
		return false;
	return is_far_socket(far, waiter->file);
}

/*
 * After identify_waker(). A local packet is delivered by a softirq, mostly on its sender's back but
 * sometimes on a stranger's. So the current task is the waker only if it is in a call on the far
 * end of the very socket that ends the wait.
 */
static __noinline void find_sender(struct lb_waits_thread *thread, struct task_struct *task)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct call sender = {0}, waiter = {0};

	thread->answered = 0;
	if (!in_scope(current) || !find_call(current, &sender) ||
	    (sender.kind != LB_CALL_DESCRIPTOR && sender.kind != LB_CALL_SENDFILE) ||
	    !find_call(task, &waiter) || !is_answering(&sender, &waiter))
		return;
	thread->answered = waiter.file;
	if (thread->waker.kind != LB_PARTY_TASK)
		identify(current, &thread->waker);
}
