/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Draws the waits that stand for others (draw.h): short sleeps, and long waits that are over the
 * rate limit or their share of the ring.
 *
 * A total is exact for a kind, and only an estimate for each of the stacks that share one. So kinds
 * are told apart as finely as can be done without unwinding: by the program's own return addresses
 * near the top of the stack. Only the current thread's can be read. Where reaching that costs an
 * interrupt, the draw is made at the switch, by the place alone.
 *
 * Any division into kinds gives unbiased sums, so one that the table has dropped just begins again.
 */
#pragma once

#include "capture/bpf/sample_shares.bpf.h"
#include "cause.bpf.h"
#include "kinds.bpf.h"

#define DRAWN_KINDS 2048

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct mm_struct___draws {
	uint64_t start_code, end_code;
};

#pragma clang attribute pop

DEFINE_MAP(drawn_kinds, LRU_HASH, uint64_t, struct lb_draw_kind, DRAWN_KINDS);

/* The same in all processes of a program, wherever they have mapped it. 0 if it has none. */
static __noinline uint64_t callers_of_current(struct cpu *cpu)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct mm_struct___draws *mm = (void *)task->mm;
	uint64_t start = mm->start_code, size = mm->end_code - start, hash = 0;

	if (!has_user_state(task) || bpf_probe_read_user(cpu->stack_top, sizeof(cpu->stack_top),
							 (void *)user_stack_pointer(task)))
		return 0;
	/* Without branches, for the verifier's sake. */
	for (uint64_t i = 0; i < LB_COUNT(cpu->stack_top); i++) {
		uint64_t offset = cpu->stack_top[i] - start;
		int64_t is_code = (offset - size) & ~offset;

		barrier_var(is_code);
		hash += mix(i << 48, offset) & is_code >> 63;
	}
	return hash;
}

/* What a thread's last wait at that place turned out to be. */
static __always_inline uint64_t *site_at(struct lb_waits_thread *thread, uint64_t place)
{
	return &thread->sites[(place >> 32) % LB_WAITS_SITES];
}

/* All of it is known as the thread is woken. */
static __always_inline uint64_t short_kind(struct task_struct *task, uint64_t site, uint64_t slept)
{
	return mix(mix(site, cgroup_of_typed(task)->kn->id), length_class(slept * 32) / 2);
}

static __always_inline bool is_ring_filling(void)
{
	struct lb_bpf_control *ring = control_of(LB_BPF_WAITS);
	struct ring_use *use = ring ? use_of(LB_BPF_WAITS, ring) : NULL;

	return use && use->unread >= ring->wake_at;
}

/* Gives the weight with which to send `wait`, or 0. `amount` is what it stands for so far. */
static __noinline uint64_t draw(struct task_struct *task, const struct lb_waits_record *wait,
				uint64_t hash, uint64_t amount)
{
	uint64_t duration = wait->until - wait->since;
	uint64_t least = lb_draw_least_step(duration, config.threshold);
	struct lb_draw_kind *kind = bpf_map_lookup_elem(&drawn_kinds, &hash);
	struct cpu *cpu = find_cpu(bpf_get_smp_processor_id());
	struct sample_account *account;

	if (kind && lb_draw_kind_passes(kind, amount, least, wait->until))
		return 0;
	if (!kind) {
		bpf_map_update_elem(&drawn_kinds, &hash, &(struct lb_draw_kind){0}, BPF_NOEXIST);
		kind = bpf_map_lookup_elem(&drawn_kinds, &hash);
	}
	account = sample_account_of(
		&(struct lb_bpf_tenant_key){tenant_of(task), LB_BPF_WAITS, ACCOUNT_OF_DRAWS});
	if (!kind || !account || !cpu) {
		__sync_fetch_and_add(&status.unsent, 1);
		return 0;
	}
	cpu->pending_kind = hash;
	/* Many waits over the rate limit are kept whole already. */
	return lb_draw_for_kind(kind, &account->limit, amount, least,
				duration >= config.threshold || is_ring_filling(), wait->until,
				bpf_get_prandom_u32());
}

/* For the wait that this CPU has just drawn, if the ring has no room for it. */
static __noinline void put_back(const struct lb_waits_record *wait)
{
	struct cpu *cpu = find_cpu(bpf_get_smp_processor_id());
	struct lb_draw_kind *kind =
		cpu ? bpf_map_lookup_elem(&drawn_kinds, &cpu->pending_kind) : NULL;

	/* A recorder that has been away for long leaves a gap, and no heap at the gap's end. */
	if (kind)
		kind->unsent =
			LB_MIN(kind->unsent + wait->weight, LB_MAX(kind->waited, wait->weight));
}

static __noinline uint64_t draw_for_thread(struct lb_waits_thread *thread, uint64_t duration)
{
	return lb_draw_for_thread(&thread->draw, duration, bpf_get_prandom_u32());
}

/* What a short sleep stands for among its thread's. For most it takes a subtraction to say 0. */
static __always_inline uint64_t amount_of(struct lb_waits_thread *thread, uint64_t duration)
{
	if (duration < LB_DRAW_THREAD_STEP && lb_draw_passes(&thread->draw, duration))
		return 0;
	return draw_for_thread(thread, duration);
}

/* Sets the weight of a short sleep. `callers` may be 0. */
static __noinline void draw_short(struct lb_waits_record *wait, struct lb_waits_thread *thread,
				  struct task_struct *task, uint64_t callers, uint64_t amount)
{
	uint64_t place = place_of(task), site = callers ?: place;

	*site_at(thread, place) = site;
	wait->weight = draw(task, wait, short_kind(task, site, wait->runnable_since - wait->since),
			    amount);
}

/* A guess, as a thread is woken from a short sleep. The queue for a CPU will add a little. */
static __always_inline bool will_be_drawn(struct lb_waits_thread *thread, struct task_struct *task,
					  uint64_t slept)
{
	uint64_t duration = slept + slept / 8, hash;
	const struct lb_draw_kind *kind;

	if (duration < LB_MIN(thread->draw.to_point, LB_DRAW_THREAD_STEP))
		return false;
	hash = short_kind(task, *site_at(thread, place_of(task)), slept);
	kind = bpf_map_lookup_elem(&drawn_kinds, &hash);
	return kind && kind->draw.to_point <= LB_MAX(duration, LB_DRAW_THREAD_STEP);
}

/* Whether a sleep may go on from its thread's draw, and still be the longer part of its wait. */
static __always_inline bool may_be_drawn(const struct lb_waits_thread *thread, uint64_t slept)
{
	return 2 * slept >= LB_MIN(thread->draw.to_point, LB_DRAW_THREAD_STEP);
}
