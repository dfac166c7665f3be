/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Joins the slices in which a thread waits for a runtime's lock. CPython's waiters for the GIL wake
 * every 5 ms to ask for it, so no one sleep reaches the threshold, however long they starve.
 * A JVM's waiters for a monitor wake too.
 *
 * The stack is the wait's only until the thread goes on, so each slice must be judged as it ends:
 * the wait goes on if the slice ran out and the lock is still held. In any other case a wait that
 * is long enough is sent, even if the thread then loses the race for the lock and begins another.
 * A shorter one stays open until the thread is seen to do something else. By then its stack is
 * gone, so it is offered at once as a short wait. Should it grow long after all, later ones make up
 * for that.
 *
 * Other threads pay a comparison for a short sleep, and a look-up for a long one on a futex.
 */
#pragma once

#include "capture/bpf/walk.bpf.h"
#include "languages/hotspot/monitor.bpf.h"
#include "threads.bpf.h"

#define SHORTEST_FIRST_SLICE 1000000
/* More CPU time than this between two slices was spent with the lock. */
#define LONGEST_GAP 500000
/* A deadline is set a little before the sleep begins. */
#define EARLY_TIMEOUT 200000
#define OPEN_WAIT_SLOTS 1024
#define THREADS_A_CALL 32

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head___slices {
	struct list_head___slices *next;
};

struct signal_struct___slices {
	struct list_head___slices thread_head;
};

struct task_struct___slices {
	struct list_head___slices thread_node;
	struct signal_struct___slices *signal;
};

#pragma clang attribute pop

/* `since` of each wait that is sure to go on, for a program that cannot reach a task's storage. */
static uint64_t open_waits[OPEN_WAIT_SLOTS];

static __always_inline uint64_t *open_wait_of(uint32_t kernel_tid)
{
	return &open_waits[kernel_tid % OPEN_WAIT_SLOTS];
}

/* What a runtime says of the sleep that has just ended. */
struct slice {
	uint64_t holder; /* its thread pointer, or 0; for a monitor, the JVM's word for it */
	bool may_be_first;
	bool goes_on;
	bool is_monitor; /* whose holder wakes the waiter, and so is known as the waker */
};

static __always_inline bool judge_monitor(const struct lb_walk_entry *entry, uint64_t futex,
					  const struct lb_waits_record *sleep, struct slice *slice)
{
	bool ran_out =
		sleep->waker.kind == LB_PARTY_INTERRUPT || sleep->waker.kind == LB_PARTY_UNKNOWN;

	*slice = (struct slice){.may_be_first = true, .is_monitor = true};
	if (!jvm_monitor_owner(entry, futex, &slice->holder))
		return false;
	slice->goes_on = slice->holder && ran_out;
	return true;
}

/* False if it was no slice. */
static __always_inline bool judge_slice(struct task_struct *current,
					const struct lb_waits_record *sleep, struct slice *slice)
{
	const struct lb_walk_entry *entry = walk_entry_of(current);
	struct lb_walk_lock lock = {NULL, {thread_pointer(current), futex_of(current)}};

	if (entry && entry->language == LB_LANGUAGE_JAVA)
		return judge_monitor(entry, lock.thread.futex, sleep, slice);
	if (!entry || !lock_of_language(entry, &lock) ||
	    (lock.is_held && lock.holder == lock.thread.pointer))
		return false;

	bool ran_out = sleep->runnable_since + EARLY_TIMEOUT >= sleep->since + lock.interval;

	*slice = (struct slice){lock.holder, lock.is_certain,
				lock.is_held && (ran_out || !lock.is_certain)};
	return true;
}

/* Who held it */

struct thread_search {
	uint64_t node, head;
	uint64_t pointer;
	uint64_t found;
};

/* Global, and called in a loop, for the verifier's sake. False once there is no more to do. */
__noinline int search_threads(struct thread_search *search)
{
	uint64_t offset = bpf_core_field_offset(struct task_struct___slices, thread_node);

#pragma clang loop unroll(disable)
	for (int i = 0; i < THREADS_A_CALL; i++) {
		if (!search ||
		    bpf_probe_read_kernel(&search->node, sizeof(search->node),
					  (void *)search->node) ||
		    search->node == search->head)
			return false;

		struct task_struct___user *thread = (void *)(search->node - offset);

		if (is_x86() && BPF_CORE_READ(thread, thread.fsbase) == search->pointer) {
			search->found = (uint64_t)thread;
			return false;
		}
	}
	return true;
}

