#include "base/shares.h"

bool lb_shares_take(struct lb_shares *shares, lb_tenant_id tenant, uint64_t amount)
{
	if (amount && !lb_map_put(&shares->held, tenant, lb_shares_held(shares, tenant) + amount))
		return false;
	shares->total += amount;
	return true;
}

void lb_shares_give_back(struct lb_shares *shares, lb_tenant_id tenant, uint64_t amount)
{
	uint64_t held = lb_shares_held(shares, tenant);

	shares->total -= LB_MIN(held, amount);
	if (held > amount)
		lb_map_probe(&shares->held, tenant)->value -= amount;
	else
		lb_map_remove(&shares->held, tenant);
}

lb_tenant_id lb_shares_loser(const struct lb_shares *shares, lb_tenant_id asker, uint64_t amount)
{
	struct lb_map_entry most = {asker, {lb_shares_held(shares, asker) + amount}};

	lb_map_for_each(entry, &shares->held)
		if (entry->value > most.value)
			most = *entry;
	return most.key;
}

bool lb_shares_admit(struct lb_shares *shares, lb_tenant_id tenant, uint64_t amount)
{
	return lb_share_admits(lb_shares_held(shares, tenant), amount, shares->total,
			       shares->bound) &&
	       lb_shares_take(shares, tenant, amount);
}

uint64_t lb_fair_level(const struct lb_shares *demands)
{
	uint64_t level = 0, before;

	if (demands->total <= demands->bound)
		return UINT64_MAX;
	/* What those under the level leave is split among the rest, which raises the level. */
	do {
		uint64_t left = demands->bound, above = 0;

		before = level;
		lb_map_for_each(entry, &demands->held) {
			if (entry->value <= level)
				left -= entry->value;
			else
				above++;
		}
		level = left / LB_MAX(above, 1);
	} while (level > before);
	return before;
}

void lb_shares_clear(struct lb_shares *shares)
{
	lb_map_clear(&shares->held);
	shares->total = 0;
}

void lb_shares_release(struct lb_shares *shares)
{
	lb_map_release(&shares->held);
	shares->total = 0;
}
