#include "binary/code_ranges.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/shortage.h"

/* A tree node, and what malloc adds to it and to the range. */
#define OVERHEAD 48

/* Ranges that overlap compare equal. Those in the tree never do. */
static int compare_ranges(const void *left, const void *right)
{
	const struct lb_code_range *a = left, *b = right;

	return a->last < b->first ? -1 : a->first > b->last;
}

struct lb_code_range *lb_code_ranges_overlap(const struct lb_code_ranges *ranges, uint64_t first,
					     uint64_t last)
{
	struct lb_code_range key = {first, last};
	struct lb_code_range **node = tfind(&key, &ranges->tree, compare_ranges);

	return node ? *node : NULL;
}

static size_t cost(const char *name)
{
	return sizeof(struct lb_code_range) + strlen(name) + 1 + OVERHEAD;
}

static bool is_valid(uint64_t start, uint64_t size)
{
	return size && size - 1 <= UINT64_MAX - start;
}

void lb_code_ranges_evict(struct lb_code_ranges *ranges, uint64_t start, uint64_t size)
{
	struct lb_code_range *old;

	while (is_valid(start, size) &&
	       (old = lb_code_ranges_overlap(ranges, start, start + size - 1))) {
		tdelete(old, &ranges->tree, compare_ranges);
		ranges->memory -= cost(old->name);
		free(old);
	}
}

struct lb_code_range *lb_code_ranges_add(struct lb_code_ranges *ranges, uint64_t start,
					 uint64_t size, const char *name)
{
	size_t name_size = strlen(name) + 1;

	if (!is_valid(start, size))
		return NULL;
	lb_code_ranges_evict(ranges, start, size);
	if (ranges->memory + cost(name) > LB_CODE_RANGES_MAX_MEMORY) {
		ranges->overflowed = true;
		return NULL;
	}

	struct lb_code_range *range = lb_watched(malloc(sizeof(*range) + name_size));

	if (!range)
		return NULL;
	*range = (struct lb_code_range){start, start + size - 1};
	memcpy(range->name, name, name_size);
	if (!lb_watched(tsearch(range, &ranges->tree, compare_ranges))) {
		free(range);
		return NULL;
	}
	ranges->memory += cost(name);
	return range;
}

const char *lb_code_ranges_find(const struct lb_code_ranges *ranges, uint64_t address)
{
	const struct lb_code_range *range = lb_code_ranges_overlap(ranges, address, address);

	return range ? range->name : NULL;
}

void lb_code_ranges_release(struct lb_code_ranges *ranges)
{
	tdestroy(ranges->tree, free);
	*ranges = (struct lb_code_ranges){0};
}
