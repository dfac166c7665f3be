/* A sample's call chain, taken apart at the markers that say whose addresses follow. */
#pragma once

#include <string.h>

#include "perf/record.h"

/* Addresses without markers, innermost first. They need no alignment. */
struct lb_chain {
	const void *addresses;
	size_t length;
};

static inline uint64_t lb_chain_at(struct lb_chain chain, size_t index)
{
	uint64_t address;

	memcpy(&address, (const char *)chain.addresses + index * sizeof(address), sizeof(address));
	return address;
}

/* All but the first `count`, which it must have. */
static inline struct lb_chain lb_chain_after(struct lb_chain chain, size_t count)
{
	return (struct lb_chain){(const char *)chain.addresses + count * sizeof(uint64_t),
				 chain.length - count};
}

static inline bool lb_sample_in_user_mode(const struct lb_sample *sample)
{
	return (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
}

static inline bool lb_sample_in_kernel(const struct lb_sample *sample)
{
	return (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

/* Without a chain, the sample's own address is one. Both parts point into the sample. */
void lb_chain_split(const struct lb_sample *sample, struct lb_chain *kernel, struct lb_chain *user);
