/* Intervals of time. One that ends before it begins is empty. */
#pragma once

#include "base/macros.h"

/* Both ends are in it. */
struct lb_range {
	uint64_t since;
	uint64_t until;
};

#define LB_ALL_TIME ((struct lb_range){0, UINT64_MAX})
#define LB_NO_TIME ((struct lb_range){UINT64_MAX, 0})

static inline struct lb_range lb_range_join(struct lb_range a, struct lb_range b)
{
	return (struct lb_range){LB_MIN(a.since, b.since), LB_MAX(a.until, b.until)};
}

static inline bool lb_ranges_overlap(struct lb_range a, struct lb_range b)
{
	return a.since <= b.until && a.until >= b.since;
}

static inline bool lb_range_holds(struct lb_range range, uint64_t time)
{
	return time >= range.since && time <= range.until;
}

static inline uint64_t lb_range_length(struct lb_range range)
{
	return lb_sub_or_zero(range.until, range.since);
}

static inline struct lb_range lb_range_common(struct lb_range a, struct lb_range b)
{
	return (struct lb_range){LB_MAX(a.since, b.since), LB_MIN(a.until, b.until)};
}

static inline uint64_t lb_range_overlap(struct lb_range a, struct lb_range b)
{
	return lb_range_length(lb_range_common(a, b));
}

static inline struct lb_range lb_range_widen(struct lb_range range, uint64_t before, uint64_t after)
{
	return (struct lb_range){lb_sub_or_zero(range.since, before),
				 range.until + LB_MIN(after, UINT64_MAX - range.until)};
}
