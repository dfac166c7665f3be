#include "symbols/address_index.h"

#include "base/collections/radix_sort.h"

#define ITEMS_PER_BUCKET 3
#define FEWEST_ITEMS 64

static uint64_t key_at(const char *item, size_t key_size)
{
	return key_size == sizeof(uint32_t) ? lb_radix_key(item, sizeof(uint32_t))
					    : lb_radix_key(item, sizeof(uint64_t));
}

void lb_address_index_build(struct lb_address_index *index, const void *items, uint32_t count,
			    size_t size, size_t key_size)
{
	const char *bytes = items;

	lb_address_index_release(index);
	if (count < FEWEST_ITEMS)
		return;

	uint64_t base = key_at(bytes, key_size);
	uint64_t span = key_at(bytes + (count - 1) * size, key_size) - base;
	unsigned shift = 0;

	while (span >> shift >= count / ITEMS_PER_BUCKET)
		shift++;

	size_t buckets = (span >> shift) + 1;
	uint32_t *counts = calloc(buckets + 1, sizeof(*counts));

	if (!counts)
		return;
	for (size_t i = 0; i < count; i++)
		counts[((key_at(bytes + i * size, key_size) - base) >> shift) + 1] = i + 1;
	for (size_t i = 1; i <= buckets; i++)
		counts[i] = LB_MAX(counts[i], counts[i - 1]);
	*index = (struct lb_address_index){counts, buckets, base, shift};
}

void lb_address_index_release(struct lb_address_index *index)
{
	free(index->counts);
	*index = (struct lb_address_index){0};
}
