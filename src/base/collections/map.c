#include "base/collections/map.h"

#include <stdlib.h>
#include <string.h>

#include "base/shortage.h"

static bool grow(struct lb_map *map)
{
	struct lb_map grown = {.count = map->count, .capacity = LB_MAX(map->capacity * 2, 8)};

	grown.entries = lb_watched(calloc(grown.capacity, sizeof(*grown.entries)));
	if (!grown.entries)
		return false;
	lb_map_for_each(entry, map)
		*lb_map_probe(&grown, entry->key) = *entry;
	free(map->entries);
	*map = grown;
	return true;
}

bool lb_map_put(struct lb_map *map, uint64_t key, uint64_t value)
{
	if (map->count * 3 >= map->capacity * 2 && !grow(map))
		return false;

	struct lb_map_entry *entry = lb_map_probe(map, key);

	map->count += !entry->value;
	*entry = (struct lb_map_entry){.key = key, .value = value};
	return true;
}

bool lb_map_put_pointer(struct lb_map *map, uint64_t key, void *pointer)
{
	return lb_map_put(map, key, (uintptr_t)pointer);
}

void *lb_map_get_or_add(struct lb_map *map, uint64_t key, size_t size)
{
	void *pointer = lb_map_get_pointer(map, key);

	if (pointer)
		return pointer;
	pointer = lb_watched(calloc(1, size));
	if (pointer && lb_map_put_pointer(map, key, pointer))
		return pointer;
	free(pointer);
	return NULL;
}

/* Shifts later entries back into the hole, so that weeks of churn leave no tombstones. */
static void remove_at(struct lb_map *map, size_t hole)
{
	size_t mask = map->capacity - 1;

	for (size_t next = (hole + 1) & mask; map->entries[next].value; next = (next + 1) & mask) {
		size_t home = lb_hash_u64(map->entries[next].key) & mask;

		if (((next - home) & mask) >= ((next - hole) & mask)) {
			map->entries[hole] = map->entries[next];
			hole = next;
		}
	}
	map->entries[hole].value = 0;
	map->count--;
}

void lb_map_remove(struct lb_map *map, uint64_t key)
{
	if (lb_map_get(map, key))
		remove_at(map, lb_map_probe(map, key) - map->entries);
}

void lb_map_remove_if(struct lb_map *map, bool (*drop)(struct lb_map_entry *entry, void *context),
		      void *context)
{
	for (size_t index = 0; index < map->capacity; index++)
		while (map->entries[index].value && drop(&map->entries[index], context))
			remove_at(map, index);
}

void lb_map_clear(struct lb_map *map)
{
	if (map->count)
		memset(map->entries, 0, map->capacity * sizeof(*map->entries));
	map->count = 0;
}

void lb_map_release(struct lb_map *map)
{
	free(map->entries);
	*map = (struct lb_map){0};
}

void lb_map_release_all(struct lb_map *map)
{
	lb_map_for_each(entry, map)
		free(entry->pointer);
	lb_map_release(map);
}
