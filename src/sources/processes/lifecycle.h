/*
 * Containers' starts and ends, and which took the place of which.
 *
 * No runtime is asked: a container starts with the first process that is seen in it, and ends with
 * its last. Going through all processes each second would cost much, so each container has a
 * witness, its oldest process, and they are listed only when one of those has gone.
 *
 * A rolling deploy starts the new container before it ends the old, and names can come late. So a
 * replacement is an event of its own, at the time when both have happened.
 */
#pragma once

#include "base/fair_rate.h"
#include "capture/context.h"
#include "model/tenant.h"

/* Set `capture`, and zero the rest. */
struct lb_lifecycle {
	struct lb_capture *capture;
	struct lb_map alive;
	LB_VECTOR(struct lb_known_container *) ended;
	struct lb_shares ended_shares;
	struct lb_catalog rows; /* theirs, since the capture's is cleared */
	struct lb_fair_rate rate;
	struct lb_tenant_losses losses;
	uint64_t listed_at;
	uint64_t changed_at;
	uint64_t version; /* of the scope and the namespaces, at that listing */
};

/* Takes note of the containers that are already there. */
struct lb_error *lb_lifecycle_begin(struct lb_lifecycle *lifecycle, uint64_t now);
/* For each exec and exit, in order of time. */
struct lb_error *lb_lifecycle_see(struct lb_lifecycle *lifecycle, const struct lb_event *event);
/* Once the queue has come to `now`. */
struct lb_error *lb_lifecycle_review(struct lb_lifecycle *lifecycle, uint64_t now);
void lb_lifecycle_release(struct lb_lifecycle *lifecycle);
