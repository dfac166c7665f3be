/*
 * An address that is being looked up, and how far around it the answer holds. Every comparison of
 * the address goes through here and narrows that range, so that the range is right by construction
 * however many symbols, unwind entries and special cases had a say.
 */
#pragma once

#include "base/macros.h"

/* With only the address set, it keeps track of nothing. */
struct lb_lookup {
	uint64_t address;
	uint64_t below; /* it holds for this many addresses below, and so many above */
	uint64_t above;
};

/* Whether the address is `boundary` or higher. */
static inline bool lb_lookup_reaches(struct lb_lookup *lookup, uint64_t boundary)
{
	bool reaches = lookup->address >= boundary;

	if (reaches)
		lookup->below = LB_MIN(lookup->below, lookup->address - boundary);
	else
		lookup->above = LB_MIN(lookup->above, boundary - lookup->address - 1);
	return reaches;
}

static inline bool lb_lookup_within(struct lb_lookup *lookup, uint64_t start, uint64_t size)
{
	if (size) {
		lb_lookup_reaches(lookup, start);
		lb_lookup_reaches(lookup, start + size);
	}
	return lookup->address - start < size;
}

/* For an answer that holds for this address alone. */
static inline void lb_lookup_pin(struct lb_lookup *lookup)
{
	lookup->below = lookup->above = 0;
}
