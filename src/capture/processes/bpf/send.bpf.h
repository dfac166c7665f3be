/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Puts records into the ring, within their tenant's share of it.
 *
 * The tables here are caches of one word for each entry, so that no CPU sees half of another's
 * write, and a collision only costs a record or a wakeup too many.
 */
#pragma once

#include "abi.h"
#include "capture/bpf/tenant.bpf.h"
#include "types.bpf.h"

#define CACHE_SLOTS 1024
#define MAX_TENANTS 1024
/* Of the clock's nanoseconds: about a second, and about a sixteenth. */
#define SECOND_SHIFT 30
#define MOMENT_SHIFT 26

const volatile struct lb_hook_config config = {0};
struct lb_hook_control control = {0};

struct {
	__uint(type, RING_BUFFER_MAP);
	__uint(max_entries, 1);
} process_ring SEC(".maps");

static uint64_t seen[CACHE_SLOTS];
static uint64_t refused[CACHE_SLOTS];

static struct share {
	uint64_t owner; /* a tenant in a round */
	uint64_t held;
} shares[MAX_TENANTS];

static __always_inline uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

/* True the first time that it is asked. */
static __always_inline bool is_news(uint64_t key)
{
	uint64_t *slot = &seen[key % CACHE_SLOTS];

	if (*slot == key)
		return false;
	*slot = key;
	return true;
}

/* Stands for one program of one process. */
static __always_inline uint64_t image_of(const struct task_struct *task)
{
	return mix(mix(task->tgid, more_of(task->group_leader)->start_time),
		   more_of(task)->self_exec_id);
}

static __always_inline uint32_t namespace_of(const struct task_struct *task)
{
	return task->nsproxy->cgroup_ns->ns.inum;
}

/* False for a task that the recorder's PID namespace does not show. */
static __noinline bool begin(struct lb_hook_head *head, enum lb_hook_kind kind,
			     const struct task_struct *task, uint64_t now)
{
	bool initial = pid_namespace && !pid_namespace_level;

	*head = (struct lb_hook_head){
		.time = now,
		.cgroup = cgroup_of_typed(task)->kn->id,
		.pid = initial ? task->tgid : visible_pid(task),
		.tid = initial ? task->pid : visible_tid(task),
		.cgroup_namespace = namespace_of(task),
		.kind = kind,
	};
	return head->tid;
}

/* Two tenants that meet in a slot each start it afresh, and meet no more in the next round. */
static __always_inline struct share *share_of(const struct task_struct *task)
{
	uint64_t owner = mix(mix(0, tenant_by_bpf_loop(task)), control.round);
	struct share *share = &shares[owner % MAX_TENANTS];

	if (share->owner != owner)
		*share = (struct share){owner, 0};
	return share;
}

/* For the current task. It is not static, so that the verifier goes through it only once. */
__noinline int admit(uint32_t class, uint64_t size, uint64_t unread)
{
	/* Data stops sooner, so that it never costs its own tenant a function's name. */
	uint64_t bound = config.ring_size / 4 * (class == LB_HOOK_DATA_MAPPINGS ? 3 : 4);
	struct share *share = share_of(bpf_get_current_task_btf());

	if (!lb_share_admits(share->held, size, unread, bound))
		return false;
	__sync_fetch_and_add(&share->held, size);
	return true;
}

static __always_inline bool put(void *record, uint64_t size, bool wakes)
{
	if (!bpf_ringbuf_output(&process_ring, record, size,
				wakes ? RING_FORCE_WAKEUP : RING_NO_WAKEUP))
		return true;
	__sync_fetch_and_add(&control.dropped, 1);
	return false;
}

static __always_inline uint64_t refusal_of(const struct task_struct *task, enum lb_hook_class class)
{
	return mix(mix(image_of(task), class), control.round);
}

static __always_inline bool is_refused(const struct task_struct *task, enum lb_hook_class class)
{
	uint64_t refusal = refusal_of(task, class);

	return refused[refusal % CACHE_SLOTS] == refusal;
}

/* One small record stands for this one, and for all of its class and process in this round. */
static __noinline void refuse(const struct task_struct *task, enum lb_hook_class class,
			      struct lb_hook_head *head)
{
	uint64_t refusal = refusal_of(task, class);

	head->kind = LB_HOOK_REFUSAL;
	head->detail = class;
	if (put(head, sizeof(*head), true))
		refused[refusal % CACHE_SLOTS] = refusal;
}

/* `head` starts the record, which is about `task`. False if the recorder will not get it. */
static __noinline bool send(const struct task_struct *task, enum lb_hook_class class,
			    struct lb_hook_head *head, uint64_t size, bool wakes)
{
	uint64_t unread = bpf_ringbuf_query(&process_ring, RING_UNREAD_BYTES);
	/* Until then nobody is near a share, and finding the tenant is not worth its cost. */
	bool filling = unread > config.ring_size / 8;

	if (is_refused(task, class))
		return false;
	if (filling && class != LB_HOOK_NEVER_REFUSED &&
	    !admit(class, size + RING_HEADER_SIZE, unread)) {
		refuse(task, class, head);
		return false;
	}
	if (filling && control.woken_round != control.round) {
		control.woken_round = control.round;
		wakes = true;
	}
	return put(head, size, wakes);
}
