#include "sources/marks/tenant.h"

#include "base/clock.h"

#define CREDIT_PER_SECOND (4 * LB_MIB)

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

static lb_id outermost(const struct lb_catalog *catalog, lb_id container)
{
	lb_id owner = lb_get_container(catalog, container)->owner;

	return owner ? owner : container;
}

struct lb_marks_tenant *lb_tenant_of(struct lb_map *tenants, const struct lb_catalog *catalog,
				     lb_id container)
{
	uint64_t key = lb_get_container(catalog, outermost(catalog, container))->instance;
	struct lb_marks_tenant *tenant = lb_map_get_or_add(tenants, key, sizeof(*tenant));

	if (tenant && !tenant->credit.clock)
		lb_tenant_earn(tenant, lb_now());
	return tenant;
}

void lb_tenant_earn(struct lb_marks_tenant *tenant, uint64_t now)
{
	uint64_t earned = now / LB_MILLISECOND * CREDIT_PER_SECOND / 1000;

	tenant->credit.clock = LB_MAX(tenant->credit.clock, earned);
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

	if (tally->several_tasks) {
		lb_id container = outermost(catalog, lb_get_task(catalog, task)->container);
		struct lb_task whole = {.pid = -1,
					.tid = -1,
					.container = container,
					.cgroup = lb_get_container(catalog, container)->cgroup};

		gap.task = lb_add_task(catalog, whole);
	}
	return lb_gap_event(catalog, &gap);
}
