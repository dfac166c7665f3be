/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The rule of base/shares.h for a ring or a queue, where nothing can be taken back and BPF programs
 * may be the ones to ask: a tenant may hold twice as much as is still free (the dynamic thresholds
 * of switches' buffers). One flood stops at two thirds of the bound, and ten leave 1/21 of it free.
 * It needs no count of the tenants, and refuses whoever holds the most first.
 */
#pragma once

#include "base/macros.h"

#define LB_HELD_PER_FREE 2

/* Whether a tenant that holds `held`, of the `total` that all do, may take `amount` more. */
static inline bool lb_share_admits(uint64_t held, uint64_t amount, uint64_t total, uint64_t bound)
{
	return total + amount <= bound && held <= LB_HELD_PER_FREE * (bound - total - amount);
}
