#include "store/history/allowance.h"

#include "base/clock.h"

#define BYTES_PER_EVENT 12
#define MAX_DEBTORS 16384
/* Keeps sums of times far from overflow. */
#define MAX_PERIOD (365 * 24 * LB_HOUR)

static uint64_t tenant_of(const struct lb_catalog *catalog, const struct lb_event *event)
{
	const struct lb_container *container =
		lb_get_container(catalog, lb_get_task(catalog, event->at[LB_COL_TASK])->container);

	return (container->owner ? lb_get_container(catalog, container->owner) : container)
		->instance;
}

bool lb_allowance_spend(struct lb_allowance *allowance, const struct lb_catalog *catalog,
			const struct lb_event *event)
{
	uint64_t tenant = tenant_of(catalog, event);
	uint64_t period = LB_MIN(allowance->period, MAX_PERIOD);
	uint64_t size = BYTES_PER_EVENT + strlen(lb_get_string(catalog, event->at[LB_COL_NAME]));
	uint64_t repaid_at = lb_map_get(&allowance->repaid_at, tenant);

	if (size > allowance->bytes || (!repaid_at && allowance->repaid_at.count >= MAX_DEBTORS))
		return false;
	repaid_at = LB_MAX(repaid_at, allowance->now) + size * (period / allowance->bytes) + 1;
	return repaid_at - allowance->now <= period &&
	       lb_map_put(&allowance->repaid_at, tenant, repaid_at);
}

static bool is_repaid(struct lb_map_entry *entry, void *now)
{
	return entry->value <= *(uint64_t *)now;
}

void lb_allowance_advance(struct lb_allowance *allowance, uint64_t now)
{
	allowance->now = now;
	if (allowance->repaid_at.count)
		lb_map_remove_if(&allowance->repaid_at, is_repaid, &now);
}

void lb_allowance_release(struct lb_allowance *allowance)
{
	lb_map_release(&allowance->repaid_at);
}
