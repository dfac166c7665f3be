/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Times every period that a recorded thread spends off a CPU, and sends out the long ones, and a
 * sample of the short sleeps.
 *
 * Every switch of the host passes here, so its path makes no look-up in a hash and no probed read,
 * and reads the clock only for a recorded thread or once a tick. A long wait is sent only once its
 * thread is current again, so that its stacks are taken as for any sample.
 *
 * No hook is sure to run: some kernels leave out a waking or a switch, and count no miss. So a
 * wait is mended from the scheduler's own accounts where it can be, and else counted as lost.
 */
#include "budget.bpf.h"
#include "delays.bpf.h"
#include "slices.bpf.h"
#include "sources/waits/targets/connections.bpf.h"
#include "sources/waits/targets/targets.bpf.h"
#include "waker_stack.bpf.h"

DEFINE_MAP(irq_work_rings, PERF_EVENT_ARRAY, uint32_t, uint32_t, 1);

/* The kernel's own threads sleep whenever they have no work. */
static bool is_idle_kernel_thread(struct task_struct *task, unsigned state)
{
	return (task->flags & PF_KTHREAD) &&
	       (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) != TASK_UNINTERRUPTIBLE;
}

static void note_switch(struct lb_waits_thread *thread, struct task_struct *task, uint64_t now)
{
	thread->switched_at = now;
	thread->runtime = task->se.sum_exec_runtime;
}

/* For a thread that gets or leaves a CPU twice in a row. While it did not run, it waited. */
static void count_unseen_wait(const struct lb_waits_thread *thread, struct task_struct *task,
			      uint64_t now)
{
	uint64_t ran = task->se.sum_exec_runtime - thread->runtime;

	if (thread->switched_at && now >= thread->switched_at + ran + config.threshold)
		__sync_fetch_and_add(&status.unsent, 1);
}

/* False if it is not waiting, or has run unseen since the wait began. */
static __always_inline bool is_same_wait(const struct lb_waits_thread *thread,
					 struct task_struct *task)
{
	return thread->since && thread->switches == (uint32_t)(task->nvcsw + task->nivcsw);
}

static __always_inline void begin_wait(struct lb_waits_thread *thread, struct task_struct *task,
				       unsigned state, uint64_t now)
{
	note_switch(thread, task, now);
	thread->run_delay = run_delay(task);
	thread->switches = task->nvcsw + task->nivcsw;
	thread->since = now;
	thread->runnable_since = 0;
	thread->flags = 0;
	thread->waker.kind = LB_PARTY_UNKNOWN;
	thread->waker_stack_time = 0;
	if (state == TASK_RUNNING)
		join_queue(thread, task, now);
	else if (is_idle_kernel_thread(task, state))
		thread->since = thread->switched_at = 0;
	else if (BPF_CORE_READ_BITFIELD(task, in_iowait))
		thread->flags = LB_WAITS_IO;
}

static __always_inline void switch_out(struct lb_waits_thread *thread, struct task_struct *task,
				       bool preempted, uint64_t now)
{
	unsigned state = preempted ? TASK_RUNNING : task->__state;

	if (thread->since)
		count_unseen_wait(thread, task, now);
	if ((state & TASK_DEAD) || !in_scope(task))
		thread->since = thread->switched_at = 0;
	else
		begin_wait(thread, task, state, now);
}

static __always_inline void end_wait(struct cpu *cpu, struct lb_waits_thread *thread,
				     struct task_struct *task, uint64_t now)
{
	uint64_t amount = 0;

