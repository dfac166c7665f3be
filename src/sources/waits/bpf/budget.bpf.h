/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Bounds each container's rate of waits, so that what is dropped is what it has plenty of.
 *
 * A wait's kind is its place in the code, its state and its rough length. Frequent kinds may spend
 * half of the container's budget, and of its share of the ring, which leaves the rest to rare
 * ones. Should rare kinds spend it all, each length still has a small reserve of its own.
 *
 * CPUs race to update a budget, at worst letting a few more waits through.
 */
#pragma once

#include "capture/bpf/sample_shares.bpf.h"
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

DEFINE_MAP(kinds, ARRAY, uint32_t, struct kind, 1 << KIND_BITS);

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

static bool spend_reserve(uint64_t tenant, uint32_t class, uint64_t now)
{
	struct lb_bpf_tenant_key key = {tenant, LB_BPF_WAITS, 1 + class};
	struct sample_account *reserve = sample_account_of(&key);

	return reserve && spend(&reserve->limit, now, RESERVE_RATE, RESERVE_BURST);
}

/* Whether to send the wait that the current task has ended. If not, its tenant gets a gap. */
static __noinline bool admit(const struct lb_waits_record *wait)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct lb_bpf_control *ring = control_of(LB_BPF_WAITS);
	struct lb_bpf_tenant_key key = {tenant_of(task), LB_BPF_WAITS};
	uint64_t now = wait->until, class = length_class(now - wait->since);
	/* A thread can be preempted anywhere, so there the place says nothing. */
	uint64_t place = wait->runnable_since == wait->since ? 0 : place_of(task);
	bool rare = is_rare(mix(mix(mix(place, wait->flags), key.tenant), class), now);
	struct sample_account *account;
	struct ring_use *use;

	if (!ring || !(use = use_of(LB_BPF_WAITS, ring)))
		return false;
	if (!(account = sample_account_of(&key)))
		return true;
	if (!spend(&account->limit, now, CONTAINER_RATE,
		   rare ? CONTAINER_BURST : CONTAINER_BURST / 2) &&
	    !(rare && spend_reserve(key.tenant, class, now)))
		key.reason = LB_BPF_OVER_RATE;
	else if (!take_share(ring, use, account, !rare))
		key.reason = LB_BPF_OVER_SHARE;
	else
		return true;
	refuse(ring, &key, now);
	return false;
}
