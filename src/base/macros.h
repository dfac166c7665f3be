/* Small generic helpers that C lacks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LB_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LB_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#define LB_CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* These evaluate their arguments twice. */
#define LB_MIN(a, b) ((a) < (b) ? (a) : (b))
#define LB_MAX(a, b) ((a) > (b) ? (a) : (b))
#define LB_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define LB_CACHE_LINE 64
#define LB_KIB ((uint64_t)1 << 10)
#define LB_MIB ((uint64_t)1 << 20)
#define LB_GIB ((uint64_t)1 << 30)

/* a - b, or 0 where that would be negative. */
static inline uint64_t lb_sub_or_zero(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}
