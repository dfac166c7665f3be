/*
 * A hash table from any 64-bit key to a number or a pointer, neither of which may be zero: zero
 * means "absent". All zeroes is an empty map. The order of iteration differs between runs.
 */
#pragma once

#include "base/collections/hash.h"

struct lb_map_entry {
	uint64_t key;
	union {
		uint64_t value;
		void *pointer;
	};
};

struct lb_map {
	struct lb_map_entry *entries;
	size_t count;
	size_t capacity;
};

/* The entry that holds `key`, or the free one where it would go. The map must have capacity. */
static inline struct lb_map_entry *lb_map_probe(const struct lb_map *map, uint64_t key)
{
	size_t mask = map->capacity - 1;
	size_t index = lb_hash_u64(key) & mask;

	while (map->entries[index].value && map->entries[index].key != key)
		index = (index + 1) & mask;
	return &map->entries[index];
}

static inline uint64_t lb_map_get(const struct lb_map *map, uint64_t key)
{
	return map->count ? lb_map_probe(map, key)->value : 0;
}

static inline void *lb_map_get_pointer(const struct lb_map *map, uint64_t key)
{
	return (void *)(uintptr_t)lb_map_get(map, key);
}

/* Adds or replaces. False without memory. */
bool lb_map_put(struct lb_map *map, uint64_t key, uint64_t value);
bool lb_map_put_pointer(struct lb_map *map, uint64_t key, void *pointer);
/* The pointer at `key`, or `size` new zeroed bytes that are put there. NULL without memory. */
void *lb_map_get_or_add(struct lb_map *map, uint64_t key, size_t size);
void lb_map_remove(struct lb_map *map, uint64_t key);
/* Removes each entry for which `drop` is true. `drop` may see an entry that it keeps twice. */
void lb_map_remove_if(struct lb_map *map, bool (*drop)(struct lb_map_entry *entry, void *context),
		      void *context);
void lb_map_clear(struct lb_map *map);
void lb_map_release(struct lb_map *map);
/* Frees each pointer too. */
void lb_map_release_all(struct lb_map *map);

static inline struct lb_map_entry *lb_map_used_from(const struct lb_map *map, size_t index)
{
	for (; index < map->capacity; index++)
		if (map->entries[index].value)
			return &map->entries[index];
	return NULL;
}

/* The body must neither add nor remove entries. */
#define lb_map_for_each(entry, map)                                                                \
	for (struct lb_map_entry *entry = lb_map_used_from(map, 0); entry;                         \
	     entry = lb_map_used_from(map, entry - (map)->entries + 1))
