/*
 * The one way to read bytes that came from outside: files, rings, shared memory.
 *
 * A length check at every read is easy to forget and hides the format being parsed. Here a read
 * past the end gives zero (or NULL), sets `failed` and makes every later read fail too. So a parser
 * reads like the format's description, and checks `failed` before it acts on what it has read.
 * Integers are little-endian and need no alignment.
 */
#pragma once

#include <string.h>

#include "base/macros.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "lookback assumes little-endian");

struct lb_cursor {
	const uint8_t *next;
	const uint8_t *end;
	bool failed;
};

static inline struct lb_cursor lb_cursor_over(const void *bytes, size_t size)
{
	const uint8_t *start = bytes ? bytes : (const void *)"";

	return (struct lb_cursor){.next = start, .end = start + (bytes ? size : 0)};
}

static inline size_t lb_cursor_left(const struct lb_cursor *cursor)
{
	return cursor->end - cursor->next;
}

static inline void lb_cursor_fail(struct lb_cursor *cursor)
{
	cursor->failed = true;
	cursor->end = cursor->next;
}

static inline const void *lb_cursor_take(struct lb_cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->next;

	if (size > lb_cursor_left(cursor)) {
		lb_cursor_fail(cursor);
		return NULL;
	}
	cursor->next += size;
	return start;
}

static inline const void *lb_cursor_take_array(struct lb_cursor *cursor, uint64_t count,
					       size_t item_size)
{
	uint64_t size;

	return lb_cursor_take(cursor,
			      __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

/* A cursor over the next `size` bytes, which this one skips. */
static inline struct lb_cursor lb_cursor_split(struct lb_cursor *cursor, uint64_t size)
{
	struct lb_cursor part = lb_cursor_over(lb_cursor_take(cursor, size), size);

	part.failed = cursor->failed;
	return part;
}

#define LB_DEFINE_CURSOR_READ(bits)                                                                \
	static inline uint##bits##_t lb_cursor_u##bits(struct lb_cursor *cursor)                   \
	{                                                                                          \
		uint##bits##_t value = 0;                                                          \
		const void *bytes = lb_cursor_take(cursor, sizeof(value));                         \
		if (bytes)                                                                         \
			memcpy(&value, bytes, sizeof(value));                                      \
		return value;                                                                      \
	}
LB_DEFINE_CURSOR_READ(8)
LB_DEFINE_CURSOR_READ(16)
LB_DEFINE_CURSOR_READ(32)
LB_DEFINE_CURSOR_READ(64)

/* Unsigned LEB128. */
static inline uint64_t lb_cursor_varint(struct lb_cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = lb_cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return cursor->failed ? 0 : value;
	}
	lb_cursor_fail(cursor);
	return 0;
}

/* A NUL-terminated string, in place; "" on failure. */
static inline const char *lb_cursor_string(struct lb_cursor *cursor)
{
	size_t length = strnlen((const char *)cursor->next, lb_cursor_left(cursor));
	const char *text = lb_cursor_take(cursor, length + 1);

	return text ? text : "";
}
