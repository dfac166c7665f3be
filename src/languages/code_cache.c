#include "languages/code_cache.h"

#include <stdio.h>

#include "base/shortage.h"

/* How far one walk may take a tenant past the bound. */
#define OVERDRAFT (4 * LB_MIB)
/* The allocator's header and the slots in the map. */
#define OVERHEAD 48

struct lb_cached_code {
	struct lb_vm_code code;
	struct lb_cached_code *next_dropped;
	uint64_t used; /* in this walk */
	uint32_t memory;

	/* For one generation of the catalog: its names, and the frame that it last made. */
	lb_id function, file, module, frame;
	uint32_t line, flags;
	uint64_t generation;

	uint64_t bytes[];
};

struct lb_vm_code *lb_code_cache_get(struct lb_code_cache *cache, uint64_t key)
{
	struct lb_cached_code *entry = lb_map_get_pointer(&cache->entries, key);

	if (!entry)
		return NULL;
	entry->used = cache->walks;
	return &entry->code;
}

static void free_entry(struct lb_code_cache *cache, struct lb_cached_code *entry)
{
	cache->memory -= entry->memory;
	lb_shares_give_back(cache->shares, cache->tenant, entry->memory);
	free(entry);
}

void lb_code_cache_remove(struct lb_code_cache *cache, uint64_t key)
{
	struct lb_cached_code *entry = lb_map_get_pointer(&cache->entries, key);

	if (!entry)
		return;
	lb_map_remove(&cache->entries, key);
	entry->next_dropped = cache->dropped;
	cache->dropped = entry;
}

static struct lb_cached_code *new_entry(struct lb_code_cache *cache, size_t size)
{
	size_t memory = sizeof(struct lb_cached_code) + size + OVERHEAD;
	const struct lb_shares *shares = cache->shares;

	if (shares->total + memory > shares->bound + OVERDRAFT)
		return NULL;

	struct lb_cached_code *entry = lb_watched(calloc(1, sizeof(*entry) + size));

	if (!entry || !lb_shares_take(cache->shares, cache->tenant, memory)) {
		free(entry);
		return NULL;
	}
	cache->memory += entry->memory = memory;
	entry->used = cache->walks;
	return entry;
}

/* A cut falls between two characters. */
static size_t kept_length(const char *name)
{
	size_t length = name ? strnlen(name, LB_VM_MAX_NAME - 1) : 0;

	while (length && (name[length] & 0xc0) == 0x80)
		length--;
	return length;
}

struct lb_vm_code *lb_code_cache_put(struct lb_code_cache *cache, uint64_t key,
				     const struct lb_vm_code *code)
{
	size_t function = kept_length(code->function), file = kept_length(code->file);
	struct lb_cached_code *entry =
		code->size < OVERDRAFT ? new_entry(cache, code->size + function + file + 2) : NULL;

	lb_code_cache_remove(cache, key);
	if (entry && !lb_map_put_pointer(&cache->entries, key, entry))
		free_entry(cache, LB_STEAL(entry));
	if (!entry) {
		cache->was_full = true;
		return NULL;
	}

	char *names = (char *)entry->bytes + code->size;

	if (code->data)
		memcpy(entry->bytes, code->data, code->size);
	entry->code = (struct lb_vm_code){memcpy(names, code->function ?: "", function),
					  memcpy(names + function + 1, code->file ?: "", file),
					  code->size, entry->bytes};
	return &entry->code;
}

void lb_code_cache_begin_walk(struct lb_code_cache *cache)
{
	for (struct lb_cached_code *entry; (entry = cache->dropped);) {
		cache->dropped = entry->next_dropped;
		free_entry(cache, entry);
	}
	cache->walks++;
}

struct eviction {
	struct lb_code_cache *cache;
	uint64_t used_by;
};

static bool free_if_old(struct lb_map_entry *slot, void *context)
{
	const struct eviction *eviction = context;
	struct lb_cached_code *entry = slot->pointer;

	if (entry->used > eviction->used_by)
		return false;
	free_entry(eviction->cache, entry);
	return true;
}

/* All that are older than the mean, so that evictions, which look at every entry, are rare. */
void lb_code_cache_evict(struct lb_code_cache *cache)
{
	uint64_t sum = 0;

	lb_code_cache_begin_walk(cache);
	lb_map_for_each(slot, &cache->entries)
		sum += ((struct lb_cached_code *)slot->pointer)->used;
	lb_map_remove_if(&cache->entries, free_if_old,
			 &(struct eviction){cache, sum / LB_MAX(cache->entries.count, 1)});
	if (!cache->entries.count)
		lb_map_release(&cache->entries);
}

void lb_code_cache_release(struct lb_code_cache *cache)
{
	lb_code_cache_begin_walk(cache);
	lb_map_for_each(slot, &cache->entries)
		free_entry(cache, slot->pointer);
	lb_map_release(&cache->entries);
}

static lb_id unnamed_frame(struct lb_catalog *catalog, enum lb_language_id language, uint32_t flags)
{
	char name[32];

	snprintf(name, sizeof(name), "[%s]", lb_language_name(language));

	lb_id function = lb_add_string(catalog, name);
	lb_id module =
		lb_add_module(catalog, (struct lb_module){function, .kind = LB_MODULE_SOURCE});

	return lb_add_frame(catalog, (struct lb_frame){.module = module,
						       .function = function,
						       .flags = flags | LB_FRAME_UNNAMED});
}

lb_id lb_code_frame(struct lb_catalog *catalog, struct lb_vm_code *code,
		    enum lb_language_id language, uint32_t line, uint32_t flags)
{
	flags |= language << LB_FRAME_LANGUAGE_SHIFT;
	if (!code || !*code->function)
		return unnamed_frame(catalog, language, flags);

	struct lb_cached_code *entry = LB_CONTAINER_OF(code, struct lb_cached_code, code);

	if (entry->generation != catalog->generation) {
		entry->function = lb_add_string(catalog, code->function);
		entry->file = lb_add_string(catalog, code->file);
		entry->module = lb_add_module(
			catalog, (struct lb_module){entry->file, .kind = LB_MODULE_SOURCE});
		entry->generation = catalog->generation;
		entry->frame = 0;
	}
	if (!entry->frame || entry->line != line || entry->flags != flags) {
		entry->line = line;
		entry->flags = flags;
		entry->frame =
			lb_add_frame(catalog, (struct lb_frame){0, entry->module, entry->function,
								entry->file, line, flags});
	}
	return entry->frame;
}
