/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A token bucket, kept as one number: the time at which it will be full again (the generic cell
 * rate algorithm). It needs no refilling and all zeroes is full, so it fits in a map's value, and
 * BPF programs use it too.
 *
 * Amounts are times. A `cost` is how long the bucket takes to earn it back: 5 ms for one of 200
 * events a second, or 50 times the CPU time of work that may have a fiftieth of a CPU. A `burst`
 * is the size of the bucket. Any clock will do that does not run backward.
 */
#pragma once

#include "base/macros.h"

struct lb_rate_limit {
	uint64_t full_at;
};

/* What has been charged and not yet earned back. */
static inline uint64_t lb_rate_debt(const struct lb_rate_limit *limit, uint64_t now)
{
	return lb_sub_or_zero(limit->full_at, now);
}

/* For work whose cost shows only afterward: it may start from this time on, and is then charged. */
static inline uint64_t lb_rate_allowed_at(const struct lb_rate_limit *limit, uint64_t burst)
{
	return lb_sub_or_zero(limit->full_at, burst);
}

static inline bool lb_rate_allows(const struct lb_rate_limit *limit, uint64_t now, uint64_t burst)
{
	return lb_rate_allowed_at(limit, burst) <= now;
}

static inline void lb_rate_charge(struct lb_rate_limit *limit, uint64_t now, uint64_t cost)
{
	limit->full_at = now + lb_rate_debt(limit, now) + cost;
}

/* For a cost that is known beforehand. False, with no charge, if the bucket has less than that. */
static inline bool lb_rate_spend(struct lb_rate_limit *limit, uint64_t now, uint64_t cost,
				 uint64_t burst)
{
	uint64_t debt = lb_rate_debt(limit, now) + cost;

	if (debt > burst)
		return false;
	limit->full_at = now + debt;
	return true;
}
