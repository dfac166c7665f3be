/* Binary search. A macro, so that the comparison is inlined in hot loops. */
#pragma once

#include <stddef.h>

/*
 * How many of `count` items come before the one that is sought. `is_before` is an expression in
 * the variable that `index` names: true for some first items, and false for all the rest.
 *
 *	size_t early = LB_COUNT_BEFORE(times.count, i, times.items[i] < noon);
 */
#define LB_COUNT_BEFORE(count, index, is_before)                                                   \
	({                                                                                         \
		size_t low_ = 0;                                                                   \
		/* By a mask: as a branch, each step would be a toss of a coin. */                 \
		for (size_t left_ = (count); left_; left_ /= 2) {                                  \
			size_t index = low_ + left_ / 2;                                           \
			low_ += (left_ - left_ / 2) & -(size_t) !!(is_before);                     \
		}                                                                                  \
		low_;                                                                              \
	})