	if (!thread->runnable_since)
		join_queue_late(thread, task, now);
	if (now > thread->runnable_since)
		book_delay(thread, task, now);
	cpu->may_be_slice = may_be_slice(thread, task, now);
	/* CPUs' readings of the clock can be slightly out of order, hence no subtraction. */
	if (now < thread->since + config.threshold && !cpu->may_be_slice) {
		/* A short preemption has no place of its own, and is in the cgroup's account. */
		if (thread->runnable_since == thread->since ||
		    !(amount = amount_of(thread, lb_sub_or_zero(now, thread->since))))
			return;
	}
	if (!in_scope(task) || !visible_tid(task))
		return;
	if (task->pending.signal.sig[0] & SIGKILL_BIT)
		thread->flags |= LB_WAITS_KILLED;
	describe(&cpu->pending, thread, task, now);
	cpu->pending_amount = amount;
	if (amount && config.by_irq_work) {
		draw_short(&cpu->pending, thread, task, 0, amount);
		if (!cpu->pending.weight)
			return;
	}
	cpu->has_pending = true;
}

static __always_inline void switch_in(struct cpu *cpu, struct lb_waits_thread *thread,
				      struct task_struct *task, uint64_t now)
{
	if (is_same_wait(thread, task))
		end_wait(cpu, thread, task, now);
	else
		count_unseen_wait(thread, task, now);
	thread->since = thread->runnable_since = 0;
	note_switch(thread, task, now);
}

static __always_inline bool is_long_enough(const struct lb_waits_record *wait)
{
	return wait->until >= wait->since + config.threshold;
}

static __always_inline void drop_pending(struct cpu *cpu)
{
	if (cpu->has_pending && (is_long_enough(&cpu->pending) || cpu->pending.weight))
		__sync_fetch_and_add(&status.unsent, 1);
	cpu->has_pending = cpu->lacks_entry = false;
}

SEC("tp_btf/sched_switch")
int on_switch(uint64_t *arguments)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	struct cpu *cpu = find_cpu(bpf_get_smp_processor_id());
	struct lb_waits_thread *leaving = previous->pid ? find_thread(previous) : NULL;
	struct lb_waits_thread *coming = next->pid ? find_thread(next) : NULL;
	uint64_t now;

	if (!cpu)
		return 0;
	drop_pending(cpu);
	cpu->lacks_entry = !coming && next->pid && in_scope(next);
	if (!leaving && !coming && !cpu->lacks_entry && within_tick(cpu, next)) {
		cpu->running = (uint64_t)next;
		return 0;
	}
	now = bpf_ktime_get_ns();
	change_turn(cpu, cpu->running == (uint64_t)previous ? previous : NULL, next, now);
	if (leaving)
		switch_out(leaving, previous, (bool)(uint8_t)arguments[0], now);
	if (coming)
		switch_in(cpu, coming, next, now);
	if (config.by_irq_work && (cpu->has_pending || cpu->lacks_entry)) {
		cpu->pending_place = place_of(next);
		bpf_perf_event_output(arguments, &irq_work_rings, BPF_F_CURRENT_CPU, cpu, 0);
	}
	return 0;
}

/* Of the current thread's short sleep. */
static __noinline bool is_drawn(struct cpu *cpu)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct lb_waits_record *wait = &cpu->pending;
	struct lb_waits_thread *thread = find_thread(current);
	uint64_t amount = cpu->pending_amount;

	if (!thread || wait->flags & LB_WAITS_KILLED)
		return false;
	if (cpu->may_be_slice)
		amount = amount_of(
			thread, uncounted_part(thread, lb_sub_or_zero(wait->until, wait->since)));
	if (amount && !wait->weight)
		draw_short(wait, thread, current, config.by_irq_work ? 0 : callers_of_current(cpu),
			   amount);
	return wait->weight;
}

/* Global, so that the verifier goes through what follows it once. */
__noinline int is_to_be_sent(uint32_t cpu_number)
{
	struct cpu *cpu = find_cpu(cpu_number);

	return cpu && (is_long_enough(&cpu->pending) || is_drawn(cpu)) && admit(&cpu->pending);
}

