#include "recorder/triggers/series.h"

#include "base/clock.h"
#include "model/tenant.h"

static uint64_t add_name(uint64_t key, const struct lb_catalog *catalog, lb_id id)
{
	const struct lb_container *container = lb_get_container(catalog, id);

	key = lb_series_key(key, lb_get_string(catalog, container->pod_namespace));
	return lb_series_key(key, lb_get_string(catalog, container->runtime ? container->name
									    : container->cgroup));
}

uint64_t lb_service_key(const struct lb_catalog *catalog, lb_id container)
{
	lb_id outermost = lb_outermost(catalog, container);
	uint64_t key = add_name(0, catalog, outermost);

	return outermost == container ? key : add_name(key, catalog, container);
}

void *lb_series_add(struct lb_series_table *table, uint64_t bound, uint64_t key, size_t size,
		    lb_tenant_id tenant)
{
	table->shares.bound = bound;
	if (!lb_shares_admit(&table->shares, tenant, 1))
		return NULL;

	struct lb_series_head *series = lb_map_get_or_add(&table->series, key, size);

	if (series)
		series->tenant = tenant;
	else
		lb_shares_give_back(&table->shares, tenant, 1);
	return series;
}

struct expiry {
	struct lb_shares *shares;
	uint64_t now;
};

static bool free_if_expired(struct lb_map_entry *entry, void *context)
{
	const struct expiry *expiry = context;
	struct lb_series_head *series = entry->pointer;

	if (series->expires > expiry->now)
		return false;
	lb_shares_give_back(expiry->shares, series->tenant, 1);
	free(series);
	return true;
}

void lb_series_expire(struct lb_series_table *table, uint64_t now)
{
	lb_map_remove_if(&table->series, free_if_expired, &(struct expiry){&table->shares, now});
}

void lb_series_release(struct lb_series_table *table)
{
	lb_series_expire(table, LB_FOREVER);
	lb_map_release(&table->series);
	lb_shares_release(&table->shares);
}
