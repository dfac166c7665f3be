#include "sources/cpu/thinning.h"

unsigned lb_thinning_plan(struct lb_thinning *thinning, unsigned slowdown)
{
	struct lb_thinning next = {.factor = slowdown};
	bool any_quiet = false;

	thinning->demands.bound = thinning->demands.total / slowdown;

	uint64_t level = lb_fair_level(&thinning->demands);

	lb_map_for_each(demand, &thinning->demands.held) {
		lb_shares_take(&next.demands, demand->key, demand->value / 2);
		if (demand->value <= level)
			any_quiet = true;
		else
			lb_map_put(&next.busy, demand->key,
				   lb_map_get(&thinning->busy, demand->key) ?: 1);
	}
	lb_thinning_release(thinning);
	*thinning = next;
	if (any_quiet)
		return 1;
	lb_map_release(&thinning->busy);
	return slowdown;
}

/* One of each few, at random: threads that take turns would otherwise always give the same. */
unsigned lb_thinning_draw(struct lb_thinning *thinning, lb_tenant_id tenant, uint64_t period)
{
	uint64_t number = lb_map_get(&thinning->busy, tenant);
	unsigned factor = thinning->factor;

	lb_shares_take(&thinning->demands, tenant, period);
	if (!number)
		return 1;
	lb_map_put(&thinning->busy, tenant, number + 1);
	return number % factor == lb_hash_u64(number / factor) % factor ? factor : 0;
}

void lb_thinning_release(struct lb_thinning *thinning)
{
	lb_shares_release(&thinning->demands);
	lb_map_release(&thinning->busy);
}
