/*
 * Sorting by address or time. With qsort(), a binary's tables take longer than all the rest of
 * opening it.
 */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define LB_MAX_RADIX 2048

static inline uint64_t lb_radix_key(const char *item, size_t key_size)
{
	uint64_t key = 0;

	memcpy(&key, item, key_size);
	return key;
}

/*
 * Sorts items that begin with an unsigned number of `key_size` bytes. Equal ones keep their order.
 * False without memory. It is inlined so that the sizes are constants.
 */
__attribute__((always_inline)) static inline bool lb_radix_sort(void *items, uint32_t count,
								size_t size, size_t key_size)
{
	char *from = items, *spare = malloc(count * size + 1), *to = spare;
	uint64_t varying = 0, mask = (count < LB_MAX_RADIX ? 128 : LB_MAX_RADIX) - 1;

	if (!spare)
		return false;
	for (size_t i = 1; i < count; i++)
		varying |= lb_radix_key(from + i * size, key_size) ^ lb_radix_key(from, key_size);
	while (varying) {
		unsigned shift = __builtin_ctzll(varying);
		uint32_t places[LB_MAX_RADIX];
		char *sorted = to;

		memset(places, 0, (mask + 1) * sizeof(*places));
		for (size_t i = 0; i < count; i++)
			places[(lb_radix_key(from + i * size, key_size) >> shift) & mask]++;
		for (uint32_t digit = 0, place = 0; digit <= mask; digit++) {
			uint32_t share = places[digit];

			places[digit] = place;
			place += share;
		}
		for (const char *item = from; item < from + count * size; item += size)
			memcpy(to + size * places[(lb_radix_key(item, key_size) >> shift) & mask]++,
			       item, size);
		to = from;
		from = sorted;
		varying &= ~(mask << shift);
	}
	if (from != items)
		memcpy(items, from, count * size);
	free(spare);
	return true;
}
