/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The evidence on why a thread waited: who woke it, its quota, and who had its CPU. */
#pragma once

#include "threads.bpf.h"

struct cpu {
	uint64_t running;	/* the task */
	uint64_t running_since; /* or, for a task outside the scope, a time in the same tick */
	uint64_t next_tick;	/* by the run queue's clock */
	uint64_t turn_count;
	/* What is to be done once `running` is current. */
	uint16_t has_pending, may_be_slice;
	uint32_t lacks_entry;
	uint64_t pending_place;
	uint64_t pending_amount; /* of a short sleep that its thread has drawn */
	uint64_t pending_kind;	 /* in which it was drawn */
	struct lb_waits_turn turns[LB_WAITS_TURNS];
	struct lb_waits_record pending;
	uint64_t stack_top[48]; /* room for callers_of_current() */
} __attribute__((aligned(64)));

/* Not a per-CPU map, since a thread may have queued on one CPU and resume on another. */
DEFINE_MAP(cpus, ARRAY, uint32_t, struct cpu, 1);

static __always_inline struct cpu *find_cpu(uint32_t number)
{
	return bpf_map_lookup_elem(&cpus, &number);
}

/* An interrupt borrows whichever task is running, so that task is not always the waker. */
static void identify_waker(struct lb_waits_party *waker)
{
	struct task_struct *current = (void *)bpf_get_current_task();
	uint32_t count = 0;
	void *address = NULL;

	if (bpf_core_field_exists(current->thread_info.preempt_count))
		address = &current->thread_info.preempt_count;
	else if (config.preempt_count_offset && bpf_core_field_exists(current->se.cfs_rq))
		address =
			(void *)BPF_CORE_READ(current, se.cfs_rq, rq) + config.preempt_count_offset;

	if (bpf_probe_read_kernel(&count, sizeof(count), address))
		waker->kind = LB_PARTY_UNKNOWN;
	else if (count & config.interrupt_mask)
		waker->kind = LB_PARTY_INTERRUPT;
	else
		identify(current, waker);
}

/* As the scheduler last read it, which for a task that it is switching to is about now. */
static __always_inline uint64_t queue_clock(struct task_struct *task)
{
	return bpf_core_field_exists(task->se.cfs_rq) ? task->se.cfs_rq->rq->clock : 0;
}

/* Whether the turn that ends now spanned no tick, so that its end need not be timed. */
static __always_inline bool within_tick(const struct cpu *cpu, struct task_struct *next)
{
	return bpf_core_field_exists(next->se.cfs_rq) && queue_clock(next) < cpu->next_tick;
}

/* `previous` is NULL where it is not known who had the CPU. */
static __always_inline void change_turn(struct cpu *cpu, const struct task_struct *previous,
					struct task_struct *next, uint64_t now)
{
	uint64_t since = cpu->running_since;
	struct lb_waits_turn *turn;

	cpu->running = (uint64_t)next;
	cpu->running_since = now;
	if (!((now ^ since) >> LB_WAITS_TICK_SHIFT))
		return;
	cpu->next_tick = queue_clock(next) + -now % (1 << LB_WAITS_TICK_SHIFT);
	if (!since)
		return;
	turn = &cpu->turns[cpu->turn_count++ % LB_WAITS_TURNS];
	*turn = (struct lb_waits_turn){since, now};
	if (previous)
		identify(previous, &turn->party);
}

static bool has_quotas(void)
{
	return bpf_core_field_exists(((struct cfs_rq *)0)->throttle_count);
}

/* A clock that runs while a queue is throttled, and is updated when that ends. */
static __always_inline uint64_t *throttled_clock(struct cfs_rq *queue)
{
	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return &queue->throttled_clock_self_time;
	if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return &queue->throttled_clock_pelt_time;
	return &queue->throttled_clock_task_time;
}

