/*
 * Tells a container's ordinary marks from its floods. Marks are the one stream whose rate a tenant
 * chooses, so floods get a ring of their own, where they overwrite nobody else's.
 */
#pragma once

#include "base/collections/map.h"
#include "model/event.h"

/* Each outermost container may spend `bytes` at once, and earns them back over `period`. */
struct lb_allowance {
	uint64_t bytes;
	uint64_t period;
	uint64_t now;
	struct lb_map full_at; /* of the rate limits that are not full, by container instance */
};

/* Charges the event to its container. False, with no charge, if that cannot afford it. */
bool lb_allowance_spend(struct lb_allowance *allowance, const struct lb_catalog *catalog,
			const struct lb_event *event);
/* The recorder's clock drives it, since a tenant chooses its own marks' times. */
void lb_allowance_advance(struct lb_allowance *allowance, uint64_t now);
void lb_allowance_release(struct lb_allowance *allowance);
