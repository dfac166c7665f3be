/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Sends the stack of a thread that ends a wait, as a sample of its own. The wait follows once its
 * thread runs, and names that sample by the waker and the time.
 *
 * A moment later the waker is elsewhere, so this is done inside try_to_wake_up(), with interrupts
 * off and the sleeper's pi_lock held. perf takes stacks at the same tracepoint, by the same rules:
 * user memory is read with faults disabled, a ring's readers are woken through irq_work, and the
 * maps allocate nothing.
 *
 * The sleeper's tenant pays, since it is the one that sleeps so often. As for the waits themselves,
 * frequent kinds get half of the burst, so that an idle pool leaves room for the rare lock.
 */
#pragma once

#include "draws.bpf.h"
#include "slices.bpf.h"

#define WAKER_RATE 20
#define WAKER_BURST 1000
#define RARE_WAKER_RATE 1
/* Between two wakings of one system call. */
#define LONGEST_WAKING 200000

/* Changes with a system call's arguments and its caller, and with each sleep. */
static __noinline uint64_t call_of_current(void)
{
	struct task_struct *current = bpf_get_current_task_btf();
	uint64_t registers[LB_WAITS_MAX_REGISTERS], hash = current->nvcsw;

	bpf_probe_read_kernel(registers, config.register_count * sizeof(uint64_t),
			      (void *)bpf_task_pt_regs(current));
	for (uint32_t i = 0; i < config.register_count; i++)
		hash = mix(hash, registers[i]);
	return hash;
}

static __noinline bool may_take_waker(struct task_struct *task, uint64_t slept, uint64_t now)
{
	struct lb_bpf_control *ring = control_of(LB_BPF_WAITS);
	struct lb_bpf_tenant_key key = {tenant_of(task), LB_BPF_WAITS};
	uint64_t kind = mix(mix(~place_of(task), key.tenant), length_class(slept));
	bool rare = is_rare(kind, now, RARE_WAKER_RATE);
	struct sample_account *share = sample_account_of(&key), *rate;
	struct ring_use *use;

	key.reason = slept < config.threshold ? ACCOUNT_OF_DRAWN_WAKERS : ACCOUNT_OF_WAKERS;
	if (!ring || !share || !(use = use_of(LB_BPF_WAITS, ring)) ||
	    !(rate = sample_account_of(&key)))
		return false;
	return spend(&rate->limit, now, WAKER_RATE, rare ? WAKER_BURST : WAKER_BURST / 2) &&
	       take_share(ring, use, share, !rare);
}

/*
 * For a thread whose waker has been identified. Points its wait to the current task's stack, and
 * gives true if that has yet to be sent. One call that wakes many threads sends one.
 */
static __noinline bool needs_waker_stack(struct lb_waits_thread *thread, struct task_struct *task,
					 uint64_t now)
{
	struct task_struct *current = bpf_get_current_task_btf();
	uint64_t slept = lb_sub_or_zero(now, has_open_slices(thread, task) ? thread->slices.since
									   : thread->since);
	struct lb_waits_thread *waker;
	uint64_t call;

	/* Only a waker within the scope is a task, and no interrupt is. */
	if (thread->waker.kind != LB_PARTY_TASK ||
	    (slept < config.threshold && !will_be_drawn(thread, task, slept)) ||
	    thread->waker.tid != visible_tid(current) || !in_scope(task) ||
	    !(waker = find_thread(current)))
		return false;
	call = call_of_current();
	/* Those that it wakes may take its CPU in between. */
	if (call != waker->own_stack.call ||
	    now > LB_MAX(waker->own_stack.used_at, waker->switched_at) + LONGEST_WAKING) {
		if (!may_take_waker(task, slept, now)) {
			thread->waker_stack_time = LB_WAITS_STACK_REFUSED;
			return false;
		}
		waker->own_stack.call = call;
		waker->own_stack.time = now;
	}
	waker->own_stack.used_at = now;
	thread->waker_stack_time = waker->own_stack.time;
	return waker->own_stack.time == now;
}

static __always_inline void take_waker_stack(void *context, struct lb_waits_thread *thread,
					     struct task_struct *task, uint64_t now)
{
	if (needs_waker_stack(thread, task, now))
		send_sample(context, LB_BPF_WAITS, &thread->waker_stack_time,
			    sizeof(thread->waker_stack_time));
}