static uint64_t throttled_time(const struct lb_waits_thread *thread, struct task_struct *task)
{
	uint64_t time = 0;

	if (!has_quotas())
		return 0;
	if (!thread->throttled_clock)
		return task->se.cfs_rq->tg->cfs_bandwidth.throttled_time;
	bpf_probe_read_kernel(&time, sizeof(time), (void *)thread->throttled_clock);
	return time;
}

static uint64_t throttled_so_far(const struct lb_waits_thread *thread, struct task_struct *task)
{
	int64_t lately = throttled_time(thread, task) - thread->throttled_before;

	return thread->throttled + (lately > 0 ? lately : 0);
}

static __always_inline void join_queue(struct lb_waits_thread *thread, struct task_struct *task,
				       uint64_t now)
{
	thread->runnable_since = thread->stay_since = now;
	thread->longest_since = thread->longest_until = 0;
	thread->throttled = 0;
	if (has_quotas()) {
		uint64_t *clock = throttled_clock(task->se.cfs_rq);

		thread->throttled_clock = (uint64_t)clock;
		thread->throttled_before = *clock;
	}
}

/* The time that the kernel has seen it wait for a CPU, as in /proc/PID/schedstat. */
static uint64_t run_delay(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info) ? task->sched_info.run_delay : 0;
}

/*
 * For a thread that is runnable though no waking was seen: that came while it was still leaving
 * its CPU, or the kernel did not run the hook. The scheduler's own account tells when it was.
 */
static __noinline void join_queue_late(struct lb_waits_thread *thread, struct task_struct *task,
				       uint64_t now)
{
	uint64_t woken = thread->since;

	if (bpf_core_field_exists(task->sched_info) && bpf_core_field_exists(task->se.cfs_rq)) {
		uint64_t queued = task->sched_info.last_queued, clock = queue_clock(task);
		uint64_t delay = run_delay(task) - thread->run_delay;

		if (queued && clock > queued)
			delay += clock - queued;
		if (now > woken + delay)
			woken = now - delay;
	}
	join_queue(thread, task, woken);
}

static bool stay_is_longest(const struct lb_waits_thread *thread, uint64_t now)
{
	return now - thread->stay_since >= thread->longest_until - thread->longest_since;
}

/* The kernel has not yet told the task of its new queue. */
static void change_queue(struct lb_waits_thread *thread, struct task_struct *task, uint64_t now)
{
	if (stay_is_longest(thread, now)) {
		thread->longest_since = thread->stay_since;
		thread->longest_until = now;
		thread->longest_cpu = task->wake_cpu;
	}
	thread->stay_since = now;
	thread->throttled = throttled_so_far(thread, task);
	thread->throttled_clock = 0;
	thread->throttled_before = throttled_time(thread, task);
}

static void copy_turns(struct lb_waits_record *record, uint32_t cpu_number)
{
	struct lb_waits_turn *latest = &record->turns[LB_WAITS_TURNS];
	struct cpu *cpu = find_cpu(cpu_number);

	if (!cpu)
		return;
	bpf_probe_read_kernel(record->turns, sizeof(cpu->turns), cpu->turns);
	latest->since = cpu->running_since ?: record->until;
	latest->until = record->until;
	identify((void *)cpu->running, &latest->party);
}

static __noinline void describe(struct lb_waits_record *record,
				const struct lb_waits_thread *thread, struct task_struct *task,
				uint64_t now)
{
	bool here = stay_is_longest(thread, now);

	record->since = thread->since;
	record->runnable_since = thread->runnable_since ?: now;
	record->until = now;
	record->flags = thread->flags;
	record->holder = 0;
	record->weight = 0;
	record->waker_stack_time = thread->waker_stack_time;
	record->waker = thread->waker;
	record->throttled = record->queued_since = record->queued_until = 0;
	if (2 * (now - record->runnable_since) < config.threshold)
		return;
	record->throttled = throttled_so_far(thread, task);
	record->queued_since = here ? thread->stay_since : thread->longest_since;
	record->queued_until = here ? now : thread->longest_until;
	copy_turns(record, here ? task->wake_cpu : thread->longest_cpu);
}
