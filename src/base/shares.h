/*
 * The one rule for all that tenants share: when a bounded thing is full, the tenant that holds the
 * most of it loses first. model/tenant.h says who a tenant is, and reports what it lost.
 *
 * There are no fixed quotas, so a tenant that is alone has the whole. The rule has three forms:
 *
 * - What can be taken back, as in a table or a cache: lb_shares_loser() says from whom.
 * - What cannot, as in a ring or a queue: lb_shares_admit(), or base/share_rule.h in BPF.
 * - What is dealt out in rounds, as work is: lb_fair_level().
 *
 * Not thread-safe.
 */
#pragma once

#include "base/collections/map.h"
#include "base/share_rule.h"

typedef uint64_t lb_tenant_id;

#define LB_HOST_TENANT ((lb_tenant_id)0)

/* Who holds how much of one thing, in any unit. Set `bound`, and zero the rest. */
struct lb_shares {
	uint64_t bound;
	uint64_t total;
	struct lb_map held; /* by tenant; only those that hold some */
};

static inline uint64_t lb_shares_held(const struct lb_shares *shares, lb_tenant_id tenant)
{
	return lb_map_get(&shares->held, tenant);
}

static inline bool lb_shares_fit(const struct lb_shares *shares, uint64_t amount)
{
	return amount <= lb_sub_or_zero(shares->bound, shares->total);
}

/* Only keeps count, even past the bound. False without memory, with nothing taken. */
bool lb_shares_take(struct lb_shares *shares, lb_tenant_id tenant, uint64_t amount);
void lb_shares_give_back(struct lb_shares *shares, lb_tenant_id tenant, uint64_t amount);

/*
 * Who must give something up if `asker` is to have `amount` more: whoever would then hold the most.
 * In a tie it is the asker, so that equals do not take turns to evict each other.
 */
lb_tenant_id lb_shares_loser(const struct lb_shares *shares, lb_tenant_id asker, uint64_t amount);
/* Takes `amount` if lb_share_admits() allows it. */
bool lb_shares_admit(struct lb_shares *shares, lb_tenant_id tenant, uint64_t amount);
/*
 * Where each holding is a demand: the most that any one may have, so that all fit the bound and
 * those who ask for less get all of it (max-min fairness). UINT64_MAX if all fit as they are.
 */
uint64_t lb_fair_level(const struct lb_shares *demands);

/* Nobody holds anything. Both keep the bound. */
void lb_shares_clear(struct lb_shares *shares);
void lb_shares_release(struct lb_shares *shares);
