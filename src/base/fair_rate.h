/*
 * A rate limit that tenants share, by the rule of base/shares.h. While the bucket has something,
 * anybody may spend it. Once it is empty, only those go on who have spent little of late. Together
 * they can take about half of the rate, and the debt that they add holds the others off for longer.
 *
 * Amounts are times, as in base/rate_limit.h. Set `burst`, and zero the rest.
 */
#pragma once

#include "base/rate_limit.h"
#include "base/shares.h"

struct lb_fair_rate {
	uint64_t burst;
	struct lb_rate_limit all;
	struct lb_shares spent; /* it halves twice in the time of a burst */
	uint64_t halved_at;
};

static inline void lb_fair_rate_forget(struct lb_fair_rate *rate, uint64_t now)
{
	uint64_t half_life = rate->burst / 2, halvings = (now - rate->halved_at) / half_life;
	struct lb_shares rest = {half_life};

	if (!halvings && rate->spent.bound)
		return;
	lb_map_for_each(entry, &rate->spent.held)
		lb_shares_take(&rest, entry->key, entry->value >> LB_MIN(halvings, 63));
	lb_shares_release(&rate->spent);
	rate->spent = rest;
	rate->halved_at = now;
}

/* For work whose cost shows only afterward, and is then charged. */
static inline bool lb_fair_rate_allows(struct lb_fair_rate *rate, lb_tenant_id tenant, uint64_t now)
{
	lb_fair_rate_forget(rate, now);
	return lb_rate_allows(&rate->all, now, rate->burst) ||
	       lb_shares_held(&rate->spent, tenant) <= lb_fair_level(&rate->spent);
}

static inline void lb_fair_rate_charge(struct lb_fair_rate *rate, lb_tenant_id tenant, uint64_t now,
				       uint64_t cost)
{
	lb_fair_rate_forget(rate, now);
	lb_rate_charge(&rate->all, now, cost);
	lb_shares_take(&rate->spent, tenant, cost);
}

static inline void lb_fair_rate_release(struct lb_fair_rate *rate)
{
	lb_shares_release(&rate->spent);
}
