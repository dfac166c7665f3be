/*
 * Rules by file offset, direct-mapped. A miss costs about a microsecond, so the cache stays small:
 * it starts empty, and doubles whenever it has missed as often as it has slots, up to `limit`.
 */
#pragma once

#include "binary/unwind/rule.h"

struct lb_cached_rule {
	uint64_t key; /* the offset plus one, so that zeroes are an empty slot */
	struct lb_rule rule;
};

struct lb_rule_cache {
	struct lb_cached_rule *slots;
	size_t capacity;
	size_t limit;
	size_t misses;
};

static inline struct lb_cached_rule *lb_rule_cache_slot(const struct lb_rule_cache *cache,
							uint64_t offset)
{
	return &cache->slots[(offset * 0x9e3779b97f4a7c15 >> 40) & (cache->capacity - 1)];
}

static inline const struct lb_rule *lb_rule_cache_get(const struct lb_rule_cache *cache,
						      uint64_t offset)
{
	const struct lb_cached_rule *slot;

	if (!cache->capacity)
		return NULL;
	slot = lb_rule_cache_slot(cache, offset);
	return slot->key == offset + 1 ? &slot->rule : NULL;
}

/* Without memory the rule is simply not kept. */
void lb_rule_cache_put(struct lb_rule_cache *cache, uint64_t offset, const struct lb_rule *rule);
void lb_rule_cache_release(struct lb_rule_cache *cache);
