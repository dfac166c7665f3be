/*
 * A recorder's data is mostly in no cache: another CPU wrote it, or it was last used a second ago.
 * Misses that are asked for together take about as long as one.
 */
#pragma once

#include <stddef.h>

#define LB_CACHE_LINE 64

/* Into the second level, which can wait for more lines at once than the first. */
static inline void lb_prefetch(const void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += LB_CACHE_LINE)
		__builtin_prefetch((const char *)bytes + at, 0, 2);
	/* gcc takes a function that only prefetches for one without effect, and drops its calls. */
	__asm__ volatile("");
}
