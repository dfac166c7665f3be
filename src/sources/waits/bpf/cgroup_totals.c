#include "sources/waits/bpf/cgroup_totals.h"

#include <bpf/bpf.h>

#include "base/clock.h"

/* Cgroups come and go, and the program's table is small. */
#define ACCOUNT_LIFE (30 * LB_SECOND)

struct known {
	struct lb_waits_cgroup_totals totals;
	uint64_t changed_at;
};

/* Or a tenant could have as many budgets as it cared to make cgroups. */
static void share_budget(struct lb_waits_accounts *accounts, lb_id task, uint64_t cgroup)
{
	struct lb_waits_container *tally = lb_waits_totals_of(&accounts->totals, task, true);

	if (!tally || !lb_get_task(accounts->totals.capture->catalog, task)->container)
		return;
	tally->payer = tally->payer ?: cgroup;
	if (tally->payer != cgroup)
		bpf_map_update_elem(bpf_map__fd(accounts->skeleton->maps.payers), &cgroup,
				    &tally->payer, BPF_ANY);
}

static void post_delay(struct lb_waits_container *tally, uint64_t posted,
		       const struct lb_waits_cgroup_totals *totals, uint64_t now)
{
	for (uint64_t i = 1; i <= LB_WAITS_STEPS; i++) {
		struct lb_waits_step step =
			totals->steps[(now / LB_WAITS_STEP + i) % LB_WAITS_STEPS];

		/* The program may have been writing to the account while it was read. */
		if (step.delay <= posted || step.delay > totals->delay)
			continue;
		lb_waits_container_add_delay(tally, step.time, step.delay - posted);
		posted = step.delay;
	}
	if (totals->delay > posted)
		lb_waits_container_add_delay(tally, now, totals->delay - posted);
}

static struct lb_error *post(struct lb_waits_accounts *accounts, uint64_t cgroup,
			     const struct lb_waits_cgroup_totals *before,
			     const struct lb_waits_cgroup_totals *after, uint64_t now)
{
	struct lb_capture *capture = accounts->totals.capture;
	uint64_t dropped = accounts->near_pause ? 0 : after->dropped - before->dropped;
	pid_t pid = after->witness >> 32, tid = (int32_t)after->witness;
	struct lb_waits_container *tally;
	lb_id task;

	if (!cgroup || tid <= 0) {
		struct lb_gap gap = {
			LB_STREAM_WAIT, {accounts->read_at, now}, "rate limit", dropped, LB_ABSENT};

		return dropped ? lb_capture_gap(capture, &gap) : NULL;
	}
	task = lb_resolve_task(capture->resolver, pid, tid, cgroup, now);
	share_budget(accounts, task, cgroup);
	tally = lb_waits_totals_of(&accounts->totals, task, false);
	if (!tally)
		return lb_error_no_memory();
	post_delay(tally, before->delay, after, now);
	tally->dropped += dropped;
	return NULL;
}

static struct lb_error *reconcile(struct lb_waits_accounts *accounts, uint64_t cgroup,
				  const struct lb_waits_cgroup_totals *totals, uint64_t now)
{
	struct known *known = lb_map_get_or_add(&accounts->known, cgroup, sizeof(*known));
	struct lb_waits_cgroup_totals before;

	if (!known)
		return lb_error_no_memory();
	known->changed_at = known->changed_at ?: now;
	if (memcmp(&known->totals, totals, sizeof(*totals)) == 0) {
		if (cgroup && known->changed_at + ACCOUNT_LIFE < now) {
			bpf_map_delete_elem(bpf_map__fd(accounts->skeleton->maps.payers), &cgroup);
			bpf_map_delete_elem(bpf_map__fd(accounts->skeleton->maps.accounts),
					    &cgroup);
			lb_map_remove(&accounts->known, cgroup);
			free(known);
		}
		return NULL;
	}
	before = known->totals;
	*known = (struct known){*totals, now};
	return post(accounts, cgroup, &before, totals, now);
}

static struct lb_error *report_failures(struct lb_waits_accounts *accounts, uint64_t now)
{
	struct lb_waits_status before = accounts->status;
	struct lb_gap gap = {LB_STREAM_WAIT, {accounts->read_at, now}, .cpu = LB_ABSENT};

	accounts->status = accounts->skeleton->bss->status;
	if (accounts->status.unsent != before.unsent && !accounts->near_pause) {
		gap.reason = "not sent by the kernel";
		gap.count = accounts->status.unsent - before.unsent;
		LB_TRY(lb_capture_gap(accounts->totals.capture, &gap));
	}
	if (accounts->status.untracked == before.untracked)
		return NULL;
	gap.reason = "no kernel memory for a thread";
	gap.count = LB_ABSENT;
	return lb_capture_gap(accounts->totals.capture, &gap);
}

static struct lb_error *read_all(struct lb_waits_accounts *accounts, uint64_t now)
{
	uint32_t count = LB_BPF_MAX_CGROUPS, position;

	LB_TRY(report_failures(accounts, now));
	/* ENOENT says that this batch was the last. */
	if (bpf_map_lookup_batch(bpf_map__fd(accounts->skeleton->maps.accounts), NULL, &position,
				 accounts->cgroups, accounts->values, &count, NULL) &&
	    errno != ENOENT)
		return lb_error_os(errno, "cannot read a BPF map");
	for (size_t i = 0; i < count; i++)
		LB_TRY(reconcile(accounts, accounts->cgroups[i], &accounts->values[i].totals, now));
	return NULL;
}

struct lb_error *lb_waits_accounts_read(struct lb_waits_accounts *accounts, uint64_t now)
{
	LB_OWNED(lb_error) unread = read_all(accounts, now);

	accounts->read_at = now;
	accounts->near_pause = lb_capture_is_paused(accounts->totals.capture);
	LB_TRY(lb_waits_totals_flush(&accounts->totals, now));
	return LB_STEAL(unread);
}

void lb_waits_accounts_release(struct lb_waits_accounts *accounts)
{
	lb_map_release_all(&accounts->known);
	lb_waits_totals_release(&accounts->totals);
}
