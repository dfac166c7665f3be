/*
 * Names for code that comes and goes. New code can only be where old code has been freed, so a
 * range evicts the whole of every range that it touches. All zeroes is an empty set.
 */
#pragma once

#include "model/range.h"

/* Beyond this, new ranges still evict but are not kept. */
#define LB_CODE_RANGES_MAX_MEMORY (16 * LB_MIB)

struct lb_code_range {
	uint64_t first;
	uint64_t last;
	struct lb_range added; /* at some moment in this range; for the owner to set */
	char name[];
};

struct lb_code_ranges {
	void *tree;
	size_t memory;
	bool overflowed;
};

/* NULL if it is not kept. */
struct lb_code_range *lb_code_ranges_add(struct lb_code_ranges *ranges, uint64_t start,
					 uint64_t size, const char *name);
void lb_code_ranges_evict(struct lb_code_ranges *ranges, uint64_t start, uint64_t size);
/* Any one that overlaps these addresses, or NULL. */
struct lb_code_range *lb_code_ranges_overlap(const struct lb_code_ranges *ranges, uint64_t first,
					     uint64_t last);
/* NULL outside every range. Good until the set changes. */
const char *lb_code_ranges_find(const struct lb_code_ranges *ranges, uint64_t address);
void lb_code_ranges_release(struct lb_code_ranges *ranges);
