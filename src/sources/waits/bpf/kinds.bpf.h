/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Tells waits apart without their stacks: by their place in the code and their rough length. */
#pragma once

#include "base/rate_limit.h"
#include "threads.bpf.h"

#define SECOND 1000000000ULL
#define RARE_BURST 32
#define KIND_BITS 12

/* A tenant's accounts for waits, after its main one. */
enum {
	ACCOUNT_OF_DRAWS = 1,
	ACCOUNT_OF_WAKERS,
	ACCOUNT_OF_DRAWN_WAKERS,
	ACCOUNTS_OF_LENGTHS,
};

struct kind {
	uint64_t hash;
	struct lb_rate_limit limit;
};

DEFINE_MAP(kinds, ARRAY, uint32_t, struct kind, 1 << KIND_BITS);

static bool spend(struct lb_rate_limit *limit, uint64_t now, uint64_t rate, uint64_t burst)
{
	return lb_rate_spend(limit, now, SECOND / rate, burst * (SECOND / rate));
}

/* Each class is twice as long as the one before. Without branches, for the verifier's sake. */
static uint64_t length_class(uint64_t duration)
{
	uint64_t multiple = duration / config.threshold, class = 0;

	for (int bit = 1; bit < LB_WAITS_LENGTH_CLASSES; bit++)
		class += -(multiple >> bit) >> 63;
	return class;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	return (hash ^ hash >> 29 ^ value) * 0x9e3779b97f4a7c15;
}

/*
 * Every wait is at one of a few instructions in libc. The stack pointer's offset in its page tells
 * their callers apart, and is the same in all the threads of a pool.
 */
static uint64_t place_of(struct task_struct *task)
{
	uint64_t *registers = (uint64_t *)bpf_task_pt_regs(task), pc = 0, sp = 0;

	bpf_probe_read_kernel(&pc, sizeof(pc), registers + config.pc_index);
	bpf_probe_read_kernel(&sp, sizeof(sp), registers + config.sp_index);
	return mix(pc, sp & 0xfff);
}

/* Whether it comes less than `rate` times a second. */
static bool is_rare(uint64_t hash, uint64_t now, uint64_t rate)
{
	uint32_t slot = hash >> (64 - KIND_BITS);
	struct kind *kind = bpf_map_lookup_elem(&kinds, &slot);

	if (!kind)
		return true;
	if (kind->hash != hash)
		*kind = (struct kind){.hash = hash};
	if (spend(&kind->limit, now, rate, RARE_BURST))
		return true;
	/* Or a steady flood would pass as rare several times a second, and spend the reserve. */
	kind->limit.full_at = now + SECOND * RARE_BURST / rate;
	return false;
}
