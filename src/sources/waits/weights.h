/* Makes the event of a wait that was drawn (draw.h) stand for those that were not. */
#pragma once

#include "base/collections/hash.h"
#include "model/event.h"

static inline void lb_waits_weigh(struct lb_event *wait, uint64_t weight)
{
	uint64_t duration = LB_MAX(wait->at[LB_COL_DURATION], 1);
	/* Rounded at random, so that the counts add up too. */
	uint64_t count = (weight + lb_hash_u64(wait->at[LB_COL_TIME]) % duration) / duration;

	wait->at[LB_COL_WEIGHT] = weight;
	wait->at[LB_COL_STANDS_FOR] = LB_MAX(count, 2);
}
