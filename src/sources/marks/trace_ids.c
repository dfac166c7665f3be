#include "sources/marks/trace_ids.h"

#include <nettle/base16.h>

#include "base/clock.h"
#include "model/tenant.h"

/* In each class: 500 a second, after the first 10,000. */
#define COST (2 * LB_MILLISECOND)
#define BURST (20 * LB_SECOND)
/* Not none: what its thread did meanwhile would pass for the work of a trace around it. */
#define NOT_KEPT "(not kept)"

static bool is_id(const uint8_t *id, size_t size)
{
	static const struct lb_trace_ids none;

	return memcmp(id, &none, size) != 0;
}

static lb_id add_id(struct lb_catalog *catalog, const uint8_t *id, size_t size)
{
	char digits[BASE16_ENCODE_LENGTH(sizeof(struct lb_trace_ids))];

	base16_encode_update(digits, size, id);
	return lb_strings_add(&catalog->strings, digits, BASE16_ENCODE_LENGTH(size));
}

/* Under 1 ms, and then by doubling. */
static size_t class_of(uint64_t duration)
{
	size_t class = 0;

	while (class + 1 < LB_SPAN_LENGTH_CLASSES && duration >> class >= LB_MILLISECOND)
		class ++;
	return class;
}

static bool can_afford(struct lb_trace_budget *budget, const struct lb_catalog *catalog,
		       const struct lb_event *span, uint64_t now)
{
	struct lb_fair_rate *rate = &budget->rates[class_of(span->at[LB_COL_DURATION])];
	lb_tenant_id tenant = lb_task_tenant(catalog, span->at[LB_COL_TASK]);

	now = LB_MAX(now, rate->halved_at);
	rate->burst = BURST;
	if (!lb_fair_rate_allows(rate, tenant, now))
		return false;
	lb_fair_rate_charge(rate, tenant, now, COST);
	return true;
}

bool lb_put_trace_ids(struct lb_trace_budget *budget, struct lb_catalog *catalog,
		      const struct lb_trace_ids *ids, uint64_t now, struct lb_event *span)
{
	if (!is_id(ids->trace, sizeof(ids->trace)))
		return true;
	/* Open spans are few, and are listed again and again. */
	if (!span->at[LB_COL_ONGOING] && !can_afford(budget, catalog, span, now)) {
		span->at[LB_COL_TRACE_ID] = lb_add_string(catalog, NOT_KEPT);
		return false;
	}
	span->at[LB_COL_TRACE_ID] = add_id(catalog, ids->trace, sizeof(ids->trace));
	if (is_id(ids->span, sizeof(ids->span)))
		span->at[LB_COL_SPAN_ID] = add_id(catalog, ids->span, sizeof(ids->span));
	return true;
}

void lb_trace_budget_release(struct lb_trace_budget *budget)
{
	for (size_t i = 0; i < LB_COUNT(budget->rates); i++)
		lb_fair_rate_release(&budget->rates[i]);
}
