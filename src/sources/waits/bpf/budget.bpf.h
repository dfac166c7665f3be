/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Bounds each container's rate of waits, so that what is dropped is what it has plenty of.
 *
 * A wait's kind is its place in the code, its state and its rough length. Frequent kinds may spend
 * half of the container's budget, and of its share of the ring, which leaves the rest to rare
 * ones. Should rare kinds spend it all, each length still has a small reserve of its own.
 * Of the waits that are refused, a few are drawn to stand for the rest.
 *
 * CPUs race to update a budget, at worst letting a few more waits through.
 */
#pragma once

#include "draws.bpf.h"

#define CONTAINER_RATE 200
#define CONTAINER_BURST 2000
#define RARE_RATE 10
#define RESERVE_RATE 2
#define RESERVE_BURST 4

static bool spend_reserve(uint64_t tenant, uint32_t class, uint64_t now)
{
	struct lb_bpf_tenant_key key = {tenant, LB_BPF_WAITS, ACCOUNTS_OF_LENGTHS + class};
	struct sample_account *reserve = sample_account_of(&key);

	return reserve && spend(&reserve->limit, now, RESERVE_RATE, RESERVE_BURST);
}

/* Whether to send the wait that the current task has ended. If not, its tenant gets a gap. */
static __noinline bool admit(struct lb_waits_record *wait)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct lb_bpf_control *ring = control_of(LB_BPF_WAITS);
	struct lb_bpf_tenant_key key = {tenant_of(task), LB_BPF_WAITS};
	uint64_t now = wait->until, class = length_class(now - wait->since);
	/* A thread can be preempted anywhere, so there the place says nothing. */
	uint64_t place = wait->runnable_since == wait->since ? 0 : place_of(task);
	uint64_t kind = mix(mix(mix(place, wait->flags), key.tenant), class);
	bool rare = !wait->weight && is_rare(kind, now, RARE_RATE);
	struct sample_account *account;
	struct ring_use *use;

	if (!ring || !(use = use_of(LB_BPF_WAITS, ring)))
		return false;
	if (!(account = sample_account_of(&key)))
		return true;
	if (!wait->weight) {
		if (!spend(&account->limit, now, CONTAINER_RATE,
			   rare ? CONTAINER_BURST : CONTAINER_BURST / 2) &&
		    !(rare && spend_reserve(key.tenant, class, now)))
			key.reason = LB_BPF_OVER_RATE;
		else if (!take_share(ring, use, account, !rare))
			key.reason = LB_BPF_OVER_SHARE;
		else
			return true;
		wait->weight = draw(task, wait, kind, now - wait->since);
	}
	if (wait->weight) {
		if (take_share(ring, use, account, !rare))
			return true;
		put_back(wait);
		key.reason = LB_BPF_OVER_SHARE;
	}
	refuse(ring, &key, now);
	return false;
}
