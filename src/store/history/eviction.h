/*
 * Makes a full stream ring take its room from the tenants that hold the most of it (base/shares.h).
 *
 * A ring can only give up its oldest segment, in which all tenants are mixed. So a little before
 * that would be overwritten it is decoded, and the events of those who hold no more than a fair
 * share are carried to the ring's new end. The others' become gaps that name them. A ring that is
 * large enough for its span never comes here, and a tenant that is alone has all of it.
 */
#pragma once

#include "model/tenant.h"
#include "store/history/stream_ring.h"

/* What the stream rings of one history have in common. All zeroes to begin with. */
struct lb_evictions {
	uint64_t kept_since; /* what ends before this need be neither carried nor reported */
	struct lb_tenant_losses losses;
};

/* Frees some of a ring that is nearly full. After a failure, the gap is everybody's. */
struct lb_error *lb_evict(struct lb_evictions *evictions, struct lb_stream_ring *ring);
/* Adds the gaps for all that was evicted since the last call to `gaps`, the ring of that stream. */
struct lb_error *lb_evictions_report(struct lb_evictions *evictions, struct lb_stream_ring *gaps);