/* In the thread that has just got the CPU, and outside the run queue's lock. */
static __always_inline void resume(void *context, struct cpu *cpu, struct task_struct *current)
{
	if (cpu->lacks_entry) {
		cpu->lacks_entry = false;
		add_thread(current);
	}
	if (!cpu->has_pending)
		return;
	cpu->has_pending = false;
	if (cpu->may_be_slice && !join_slices(&cpu->pending))
		return;
	if (!is_to_be_sent(bpf_get_smp_processor_id()))
		return;
	find_target(&cpu->pending, bpf_get_current_task_btf());
	send_sample(context, LB_BPF_WAITS, &cpu->pending, sizeof(cpu->pending));
}

/* Only one of the next two is loaded. */
SEC("tp_btf/sched_exit_tp")
int on_resume(void *context)
{
	struct cpu *cpu = find_cpu(bpf_get_smp_processor_id());
	struct task_struct *current = bpf_get_current_task_btf();

	if (!cpu)
		return 0;
	/* The switch to this task was not seen. */
	if (cpu->running != (uint64_t)current) {
		struct lb_waits_thread *thread = find_thread(current);
		uint64_t now = bpf_ktime_get_ns();

		drop_pending(cpu);
		change_turn(cpu, NULL, current, now);
		if (thread)
			switch_in(cpu, thread, current, now);
		else
			cpu->lacks_entry = current->pid && in_scope(current);
	}
	resume(context, cpu, current);
	return 0;
}

/* The recorder chooses the tracepoint, which differs between architectures. */
SEC("tp_btf/irq_work_entry")
int on_irq_work(void *context)
{
	struct cpu *cpu = find_cpu(bpf_get_smp_processor_id());
	struct task_struct *current = bpf_get_current_task_btf();

	if (!cpu || !(cpu->has_pending || cpu->lacks_entry))
		return 0;
	/* The interrupt came so late that the stack is no longer the wait's. */
	if (cpu->running != (uint64_t)current || cpu->pending_place != place_of(current))
		drop_pending(cpu);
	resume(context, cpu, current);
	return 0;
}

/* Runs in the waker. Entering a hook costs more than its work, so sched_wakeup is left alone. */
SEC("tp_btf/sched_waking")
int on_waking(uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct lb_waits_thread *thread = find_thread(task);
	uint64_t now, slept;

	if (!thread || !thread->since || thread->runnable_since)
		return 0;
	now = bpf_ktime_get_ns();
	slept = lb_sub_or_zero(now, thread->since);
	join_queue(thread, task, now);
	if (2 * slept < config.threshold && !may_be_drawn(thread, slept) && !thread->slices.since)
		return 0;
	identify_waker(&thread->waker);
	find_sender(thread, task);
	take_waker_stack(arguments, thread, task, now);
	return 0;
}

SEC("tp_btf/sched_migrate_task")
int on_migration(uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct lb_waits_thread *thread = find_thread(task);

	if (thread && thread->runnable_since)
		change_queue(thread, task, bpf_ktime_get_ns());
	return 0;
}

/* For hooks that the scope's filter has too. It was attached first, and so runs first. */
static __always_inline int add_if_in_scope(struct task_struct *task)
{
	if (in_scope(task))
		add_thread(task);
	return 0;
}

SEC("tp_btf/task_newtask")
int on_birth(uint64_t *arguments)
{
	return add_if_in_scope((void *)arguments[0]);
}

/* A command that was held enters the scope as its exec renames it. */
SEC("tp_btf/task_rename")
int on_exec(uint64_t *arguments)
{
	return add_if_in_scope((void *)arguments[0]);
}

SEC("tp_btf/sched_wakeup_new")
int on_first_waking(uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct lb_waits_thread *thread = find_thread(task);

	if (thread)
		begin_wait(thread, task, TASK_RUNNING, bpf_ktime_get_ns());
	return 0;
}

