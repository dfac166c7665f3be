/* Protobuf's wire format, which is all that pprof and OTLP need of it. */
#pragma once

#include "base/collections/buffer.h"
#include "base/cursor.h"

enum lb_proto_wire {
	LB_PROTO_VARINT = 0,
	LB_PROTO_FIXED64 = 1,
	LB_PROTO_BYTES = 2,
	LB_PROTO_FIXED32 = 5,
};

/* Leaves out 0, which is what a reader takes an absent field for. */
static inline void lb_proto_put_number(struct lb_buffer *to, unsigned field, uint64_t value)
{
	if (!value)
		return;
	lb_buffer_put_varint(to, field << 3 | LB_PROTO_VARINT);
	lb_buffer_put_varint(to, value);
}

static inline void lb_proto_put_fixed64(struct lb_buffer *to, unsigned field, uint64_t value)
{
	lb_buffer_put_varint(to, field << 3 | LB_PROTO_FIXED64);
	lb_buffer_put(to, &value, sizeof(value));
}

/* The caller puts the `size` bytes after it. */
static inline void lb_proto_put_header(struct lb_buffer *to, unsigned field, size_t size)
{
	lb_buffer_put_varint(to, field << 3 | LB_PROTO_BYTES);
	lb_buffer_put_varint(to, size);
}

static inline void lb_proto_put_text(struct lb_buffer *to, unsigned field, const char *text)
{
	size_t size = strlen(text);

	lb_proto_put_header(to, field, size);
	lb_buffer_put(to, text, size);
}

/* Moves `from` into a field of `to`. */
static inline void lb_proto_nest(struct lb_buffer *to, unsigned field, struct lb_buffer *from)
{
	lb_proto_put_header(to, field, from->size);
	lb_buffer_put(to, lb_buffer_text(from), from->size);
	to->failed |= from->failed;
	from->size = 0;
}

/* The value of a message's last such field, as it is on the wire. Empty where there is none. */
static inline struct lb_cursor lb_proto_find(struct lb_cursor message, unsigned field,
					     enum lb_proto_wire wire)
{
	struct lb_cursor found = lb_cursor_over(NULL, 0);

	while (lb_cursor_left(&message)) {
		uint64_t tag = lb_cursor_varint(&message), type = tag & 7;
		struct lb_cursor value = message;

		if (type == LB_PROTO_VARINT)
			lb_cursor_varint(&message);
		else if (type == LB_PROTO_BYTES)
			value = lb_cursor_split(&message, lb_cursor_varint(&message));
		else if (type == LB_PROTO_FIXED64 || type == LB_PROTO_FIXED32)
			lb_cursor_take(&message, type == LB_PROTO_FIXED64 ? 8 : 4);
		else
			lb_cursor_fail(&message);
		if (tag == (field << 3 | wire))
			found = value;
	}
	return message.failed ? lb_cursor_over(NULL, 0) : found;
}
