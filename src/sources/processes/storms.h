/*
 * Keeps a fork storm from filling the history. Tenants share a rate of execs and exits, and what is
 * beyond it is added up by container, program, parent and outcome. Nothing is dropped until there
 * are too many different sums.
 */
#pragma once

#include "base/fair_rate.h"
#include "capture/context.h"
#include "model/tenant.h"

/* Set `capture`, and zero the rest. */
struct lb_storms {
	struct lb_capture *capture;
	struct lb_fair_rate rate;
	struct lb_map sums;
	struct lb_shares shares;
	struct lb_tenant_losses losses;
};

/* Hands the event over, or adds it to a sum. */
struct lb_error *lb_storms_put(struct lb_storms *storms, const struct lb_event *event);
/* Hands the sums over. It must be called before the catalog is next cleared. */
struct lb_error *lb_storms_flush(struct lb_storms *storms);
void lb_storms_release(struct lb_storms *storms);
