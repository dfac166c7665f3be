/*
 * What the pipeline worked out a moment ago, found again by a hash of all that it was worked out
 * from. The table is direct-mapped and small. Nothing is ever invalidated: a change makes for other
 * keys, and what the table forgets, the catalog still has.
 */
#pragma once

#include "base/collections/hash.h"
#include "base/collections/intern.h"
#include "perf/chain.h"

#define LB_STACK_CACHE_MAX_SLOTS 32768

struct lb_cache_slot {
	uint64_t key;
	lb_id id; /* of a stack or a frame */
	uint32_t detail;
};

struct lb_stack_cache {
	struct lb_cache_slot *slots;
	size_t mask; /* their number, less one */
};

/* It may hold another key. */
static inline struct lb_cache_slot *lb_cache_slot(const struct lb_stack_cache *cache, uint64_t key)
{
	return &cache->slots[key & cache->mask];
}

static inline const struct lb_cache_slot *lb_cache_find(const struct lb_stack_cache *cache,
							uint64_t key)
{
	return lb_cache_slot(cache, key)->key == key ? lb_cache_slot(cache, key) : NULL;
}

static inline void lb_cache_put(struct lb_stack_cache *cache, struct lb_cache_slot slot)
{
	*lb_cache_slot(cache, slot.key) = slot;
}

/* The digest alone chooses the slot, so that this can be fetched before the state is known. */
static inline uint64_t lb_cache_key(uint64_t digest, uint64_t state)
{
	return digest ^ state * LB_STACK_CACHE_MAX_SLOTS;
}

static inline uint64_t lb_hash_chain(uint64_t hash, struct lb_chain chain)
{
	size_t i = chain.length % 2;

	if (i)
		hash = lb_hash_u64(hash ^ lb_chain_at(chain, 0));
	/* Two addresses a multiplication. Nobody can make a factor 0 without knowing the seed. */
	for (; i < chain.length; i += 2) {
		__uint128_t product = (__uint128_t)(hash ^ lb_chain_at(chain, i)) *
				      (lb_hash_seed ^ lb_chain_at(chain, i + 1));

		hash = (uint64_t)(product >> 64) ^ (uint64_t)product;
	}
	return lb_hash_u64(hash ^ chain.length);
}
