/*
 * Narrows a search among sorted addresses to a few neighbours, for a byte each. A plain binary
 * search of a large table misses the cache and mispredicts a branch at half of its steps.
 * All zeroes is an index that narrows nothing.
 */
#pragma once

#include "base/macros.h"

struct lb_address_index {
	uint32_t *counts; /* for each bucket, of the items before it */
	size_t buckets;
	uint64_t base;
	unsigned shift;
};

/* Of items that begin with an unsigned number of `key_size` bytes. It does without memory. */
void lb_address_index_build(struct lb_address_index *index, const void *items, uint32_t count,
			    size_t size, size_t key_size);
void lb_address_index_release(struct lb_address_index *index);

/* Those before *first are below `address`, and those from the result on are above it. */
static inline size_t lb_address_index_narrow(const struct lb_address_index *index, size_t count,
					     uint64_t address, size_t *first)
{
	uint64_t bucket = (address - index->base) >> index->shift;

	*first = 0;
	if (address < index->base || bucket >= index->buckets)
		return count;
	*first = index->counts[bucket];
	return index->counts[bucket + 1];
}

static inline size_t lb_address_index_memory(const struct lb_address_index *index)
{
	return index->buckets * sizeof(*index->counts);
}
