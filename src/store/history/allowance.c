#include "store/history/allowance.h"

#include "base/clock.h"
#include "base/rate_limit.h"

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
	struct lb_rate_limit limit = {lb_map_get(&allowance->full_at, tenant)};

	if (size > allowance->bytes || (!limit.full_at && allowance->full_at.count >= MAX_DEBTORS))
		return false;
	return lb_rate_spend(&limit, allowance->now, size * (period / allowance->bytes) + 1,
			     period) &&
	       lb_map_put(&allowance->full_at, tenant, limit.full_at);
}

static bool is_full(struct lb_map_entry *entry, void *now)
{
	return entry->value <= *(uint64_t *)now;
}

void lb_allowance_advance(struct lb_allowance *allowance, uint64_t now)
{
	allowance->now = now;
	if (allowance->full_at.count)
		lb_map_remove_if(&allowance->full_at, is_full, &now);
}

void lb_allowance_release(struct lb_allowance *allowance)
{
	lb_map_release(&allowance->full_at);
}
