#include "sources/waits/bpf/cgroup_totals.h"

#include <bpf/bpf.h>

static void post_delay(struct lb_waits_container *tally, const struct lb_waits_account *totals,
		       uint64_t now)
{
	uint64_t posted = 0;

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

static struct lb_error *post(struct lb_waits_totals *totals, uint64_t key,
			     const struct lb_waits_account *account, uint64_t now)
{
	pid_t pid = account->witness >> 32, tid = (int32_t)account->witness;
	struct lb_waits_container *tally;
	lb_id task;

	if (tid <= 0)
		return NULL;
	task = lb_resolve_task(totals->capture->resolver, pid, tid, account->witness_cgroup, now);
	tally = lb_waits_totals_of(totals, task, key & LB_WAITS_WHOLE_TENANT);
	if (!tally)
		return lb_error_no_memory();
	post_delay(tally, account, now);
	return NULL;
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
	if (accounts->status.unbooked != before.unbooked)
		LB_TRY(lb_capture_loss(accounts->totals.capture, LB_STREAM_COUNTER, gap.range,
				       "too many cgroups"));
	if (accounts->status.untracked == before.untracked)
		return NULL;
	gap.reason = "no kernel memory for a thread";
	gap.count = LB_ABSENT;
	return lb_capture_gap(accounts->totals.capture, &gap);
}

static struct lb_error *read_all(struct lb_waits_accounts *accounts, uint64_t now)
{
	struct lookback_waits *skeleton = accounts->skeleton;
	uint32_t count = LB_BPF_MAX_CGROUPS, position;
	struct lb_error *error = NULL;

	LB_TRY(report_failures(accounts, now));
	/* ENOENT says that this batch was the last. */
	if (bpf_map_lookup_and_delete_batch(bpf_map__fd(skeleton->maps.accounts), NULL, &position,
					    accounts->keys, accounts->values, &count, NULL) &&
	    errno != ENOENT)
		return lb_error_os(errno, "cannot read a BPF map");
	skeleton->bss->control.opened_before = skeleton->bss->status.opened;
	skeleton->bss->control.readings++;
	for (size_t i = 0; i < count; i++)
		lb_error_keep_first(&error, post(&accounts->totals, accounts->keys[i],
						 &accounts->values[i], now));
	return error;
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
	lb_waits_totals_release(&accounts->totals);
}
