/* Time is nanoseconds in a uint64_t. Every event is on CLOCK_MONOTONIC. */
#pragma once

#include <time.h>

#include "base/macros.h"

#define LB_MICROSECOND ((uint64_t)1000)
#define LB_MILLISECOND (1000 * LB_MICROSECOND)
#define LB_SECOND (1000 * LB_MILLISECOND)
#define LB_MINUTE (60 * LB_SECOND)
#define LB_HOUR (60 * LB_MINUTE)
#define LB_FOREVER UINT64_MAX

static inline uint64_t lb_nanoseconds(struct timespec time)
{
	return time.tv_sec * LB_SECOND + time.tv_nsec;
}

static inline struct timespec lb_timespec(uint64_t nanoseconds)
{
	return (struct timespec){nanoseconds / LB_SECOND, nanoseconds % LB_SECOND};
}

static inline uint64_t lb_read_clock(clockid_t clock)
{
	struct timespec now = {0};

	clock_gettime(clock, &now);
	return lb_nanoseconds(now);
}

static inline uint64_t lb_now(void)
{
	return lb_read_clock(CLOCK_MONOTONIC);
}
