/*
 * Puts a traced span's ids into its event, as long as they are affordable.
 *
 * Ids are random, so they take forty times the space of the rest of a span, and one busy service's
 * would fill the archive in minutes. Each class of lengths therefore has a rate that the tenants
 * share. What is slow is rare, and keeps its ids.
 */
#pragma once

#include "base/fair_rate.h"
#include "model/event.h"
#include "ring/mark_layout.h"

#define LB_SPAN_LENGTH_CLASSES 12

/* All zeroes to begin with. */
struct lb_trace_budget {
	struct lb_fair_rate rates[LB_SPAN_LENGTH_CLASSES];
};

/* The span has its task, duration and `ongoing`. False if it had to do without them. */
bool lb_put_trace_ids(struct lb_trace_budget *budget, struct lb_catalog *catalog,
		      const struct lb_trace_ids *ids, uint64_t now, struct lb_event *span);
void lb_trace_budget_release(struct lb_trace_budget *budget);
