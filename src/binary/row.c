/*
 * A row as bytes: `changed`, the return column and the signal flag, then the CFA's place and that
 * of each changed register. A place is its kind, its number, and eight bytes: an offset, or the
 * size of the expression that follows.
 */
#include "binary/row.h"

struct writer {
	uint8_t *bytes;
	size_t capacity;
	size_t size; /* goes on counting past the capacity */
};

static bool has_expression(const struct lb_place *place)
{
	return place->kind == LB_PLACE_AT_EXPRESSION || place->kind == LB_PLACE_IS_EXPRESSION;
}

static void put(struct writer *writer, const void *bytes, size_t size)
{
	if (writer->size + size <= writer->capacity)
		memcpy(writer->bytes + writer->size, bytes, size);
	writer->size += size;
}

static void put_place(struct writer *writer, const struct lb_place *place)
{
	uint64_t value = has_expression(place) ? place->expression_size : (uint64_t)place->offset;

	put(writer, (uint8_t[]){place->kind, place->number}, 2);
	put(writer, &value, sizeof(value));
	if (has_expression(place))
		put(writer, place->expression, place->expression_size);
}

size_t lb_row_write(const struct lb_row *row, void *bytes, size_t capacity)
{
	struct writer writer = {bytes, capacity};

	put(&writer, &row->changed, sizeof(row->changed));
	put(&writer, (uint8_t[]){row->return_column, row->signal_frame}, 2);
	put_place(&writer, &row->cfa);
	for (uint32_t left = row->changed; left; left &= left - 1)
		put_place(&writer, &row->places[__builtin_ctz(left)]);
	return writer.size <= capacity ? writer.size : 0;
}

static void read_place(struct lb_cursor *bytes, struct lb_place *place)
{
	place->kind = lb_cursor_u8(bytes);
	place->number = lb_cursor_u8(bytes);
	place->offset = (int64_t)lb_cursor_u64(bytes);
	if (has_expression(place)) {
		place->expression_size = place->offset;
		place->expression = lb_cursor_take(bytes, place->offset);
	} else if (place->kind == LB_PLACE_UNCHANGED || place->kind > LB_PLACE_REGISTER) {
		lb_cursor_fail(bytes);
	}
}

bool lb_row_read(struct lb_cursor bytes, struct lb_row *row)
{
	row->changed = lb_cursor_u32(&bytes);
	row->return_column = lb_cursor_u8(&bytes);
	row->signal_frame = lb_cursor_u8(&bytes);
	read_place(&bytes, &row->cfa);
	for (uint32_t left = row->changed; left; left &= left - 1)
		read_place(&bytes, &row->places[__builtin_ctz(left)]);
	return !bytes.failed && !lb_cursor_left(&bytes) && row->return_column < LB_REGISTER_COUNT;
}

int64_t lb_read_sleb128(struct lb_cursor *cursor)
{
	size_t before = lb_cursor_left(cursor);
	uint64_t value = lb_cursor_varint(cursor);
	size_t bits = 7 * (before - lb_cursor_left(cursor));

	if (bits && bits < 64 && value >> (bits - 1))
		value |= UINT64_MAX << bits;
	return (int64_t)value;
}