static bool is_running(struct task_struct *task)
{
	struct cpu *cpu = find_cpu(BPF_CORE_READ(task, wake_cpu));

	if (cpu && cpu->running)
		return cpu->running == (uint64_t)task;
	/* That CPU has not switched since the program was attached. */
	return bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

/* Makes or removes the entry of a task that has crossed the scope's edge. A wait begins now. */
static __always_inline void follow(struct task_struct *task)
{
	struct lb_waits_thread *thread = find_thread(task);

	if (!in_scope(task)) {
		if (thread)
			bpf_task_storage_delete(&threads, task);
	} else if (!thread && (thread = add_thread(task)) && !is_running(task)) {
		begin_wait(thread, task, task->__state, bpf_ktime_get_ns());
	}
}

/* It tells of one thread only. For the others of its process, the recorder must run `adopt`. */
SEC("tp_btf/cgroup_attach_task")
int on_cgroup_change(uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[2];

	if (task->signal->nr_threads > 1 && (in_scope(task) || find_thread(task)))
		__sync_fetch_and_add(&status.migrations, 1);
	follow(task);
	return 0;
}

SEC("iter/task")
int adopt(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (task && !(task->flags & PF_EXITING))
		follow(task);
	return 0;
}

static struct lb_waits_identity identity_of(struct task_struct *task)
{
	return (struct lb_waits_identity){(uint64_t)task, BPF_CORE_READ(task, pid),
					  BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw)};
}

/* The recorder runs this itself. The task may have been freed, so it is only probed. */
SEC("raw_tp")
int still_waits(struct lb_waits_identity *listed)
{
	struct task_struct *task = (void *)listed->task;
	bool running = is_running(task);
	struct lb_waits_identity now = identity_of(task);

	if (running || now.pid != listed->pid)
		return false;
	return now.switches == listed->switches ||
	       (listed->joined_since && *open_wait_of(now.pid) == listed->joined_since);
}

static void copy_stacks(struct lb_waits_ongoing *ongoing, struct task_struct *task)
{
	long size =
		bpf_get_task_stack(task, ongoing->kernel_stack, sizeof(ongoing->kernel_stack), 0);

	ongoing->kernel_depth = size > 0 ? size / sizeof(uint64_t) : 0;
	ongoing->has_registers =
		task->mm && !(task->flags & PF_KTHREAD) &&
		!bpf_probe_read_kernel(ongoing->registers, config.register_count * sizeof(uint64_t),
				       (void *)bpf_task_pt_regs(task));
}

/* Too large for the stack. The recorder runs one iterator at a time. */
static struct lb_waits_ongoing ongoing;

SEC("iter/task")
int list_ongoing(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct lb_waits_thread *thread;
	uint64_t now = bpf_ktime_get_ns();

	if (!task || !(thread = find_thread(task)) || !is_same_wait(thread, task) ||
	    !in_scope(task) || is_running(task))
		return 0;

	bool is_joined = has_open_slices(thread, task) && futex_of(task);
	uint64_t since = is_joined ? thread->slices.since : thread->since;

	if (since < control.began_since || since > control.began_until)
		return 0;
	ongoing.identity = identity_of(task);
	ongoing.for_walker = (struct lb_walk_thread){thread_pointer(task), futex_of(task)};
	if (!thread->runnable_since && task->__state == TASK_RUNNING)
		join_queue_late(thread, task, now);
	describe(&ongoing.record, thread, task, now);
	if (is_joined) {
		ongoing.record.since = ongoing.identity.joined_since = since;
		name_holder(&ongoing.self, task, thread->slices.holder);
		ongoing.record.holder = ongoing.self.tid;
	}
	/* The kernel adds up throttled time only when the throttling ends. */
	if (has_quotas() && task->se.cfs_rq->throttle_count)
		ongoing.record.throttled = ongoing.record.until - ongoing.record.runnable_since;
	find_target(&ongoing.record, task);
	identify(task, &ongoing.self);
	ongoing.cpu = task->wake_cpu;
	ongoing.cgroup_namespace = BPF_CORE_READ(task, nsproxy, cgroup_ns, ns.inum);
	copy_stacks(&ongoing, task);
	bpf_seq_write(context->meta->seq, &ongoing, sizeof(ongoing));
	return 0;
}
