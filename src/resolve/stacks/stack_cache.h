/*
 * lb_resolve_sample() for a file finder, whose names never change: what was worked out a moment ago
 * is found again by a hash of all that it was worked out from. The table is direct-mapped and
 * small. What it forgets, the catalog still has, so the catalog must not be cleared.
 */
#pragma once

#include "resolve/state.h"

struct lb_stack_cache;

/* Borrows the resolver. NULL without memory. */
struct lb_stack_cache *lb_stack_cache_new(struct lb_resolver *resolver);
void lb_stack_cache_free(struct lb_stack_cache *cache);

/*
 * Gives the sample's digest, and starts to fetch what is known of it. Done for several samples at a
 * time, and whatever happens between them, it makes their misses of the cache overlap.
 */
uint64_t lb_stack_cache_expect(struct lb_stack_cache *cache, const struct lb_sample *sample);
void lb_stack_cache_sample(struct lb_stack_cache *cache, const struct lb_sample *sample,
			   uint64_t digest, struct lb_event *event);

/* Call these after any change to the resolver's tasks or cgroups, and to the kernel's code. */
void lb_stack_cache_forget_tasks(struct lb_stack_cache *cache);
void lb_stack_cache_forget_kernel(struct lb_stack_cache *cache);
