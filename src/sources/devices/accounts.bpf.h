/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Who owns a request or a socket, and the sums that are kept for each owner.
 *
 * The recorder empties the table of accounts at each reading, so it need only hold a second's. A
 * tenant with more than its share gets accounts without a process or a far end for all the rest,
 * so its totals stay right.
 *
 * Functions that are not static are verified once, and not at each call.
 */
#pragma once

#include "abi.h"
#include "capture/bpf/tenant.bpf.h"
#include "types.bpf.h"

struct lb_devices_control control = {0};
struct lb_devices_status status = {0};

struct holding {
	uint64_t since; /* the reading or period in which... */
	uint64_t count; /* ...it took this many */
};

struct holdings {
	struct holding accounts, files, listeners, old_sockets;
};

DEFINE_MAP(io_accounts, HASH, struct lb_io_key, struct lb_io_amounts, LB_DEVICE_ACCOUNTS);
DEFINE_MAP(io_holdings, LRU_HASH, uint64_t, struct holdings, LB_DEVICE_ACCOUNTS);

/* Never written. The stack has no room for them. */
static struct holdings no_holdings SEC(".data.blank");
static struct lb_io_amounts no_amounts SEC(".data.blank");

/* Describing a thread takes longer than all else that is done for a request. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct lb_io_owner);
} io_threads SEC(".maps");

/* The verifier lets no pointer whose type it knows pass for a number, as these functions take. */
static __always_inline uint64_t address_of(const void *pointer)
{
	uint64_t address;

	bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	return address;
}

__noinline int describe_cgroup(uint64_t address, struct lb_io_owner *owner)
{
	struct cgroup *cgroup = (void *)address;
	struct tenant_search search = {cgroup};

	if (!owner)
		return 0;
	for (int depth = 0; depth < MAX_CGROUP_DEPTH && !search_for_tenant(depth, &search); depth++)
		;
	*owner = (struct lb_io_owner){BPF_CORE_READ(cgroup, kn, id)};
	owner->tenant = search.found ?: search.cgroup ? UNKNOWN_TENANT : owner->cgroup;
	return 0;
}

__noinline int describe_task(uint64_t address, struct lb_io_owner *owner)
{
	const struct task_struct *task = (void *)address;
	const struct task_struct___io *leader = (void *)BPF_CORE_READ(task, group_leader);

	if (!owner)
		return 0;
	describe_cgroup((uint64_t)cgroup_of(task), owner);
	owner->pid = visible_pid(task);
	owner->cgroup_namespace = BPF_CORE_READ(task, nsproxy, cgroup_ns, ns.inum);
	bpf_core_read(owner->name, sizeof(owner->name), &leader->comm);
	return 0;
}

static __always_inline bool still_describes(const struct lb_io_owner *owner,
					    const struct task_struct *task)
{
	const struct task_struct___io *leader = (void *)task->group_leader;
	const uint64_t *known = (void *)owner->name;
	uint64_t name[2];

	bpf_core_read(name, sizeof(name), &leader->comm);
	return owner->cgroup == cgroup_of_typed(task)->kn->id && name[0] == known[0] &&
	       name[1] == known[1] && owner->cgroup_namespace == task->nsproxy->cgroup_ns->ns.inum;
}

/* The caller has found the current task to be in the scope. */
static __always_inline void describe_current(struct lb_io_owner *owner)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct lb_io_owner *known =
		bpf_task_storage_get(&io_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (known && still_describes(known, task)) {
		*owner = *known;
		return;
	}
	describe_task(address_of(task), owner);
	if (known)
		*known = *owner;
}

static __always_inline struct holdings *holdings_of(uint64_t tenant)
{
	struct holdings *holdings = bpf_map_lookup_elem(&io_holdings, &tenant);

	if (holdings)
		return holdings;
	bpf_map_update_elem(&io_holdings, &tenant, &no_holdings, BPF_NOEXIST);
	return bpf_map_lookup_elem(&io_holdings, &tenant);
}

/* CPUs race here, at worst letting a few more through. */
static __always_inline bool take_one(struct holding *holding, uint64_t now, uint64_t total,
				     uint64_t bound)
{
	if (holding->since != now)
		*holding = (struct holding){now};
	if (!lb_share_admits(holding->count, 1, total, bound))
		return false;
	holding->count++;
	return true;
}

/* A quarter of the table is left for the accounts of whole tenants. */
static __always_inline struct lb_io_amounts *account_of(const struct lb_io_key *wanted)
{
	/* Older kernels take a key only from the stack. */
	struct lb_io_key key = *wanted;
	struct lb_io_amounts *account = bpf_map_lookup_elem(&io_accounts, &key);
	struct holdings *holdings;

	if (account)
		return account;
	holdings = holdings_of(key.owner.tenant);
	if (!holdings ||
	    !take_one(&holdings->accounts, control.readings, status.opened - control.opened_before,
		      LB_DEVICE_ACCOUNTS / 4 * 3)) {
		key.owner = (struct lb_io_owner){wanted->owner.tenant, wanted->owner.tenant};
		if (key.kind >= LB_IO_SOCKET_REFUSED)
			key.far = (struct lb_far_end){0};
	}
	if (!bpf_map_update_elem(&io_accounts, &key, &no_amounts, BPF_NOEXIST))
		__sync_fetch_and_add(&status.opened, 1);
	return bpf_map_lookup_elem(&io_accounts, &key);
}

/* `began` is 0 for what was not timed. */
__noinline int book(const struct lb_io_key *key, uint64_t count, uint64_t bytes, uint64_t began)
{
	struct lb_io_amounts *account;
	uint64_t now;

	if (!key || control.paused)
		return 0;
	account = account_of(key);
	if (!account) {
		if (key->kind >= LB_IO_SOCKET_REFUSED)
			__sync_fetch_and_add(&status.unbooked_network, count);
		else
			__sync_fetch_and_add(&status.unbooked_disk, 1);
		return 0;
	}
	account->time = now = bpf_ktime_get_ns();
	__sync_fetch_and_add(&account->count, count);
	__sync_fetch_and_add(&account->bytes, bytes);
	if (!began)
		return 0;
	__sync_fetch_and_add(&account->latency, now - began);
	if (now - began > account->longest)
		account->longest = now - began;
	return 0;
}

/* For the kinds that are about no device or far end. */
__noinline int book_notice(const struct lb_io_owner *owner, uint32_t kind)
{
	if (owner)
		book(&(struct lb_io_key){*owner, .kind = kind}, 1, 0, 0);
	return 0;
}
