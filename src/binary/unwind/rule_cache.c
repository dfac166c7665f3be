#include "binary/unwind/rule_cache.h"

#define FIRST_CAPACITY 64

static void grow(struct lb_rule_cache *cache)
{
	struct lb_rule_cache larger = {
		.capacity = cache->capacity ? cache->capacity * 2 : FIRST_CAPACITY,
		.limit = cache->limit,
	};

	larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return;
	for (size_t i = 0; i < cache->capacity; i++)
		if (cache->slots[i].key)
			*lb_rule_cache_slot(&larger, cache->slots[i].key - 1) = cache->slots[i];
	free(cache->slots);
	*cache = larger;
}

void lb_rule_cache_put(struct lb_rule_cache *cache, uint64_t offset, const struct lb_rule *rule)
{
	if (++cache->misses > cache->capacity && cache->capacity < cache->limit)
		grow(cache);
	if (cache->capacity)
		*lb_rule_cache_slot(cache, offset) = (struct lb_cached_rule){offset + 1, *rule};
}

void lb_rule_cache_release(struct lb_rule_cache *cache)
{
	free(cache->slots);
	*cache = (struct lb_rule_cache){.limit = cache->limit};
}
