/*
 * Interning: equal values get equal, dense ids, in order of first appearance. Id 0 is always there
 * and stands for nothing: the all-zero row, or the empty string. Without memory, adding gives 0 and
 * sets `failed`, which the owner checks before it trusts the ids.
 */
#pragma once

#include "base/collections/vector.h"

typedef uint32_t lb_id;

struct lb_intern_index {
	struct lb_intern_slot *slots;
	size_t capacity;
};

#define LB_ROW_MAX_SIZE 128

/* Rows of one size, compared byte by byte: they must have no padding. Set `row_size`, zero the
 * rest. */
struct lb_rows {
	size_t row_size;
	uint8_t *bytes; /* row 1 first */
	size_t stored;
	size_t capacity;
	struct lb_intern_index index;
	bool failed;
};

lb_id lb_rows_add(struct lb_rows *rows, const void *row);
void lb_rows_release(struct lb_rows *rows);
size_t lb_rows_memory(const struct lb_rows *rows);

/* One more than the highest id. */
static inline size_t lb_rows_count(const struct lb_rows *rows)
{
	return rows->stored + 1;
}

extern const uint64_t lb_zero_row[LB_ROW_MAX_SIZE / sizeof(uint64_t)];

/* The address is good until the next lb_rows_add(). */
static inline const void *lb_rows_get(const struct lb_rows *rows, lb_id id)
{
	return id ? (const void *)(rows->bytes + (id - 1) * rows->row_size) : lb_zero_row;
}

/* Strings of any bytes but NUL. They never move. All zeroes is an empty table. */
struct lb_strings {
	LB_VECTOR(const char *) texts; /* string 1 first */
	LB_VECTOR(char *) blocks;
	char *free_space;
	size_t free_size;
	size_t block_bytes;
	struct lb_intern_index index;
	bool failed;
};

/* Takes at most `length` bytes: fewer where there is a NUL among them. */
lb_id lb_strings_add(struct lb_strings *strings, const char *text, size_t length);
/* 0 where the string is absent. */
lb_id lb_strings_find(const struct lb_strings *strings, const char *text);
void lb_strings_release(struct lb_strings *strings);
size_t lb_strings_memory(const struct lb_strings *strings);

static inline size_t lb_strings_count(const struct lb_strings *strings)
{
	return strings->texts.count + 1;
}

static inline const char *lb_strings_get(const struct lb_strings *strings, lb_id id)
{
	return id ? strings->texts.items[id - 1] : "";
}
