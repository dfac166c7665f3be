/*
 * Bytes being assembled. All zeroes is an empty buffer. Running out of memory sets `failed` and
 * turns later writes into no-ops, so a writer checks once, at the end.
 */
#pragma once

#include "base/macros.h"

struct lb_buffer {
	uint8_t *bytes;
	size_t size;
	size_t capacity;
	bool failed;
};

/* Makes room for `size` more bytes and gives their address, or NULL. Does not change ->size. */
uint8_t *lb_buffer_reserve(struct lb_buffer *buffer, size_t size);
void lb_buffer_put(struct lb_buffer *buffer, const void *bytes, size_t size);
/* With its NUL, as lb_cursor_string() reads it. NULL is put as "". */
void lb_buffer_put_string(struct lb_buffer *buffer, const char *text);
/* Unsigned LEB128. */
void lb_buffer_put_varint(struct lb_buffer *buffer, uint64_t value);
void lb_buffer_printf(struct lb_buffer *buffer, const char *format, ...) LB_PRINTF(2, 3);
/* The contents with a NUL after them; "" after a failure. */
const char *lb_buffer_text(struct lb_buffer *buffer);
/* Empties the buffer and keeps its memory. */
void lb_buffer_clear(struct lb_buffer *buffer);
void lb_buffer_release(struct lb_buffer *buffer);