/* Finds the thread of `task`'s process that has that thread pointer. */
static __noinline void name_holder(struct lb_waits_party *holder, struct task_struct *task,
				   uint64_t pointer)
{
	uint64_t head = (uint64_t)BPF_CORE_READ((struct task_struct___slices *)task, signal) +
			bpf_core_field_offset(struct signal_struct___slices, thread_head);
	struct thread_search search = {head, head, pointer};

#pragma clang loop unroll(disable)
	for (int i = 0; pointer && i < THREADS_A_CALL && search_threads(&search); i++)
		;
	if (search.found)
		identify((void *)search.found, holder);
	else
		*holder = (struct lb_waits_party){0};
}

/* A vote by time, which whoever held the lock for most of the wait is sure to win. */
static __always_inline void count_holder(struct lb_waits_slices *slices, uint64_t holder,
					 uint64_t duration)
{
	if (holder == slices->holder) {
		slices->lead += duration;
	} else if (duration <= slices->lead) {
		slices->lead -= duration;
	} else {
		slices->holder = holder;
		slices->lead = duration - slices->lead;
	}
}

/* Joining */

static __always_inline void close_slices(struct lb_waits_slices *slices, struct task_struct *task)
{
	uint64_t *open = open_wait_of(task->pid);

	if (*open == slices->since)
		*open = 0;
	slices->since = 0;
}

/* The thread has gone on unnoticed, as the lock came free just after a slice had been judged. */
static __always_inline void abandon_slices(struct lb_waits_slices *slices, struct task_struct *task)
{
	if (slices->since && slices->until >= slices->since + config.threshold)
		__sync_fetch_and_add(&status.unsent, 1);
	close_slices(slices, task);
}

static __always_inline bool has_open_slices(const struct lb_waits_thread *thread,
					    struct task_struct *task)
{
	return thread->slices.since &&
	       task->se.sum_exec_runtime - thread->slices.runtime <= LONGEST_GAP;
}

/* As a wait ends, and before the thread is current: whether join_slices() must see it. */
static __always_inline bool may_be_slice(struct lb_waits_thread *thread, struct task_struct *task,
					 uint64_t now)
{
	bool slept = thread->runnable_since != thread->since;

	if (!thread->slices.since)
		return slept && now >= thread->since + SHORTEST_FIRST_SLICE && futex_of(task) &&
		       walk_entry_of(task);

	bool is_on_futex = slept && futex_of(task);

	/* It can be preempted between two slices. */
	if (!has_open_slices(thread, task) ||
	    (!is_on_futex && (slept || now >= thread->since + config.threshold)))
		abandon_slices(&thread->slices, task);
	return is_on_futex;
}

/* How much of a short wait in slices is still to be counted. */
static __always_inline uint64_t uncounted_part(struct lb_waits_thread *thread, uint64_t duration)
{
	uint64_t counted = LB_MIN(thread->offered_twice, duration);

	thread->offered_twice -= counted;
	return duration - counted;
}

/* Makes the current thread's `wait` the whole of which it is the last slice. False if it goes on.
 */
__noinline int join_slices(struct lb_waits_record *wait)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct lb_waits_thread *thread = find_thread(current);
	struct lb_waits_slices *slices;
	struct slice slice;

	if (!wait || !thread)
		return true;
	slices = &thread->slices;
	if (!judge_slice(current, wait, &slice) || (!slices->since && !slice.may_be_first)) {
		abandon_slices(slices, current);
		return true;
	}
	if (!slices->since)
		*slices = (struct lb_waits_slices){wait->since};
	/* A waiter spins before it sleeps again, and is apt to win a monitor that changes hands. */
	else if (slice.is_monitor && slice.holder != slices->holder)
		slice.goes_on = false;
	*open_wait_of(current->pid) = slice.goes_on ? slices->since : 0;
	count_holder(slices, slice.holder, wait->until - wait->since);
	slices->until = wait->until;
	slices->runtime = current->se.sum_exec_runtime;
	if (wait->until < slices->since + config.threshold && !slice.goes_on && !slice.is_monitor) {
		wait->since = slices->since + slices->offered;
		slices->offered = wait->until - slices->since;
		return true;
	}
	/* A long wait for a CPU is an event of its own. */
	if (slice.goes_on && (wait->until < slices->since + config.threshold ||
			      (wait->until < wait->runnable_since + config.threshold &&
			       !(wait->flags & LB_WAITS_KILLED))))
		return false;
	thread->offered_twice += slices->offered;
	wait->since = slices->since;
	if (!slice.is_monitor) {
		name_holder(&wait->waker, current, slices->holder);
		wait->holder = wait->waker.tid;
	}
	close_slices(slices, current);
	return true;
}
