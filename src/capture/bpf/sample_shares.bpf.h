/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * For samples whose rate the recorded programs choose. Each tenant has a rate of its own, and once
 * copies are being cut short, the rest of a ring goes by base/share_rule.h. CPUs race to update
 * an account, at worst letting a few more through.
 */
#pragma once

#include "base/rate_limit.h"
#include "capture/bpf/sample.bpf.h"
#include "capture/bpf/tenant.bpf.h"

#define MAX_REFUSALS 1024

struct sample_account {
	struct lb_rate_limit limit;
	uint64_t harvests;
	uint64_t held; /* since that harvest, of rings that were past their mark */
};

DEFINE_MAP(sample_accounts, LRU_HASH, struct lb_bpf_tenant_key, struct sample_account,
	   LB_BPF_MAX_CGROUPS);
DEFINE_MAP(refusals, HASH, struct lb_bpf_tenant_key, struct lb_bpf_refusal, MAX_REFUSALS);

static __always_inline struct sample_account *sample_account_of(struct lb_bpf_tenant_key *key)
{
	struct sample_account *account = bpf_map_lookup_elem(&sample_accounts, key);

	if (account)
		return account;
	bpf_map_update_elem(&sample_accounts, key, &(struct sample_account){0}, BPF_NOEXIST);
	return bpf_map_lookup_elem(&sample_accounts, key);
}

static __noinline void refuse(struct lb_bpf_control *control, struct lb_bpf_tenant_key *key,
			      uint64_t now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct lb_bpf_refusal *refusal = bpf_map_lookup_elem(&refusals, key);

	if (refusal) {
		__sync_fetch_and_add(&refusal->count, 1);
		return;
	}

	struct lb_bpf_refusal first = {1, now, cgroup_id_of(task), visible_pid(task),
				       visible_tid(task)};

	if (bpf_map_update_elem(&refusals, key, &first, BPF_NOEXIST))
		__sync_fetch_and_add(&control->dropped, 1);
	else
		__sync_fetch_and_add(&control->refusals, 1);
}

/* Takes room for one sample, if the tenant's share allows. A `plentiful` kind gets half of it. */
static __always_inline bool take_share(const struct lb_bpf_control *control,
				       const struct ring_use *use, struct sample_account *account,
				       bool plentiful)
{
	uint64_t amount = control->shortest_copy + LB_BPF_RECORD_OVERHEAD;

	if (account->harvests != control->harvests) {
		account->harvests = control->harvests;
		account->held = 0;
	}
	if (use->unread <= control->cut_at)
		return true;
	if (!lb_share_admits(account->held << plentiful, amount, use->unread - control->cut_at,
			     control->full_at - control->cut_at))
		return false;
	account->held += amount;
	return true;
}

/* Whether the current task may send one more. If not, the loss is noted as its tenant's. */
static __noinline __attribute__((unused)) bool admit_sample(uint32_t sampler)
{
	struct lb_bpf_control *control = control_of(sampler);
	struct lb_bpf_tenant_key key = {tenant_of(bpf_get_current_task_btf()), sampler};
	uint64_t now = bpf_ktime_get_ns();
	struct sample_account *account;
	struct ring_use *use;

	if (!control || !(use = use_of(sampler, control)))
		return false;
	if (!(account = sample_account_of(&key)))
		return true;
	if (!lb_rate_spend(&account->limit, now, LB_SAMPLE_COST, LB_SAMPLE_BURST))
		key.reason = LB_BPF_OVER_RATE;
	else if (!take_share(control, use, account, false))
		key.reason = LB_BPF_OVER_SHARE;
	else
		return true;
	refuse(control, &key, now);
	return false;
}
