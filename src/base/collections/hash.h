/* Hashes for in-memory tables, seeded per process so that a tenant cannot plan collisions. */
#pragma once

#include "base/macros.h"

extern uint64_t lb_hash_seed;

uint64_t lb_hash_bytes(const void *bytes, size_t size);
/* Not seeded: the same in every run and release. */
uint64_t lb_stable_hash(const void *bytes, size_t size);

static inline uint64_t lb_hash_u64(uint64_t value)
{
	__uint128_t product = (__uint128_t)(value ^ lb_hash_seed) * 0x9e3779b97f4a7c15;

	return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* Their order matters, so a result can be the first of the next pair. */
static inline uint64_t lb_hash_pair(uint64_t first, uint64_t second)
{
	return lb_hash_u64(lb_hash_u64(first) ^ second);
}
