#include "sources/marks/tenant.h"

#include "base/clock.h"

#define CREDIT_PER_SECOND (4 * LB_MIB)
#define ALL_CREDIT_PER_SECOND (8 * LB_MIB)

static const char *const reasons[LB_LOSS_COUNT] = {
	[LB_LOSS_OVERWRITTEN] = "marks overwritten",
	[LB_LOSS_FLOOD] = "too many marks",
	[LB_LOSS_THREADS] = "too many threads with marks",
	[LB_LOSS_PROCESSES] = "too many processes with marks",
	[LB_LOSS_OPEN_SPANS] = "too many open spans",
	[LB_LOSS_UNREACHABLE] = "marks out of reach",
	[LB_LOSS_DAMAGED] = "marks damaged",
	[LB_LOSS_TOO_NEW] = "marks from a newer library",
};

struct lb_marks_tenant *lb_tenant_of(struct lb_map *tenants, const struct lb_catalog *catalog,
				     lb_id container)
{
	return lb_map_get_or_add(tenants, lb_container_tenant(catalog, container),
				 sizeof(struct lb_marks_tenant));
}

void lb_tenants_earn(struct lb_map *tenants, uint64_t elapsed)
{
	uint64_t microseconds = LB_MIN(elapsed, LB_HOUR) / 1000;
	uint64_t most = microseconds * CREDIT_PER_SECOND / 1000000;
	LB_CLEANUP(lb_shares_release)
	struct lb_shares debts = {microseconds * ALL_CREDIT_PER_SECOND / 1000000};

	lb_map_for_each(entry, tenants) {
		const struct lb_marks_tenant *tenant = entry->pointer;
		uint64_t debt = LB_CREDIT_FULL - lb_credit_left(&tenant->credit);

		lb_shares_take(&debts, entry->key, LB_MIN(debt, most));
	}

	uint64_t level = lb_fair_level(&debts);

	lb_map_for_each(entry, tenants)
		((struct lb_marks_tenant *)entry->pointer)->credit.clock += LB_MIN(level, most);
}

static bool free_if_idle(struct lb_map_entry *entry, void *unused)
{
	struct lb_marks_tenant *tenant = entry->pointer;

	if (tenant->arenas || lb_credit_left(&tenant->credit) < LB_CREDIT_FULL)
		return false;
	for (enum lb_mark_loss loss = 0; loss < LB_LOSS_COUNT; loss++)
		if (tenant->losses[loss].count)
			return false;
	free(tenant);
	return true;
}

void lb_tenants_trim(struct lb_map *tenants)
{
	lb_map_remove_if(tenants, free_if_idle, NULL);
}

void lb_loss_add(struct lb_loss_tally *tally, struct lb_range range, uint64_t count, lb_id task)
{
	if (!tally->count) {
		*tally = (struct lb_loss_tally){range, count, task};
		return;
	}
	tally->range.since = LB_MIN(tally->range.since, range.since);
	tally->range.until = LB_MAX(tally->range.until, range.until);
	if (__builtin_add_overflow(tally->count, count, &tally->count))
		tally->count = LB_ABSENT;
	tally->several_tasks |= tally->task != task;
}

struct lb_event lb_loss_event(struct lb_catalog *catalog, enum lb_mark_loss loss,
			      const struct lb_loss_tally *tally, lb_id task)
{
	struct lb_gap gap = {LB_STREAM_MARK, tally->range, reasons[loss],
			     tally->count,   LB_ABSENT,	   task};

	if (tally->several_tasks)
		gap.task = lb_whole_tenant(catalog, task);
	return lb_gap_event(catalog, &gap);
}
