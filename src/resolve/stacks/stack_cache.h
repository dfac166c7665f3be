/*
 * lb_resolve_sample() for an archive, whose names never change: what was worked out a moment ago is
 * found again by a hash of all that it was worked out from. The table is direct-mapped and small.
 * What it forgets, the catalog still has, so the catalog must not be cleared.
 */
#pragma once

#include "resolve/resolver.h"

struct lb_recall;

/* Borrows the resolver. NULL without memory. */
struct lb_recall *lb_recall_new(struct lb_resolver *resolver);
void lb_recall_free(struct lb_recall *recall);

/*
 * Gives the sample's digest, and starts to fetch what is known of it. Done for several samples at a
 * time, and whatever happens between them, it makes their misses of the cache overlap.
 */
uint64_t lb_recall_expect(struct lb_recall *recall, const struct lb_sample *sample);
void lb_recall_sample(struct lb_recall *recall, const struct lb_sample *sample, uint64_t digest,
		      struct lb_event *event);

/* Call these after any change to the resolver's tasks or cgroups, and to the kernel's code. */
void lb_recall_forget_tasks(struct lb_recall *recall);
void lb_recall_forget_kernel(struct lb_recall *recall);
