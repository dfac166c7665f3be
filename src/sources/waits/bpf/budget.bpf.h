/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Bounds each container's rate of waits, so that what is dropped is what it has plenty of.
 *
 * A wait's kind is its place in the code, its state and its rough length. Frequent kinds may spend
 * half of the container's budget, and a little more of the ring, which leaves the rest to rare
 * ones. Should rare kinds spend it all, each length still has a small reserve of its own.
 *
 * CPUs race to update a budget, at worst letting a few more waits through.
 */
#pragma once

#include "capture/bpf/sample.bpf.h"
#include "cause.bpf.h"

#define SECOND 1000000000ULL
#define CONTAINER_RATE 200
#define CONTAINER_BURST 2000
#define RARE_RATE 10
#define RARE_BURST 32
#define RESERVE_RATE 2
#define RESERVE_BURST 4
#define KIND_BITS 12

struct kind {
	uint64_t hash;
	struct lb_rate_limit limit;
};

/* By cgroup id. The recorder makes account 0, which serves all that find the table full. */
DEFINE_MAP(accounts, HASH, uint64_t, struct lb_waits_account, LB_BPF_MAX_CGROUPS);
/* From a cgroup to the one whose budget it shares. Only the recorder knows containers. */
DEFINE_MAP(payers, HASH, uint64_t, uint64_t, LB_BPF_MAX_CGROUPS);
DEFINE_MAP(kinds, ARRAY, uint32_t, struct kind, 1 << KIND_BITS);

/* Never written. It is too large for the stack. */
static struct lb_waits_account blank_account SEC(".data.blank");

static __noinline struct lb_waits_account *open_account(uint64_t cgroup)
{
	struct lb_waits_account *account = bpf_map_lookup_elem(&accounts, &cgroup);
	uint64_t shared = 0;

	if (account)
		return account;
	bpf_map_update_elem(&accounts, &cgroup, &blank_account, BPF_NOEXIST);
	return bpf_map_lookup_elem(&accounts, &cgroup) ?: bpf_map_lookup_elem(&accounts, &shared);
}

/* The recorder needs a thread to tell which container a cgroup belongs to. */
static __noinline struct lb_waits_account *account_of(struct task_struct *task, uint64_t cgroup)
{
	struct lb_waits_account *account = open_account(cgroup);

	if (account)
		account->totals.witness = (uint64_t)visible_pid(task) << 32 | visible_tid(task);
	return account;
}

static bool spend(struct lb_rate_limit *limit, uint64_t now, uint64_t rate, uint64_t burst)
{
	return lb_rate_spend(limit, now, SECOND / rate, burst * (SECOND / rate));
}

/* Each class is twice as long as the one before. Without branches, for the verifier's sake. */
static uint64_t length_class(uint64_t duration)
{
	uint64_t multiple = duration / config.threshold, class = 0;

	for (int bit = 1; bit < LB_WAITS_LENGTH_CLASSES; bit++)
		class += -(multiple >> bit) >> 63;
	return class;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	return (hash ^ hash >> 29 ^ value) * 0x9e3779b97f4a7c15;
}

/*
 * Every wait is at one of a few instructions in libc. The stack pointer's offset in its page tells
 * their callers apart, and is the same in all the threads of a pool.
 */
static uint64_t place_of(struct task_struct *task)
{
	uint64_t *registers = (uint64_t *)bpf_task_pt_regs(task), pc = 0, sp = 0;

	bpf_probe_read_kernel(&pc, sizeof(pc), registers + config.pc_index);
	bpf_probe_read_kernel(&sp, sizeof(sp), registers + config.sp_index);
	return mix(pc, sp & 0xfff);
}

static bool is_rare(uint64_t hash, uint64_t now)
{
	uint32_t slot = hash >> (64 - KIND_BITS);
	struct kind *kind = bpf_map_lookup_elem(&kinds, &slot);

	if (!kind)
		return true;
	if (kind->hash != hash)
		*kind = (struct kind){.hash = hash};
	if (spend(&kind->limit, now, RARE_RATE, RARE_BURST))
		return true;
	/* Or a steady flood would pass as rare several times a second, and spend the reserve. */
	kind->limit.full_at = now + SECOND * RARE_BURST / RARE_RATE;
	return false;
}

static bool ring_has_room(bool rare)
{
	struct lb_bpf_control *ring = control_of(LB_BPF_WAITS);
	struct ring_use *use = ring ? use_of(LB_BPF_WAITS, ring) : NULL;

	return !use ||
	       use->unread < (rare ? ring->full_at - 2 * ring->shortest_copy : ring->cut_at);
}

static bool within_budget(struct cpu *cpu, uint64_t payer, uint64_t kind, uint64_t duration)
{
	struct lb_waits_account *account = open_account(payer);
	uint64_t class = length_class(duration), now = cpu->running_since;
	bool rare = is_rare(mix(mix(kind, payer), class), now);

	if (!account)
		return false;
	if (ring_has_room(rare) && spend(&account->budget, now, CONTAINER_RATE,
					 rare ? CONTAINER_BURST : CONTAINER_BURST / 2))
		return true;
	/* The compiler can see that the class is in range, but the verifier cannot. */
	barrier_var(class);
	return rare && class < LB_WAITS_LENGTH_CLASSES &&
	       spend(&account->reserves[class], now, RESERVE_RATE, RESERVE_BURST);
}

/* Whether to send the wait that `task` has just ended. Counts it as dropped if not. */
static __noinline bool admit(struct cpu *cpu, const struct lb_waits_thread *thread,
			     struct task_struct *task)
{
	uint64_t cgroup = cgroup_id_of(task), duration = cpu->running_since - thread->since;
	uint64_t *payer = bpf_map_lookup_elem(&payers, &cgroup);
	/* A thread can be preempted anywhere, so there the place says nothing. */
	uint64_t place = thread->runnable_since == thread->since ? 0 : place_of(task);
	struct lb_waits_account *account = account_of(task, cgroup);

	if (within_budget(cpu, payer ? *payer : cgroup, mix(place, thread->flags), duration)) {
		return true;
	}
	if (account)
		__sync_fetch_and_add(&account->totals.dropped, 1);
	__sync_fetch_and_add(&status.dropped, 1);
	return false;
}
