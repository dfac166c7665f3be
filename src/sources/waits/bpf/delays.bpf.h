/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Adds up, by cgroup, the time that threads queue for a CPU.
 *
 * The recorder empties the table at each reading, so it need only hold a second's cgroups. A tenant
 * with more than its share of them gets one account for all the rest, and so loses nothing but the
 * division among its nested containers.
 */
#pragma once

#include "capture/bpf/sample_shares.bpf.h"
#include "cause.bpf.h"

/* Adding to an account touches memory that CPUs share, so it is done in lumps. */
#define DELAY_LUMP 500000

DEFINE_MAP(accounts, HASH, uint64_t, struct lb_waits_account, 1);

/* Never written. It is too large for the stack. */
static struct lb_waits_account blank_account SEC(".data.blank");

/* A quarter of the table is left for the accounts of whole tenants. */
static bool may_open_account(uint64_t tenant)
{
	struct lb_bpf_tenant_key key = {tenant, LB_BPF_NO_SAMPLER};
	struct sample_account *share = sample_account_of(&key);

	if (!share)
		return false;
	if (share->harvests != control.readings)
		*share = (struct sample_account){.harvests = control.readings};
	if (!lb_share_admits(share->held, 1, status.opened - control.opened_before,
			     config.account_count / 4 * 3))
		return false;
	share->held++;
	__sync_fetch_and_add(&status.opened, 1);
	return true;
}

static __noinline struct lb_waits_account *account_of(struct task_struct *task, uint64_t cgroup)
{
	struct lb_waits_account *account = bpf_map_lookup_elem(&accounts, &cgroup);
	uint64_t tenant, key;

	if (account)
		return account;
	tenant = tenant_of(task);
	key = may_open_account(tenant) ? cgroup : tenant | LB_WAITS_WHOLE_TENANT;
	bpf_map_update_elem(&accounts, &key, &blank_account, BPF_NOEXIST);
	return bpf_map_lookup_elem(&accounts, &key);
}

static __noinline void book_lump(struct task_struct *task, uint64_t delay, uint64_t now)
{
	uint64_t cgroup = cgroup_id_of(task);
	struct lb_waits_account *account = account_of(task, cgroup);

	if (!account) {
		__sync_fetch_and_add(&status.unbooked, 1);
		return;
	}
	account->witness = (uint64_t)visible_pid(task) << 32 | visible_tid(task);
	account->witness_cgroup = cgroup;
	__sync_fetch_and_add(&account->delay, delay);
	account->steps[now / LB_WAITS_STEP % LB_WAITS_STEPS] =
		(struct lb_waits_step){now, account->delay};
}

static __always_inline void book_delay(struct lb_waits_thread *thread, struct task_struct *task,
				       uint64_t now)
{
	uint64_t delay = now - thread->runnable_since;
	uint64_t throttled = delay >= DELAY_LUMP ? throttled_so_far(thread, task) : 0;

	if (delay > throttled)
		thread->unbooked_delay += delay - throttled;
	if (thread->unbooked_delay < DELAY_LUMP)
		return;
	if (in_scope(task))
		book_lump(task, thread->unbooked_delay, now);
	thread->unbooked_delay = 0;
}
