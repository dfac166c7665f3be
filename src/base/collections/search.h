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
		size_t low_ = 0, high_ = (count);                                                  \
		while (low_ < high_) {                                                             \
			size_t index = low_ + (high_ - low_) / 2;                                  \
			if (is_before)                                                             \
				low_ = index + 1;                                                  \
			else                                                                       \
				high_ = index;                                                     \
		}                                                                                  \
		low_;                                                                              \
	})
