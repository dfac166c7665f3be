/*
 * A column of numbers is first made small, by one of three encodings, and then stored as planes:
 * every value's lowest byte, then every value's second byte, and so on. The bytes of one plane are
 * alike, which suits the compressor, and they are put together again without a branch.
 */
#include "store/codec/column.h"

#include <inttypes.h>

enum encoding {
	OFFSETS, /* from the least value; a constant needs no plane at all */
	DELTAS,	 /* from the value before */
	IDS,	 /* a new id as its step from the highest so far, an old one as itself */
	STRINGS,
};

#define CUT_MARK "..."
/* Differences blur repeated values, so they must be clearly shorter to compress better. */
#define DELTA_HANDICAP_BITS 2

static uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static uint64_t unzigzag(uint64_t code)
{
	return code >> 1 ^ -(code & 1);
}

static unsigned bit_length(uint64_t value)
{
	return value ? 64 - __builtin_clzll(value) : 0;
}

void lb_group_put(struct lb_packer *packer, const struct lb_group *group)
{
	lb_buffer_put_string(&packer->payload, group->name);
	lb_buffer_put_varint(&packer->payload, group->first_id);
	lb_buffer_put_varint(&packer->payload, group->rows);
	lb_buffer_put_varint(&packer->payload, group->columns);
	packer->rows += group->rows;
}

static void put_column_head(struct lb_buffer *out, const char *name, uint8_t encoding, size_t size)
{
	lb_buffer_put_string(out, name);
	lb_buffer_put(out, &encoding, 1);
	lb_buffer_put_varint(out, size);
}

static bool deltas_pay(const uint64_t *values, size_t count, uint64_t least)
{
	uint64_t offset_bits = 0, delta_bits = 0;

	for (size_t i = 1; i < count; i++) {
		offset_bits += bit_length(values[i] - least);
		delta_bits += bit_length(zigzag(values[i] - values[i - 1])) + DELTA_HANDICAP_BITS;
	}
	return delta_bits < offset_bits;
}

static enum encoding choose_encoding(const uint64_t *values, size_t count, bool are_ids,
				     uint64_t *base)
{
	uint64_t least = values[0], most = values[0];

	for (size_t i = 1; i < count; i++) {
		least = LB_MIN(least, values[i]);
		most = LB_MAX(most, values[i]);
	}
	*base = least;
	if (least == most || (are_ids ? most - least < 16 : !deltas_pay(values, count, least)))
		return OFFSETS;
	*base = values[0];
	return are_ids ? IDS : DELTAS;
}

/* Replaces values with their codes, and gives the number of planes that those need. */
static uint8_t encode(enum encoding encoding, uint64_t base, uint64_t *values, size_t count)
{
	uint64_t used_bits = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t value = values[i];

		if (encoding == OFFSETS) {
			values[i] = value - base;
		} else if (encoding == DELTAS) {
			values[i] = zigzag(value - base);
			base = value;
		} else {
			values[i] = value > base ? (value - base) * 2 - 1 : value * 2;
			base = LB_MAX(base, value);
		}
		used_bits |= values[i];
	}
	return (bit_length(used_bits) + 7) / 8;
}

static void put_plane(struct lb_packer *packer, const uint64_t *codes, size_t count, unsigned plane)
{
	uint8_t *bytes = lb_buffer_reserve(&packer->payload, count);

	if (!bytes)
		return;
	for (size_t i = 0; i < count; i++)
		bytes[i] = codes[i] >> plane * 8;
	packer->payload.size += count;
	lb_packer_break(packer);
}

void lb_column_put_numbers(struct lb_packer *packer, const char *name, bool are_ids,
			   uint64_t *values, size_t count)
{
	uint64_t base;
	enum encoding encoding = choose_encoding(values, count, are_ids, &base);
	uint8_t planes = encode(encoding, base, values, count);
	size_t base_size = (bit_length(base | 1) + 6) / 7;

	put_column_head(&packer->payload, name, encoding, base_size + planes * count);
	lb_buffer_put_varint(&packer->payload, base);
	for (unsigned plane = 0; plane < planes; plane++)
		put_plane(packer, values, count, plane);
}

void lb_column_put_strings(struct lb_packer *packer, const char *name, const char *const *texts,
			   size_t count)
{
	struct lb_buffer *out = &packer->payload;
	size_t size = 0;

	for (size_t i = 0; i < count; i++)
		size += strnlen(texts[i], LB_MAX_STRING_LENGTH) + 1;
	put_column_head(out, name, STRINGS, size);
	for (size_t i = 0; i < count; i++) {
		size_t length = strnlen(texts[i], LB_MAX_STRING_LENGTH);
		const char *ending = texts[i][length] ? CUT_MARK : "";

		lb_buffer_put(out, texts[i], length - strlen(ending));
		lb_buffer_put_string(out, ending);
	}
	lb_packer_break(packer);
}

struct lb_error *lb_group_read(struct lb_payload *payload, struct lb_group *group)
{
	uint64_t row_limit = LB_MIN(LB_MAX_GROUP_ROWS, payload->rows_allowed);

	group->name = lb_cursor_string(&payload->bytes);
	group->first_id = lb_cursor_varint(&payload->bytes);
	group->rows = lb_cursor_varint(&payload->bytes);
	group->columns = lb_cursor_varint(&payload->bytes);
	if (payload->bytes.failed || !group->rows)
		return lb_error_new("a group of rows is malformed");
	if (group->rows > row_limit)
		return lb_error_new("%" PRIu64 " rows are past its limit of %" PRIu64, group->rows,
				    row_limit);
	if (group->columns > LB_MAX_GROUP_COLUMNS)
		return lb_error_new("%" PRIu64 " columns are past the limit of %d", group->columns,
				    LB_MAX_GROUP_COLUMNS);
	payload->rows_allowed -= group->rows;
	return NULL;
}

struct lb_error *lb_column_read(struct lb_payload *payload, struct lb_stored_column *column)
{
	column->name = lb_cursor_string(&payload->bytes);
	column->encoding = lb_cursor_u8(&payload->bytes);
	column->bytes = lb_cursor_split(&payload->bytes, lb_cursor_varint(&payload->bytes));
	return payload->bytes.failed ? lb_error_new("a column ends too soon") : NULL;
}

static struct lb_error *unknown_encoding(const struct lb_stored_column *column)
{
	return lb_error_new("the encoding (%u) of column '%s' needs a later lookback",
			    column->encoding, column->name);
}

static struct lb_error *malformed(const struct lb_stored_column *column)
{
	return lb_error_new("column '%s' is malformed", column->name);
}

#define INLINED __attribute__((always_inline)) static inline

INLINED uint64_t code_at(const uint8_t *bytes, size_t planes, size_t count, size_t row)
{
	uint64_t code = 0;

#pragma GCC unroll 8
	for (size_t plane = 0; plane < planes; plane++)
		code |= (uint64_t)bytes[plane * count + row] << plane * 8;
	return code;
}

INLINED void decode_planes(enum encoding encoding, uint64_t base, const uint8_t *restrict bytes,
			   size_t planes, uint64_t *restrict values, size_t count)
{
	if (encoding == OFFSETS) {
		for (size_t i = 0; i < count; i++)
			values[i] = base + code_at(bytes, planes, count, i);
	} else if (encoding == DELTAS) {
		for (size_t i = 0; i < count; i++)
			values[i] = base += unzigzag(code_at(bytes, planes, count, i));
	} else {
		for (size_t i = 0; i < count; i++) {
			uint64_t code = code_at(bytes, planes, count, i);
			uint64_t is_new = -(code & 1), half = code / 2;

			base += (half + 1) & is_new;
			values[i] = (base & is_new) | (half & ~is_new);
		}
	}
}

/* The usual numbers of planes each get loops of their own, without one over the planes. */
static void decode(enum encoding encoding, uint64_t base, const uint8_t *bytes, size_t planes,
		   uint64_t *values, size_t count)
{
	if (planes == 0)
		decode_planes(encoding, base, bytes, 0, values, count);
	else if (planes == 1)
		decode_planes(encoding, base, bytes, 1, values, count);
	else if (planes == 2)
		decode_planes(encoding, base, bytes, 2, values, count);
	else if (planes == 3)
		decode_planes(encoding, base, bytes, 3, values, count);
	else if (planes == 4)
		decode_planes(encoding, base, bytes, 4, values, count);
	else
		decode_planes(encoding, base, bytes, planes, values, count);
}

struct lb_error *lb_column_get_numbers(const struct lb_stored_column *column, uint64_t *values,
				       size_t count)
{
	struct lb_cursor in = column->bytes;
	uint64_t base = lb_cursor_varint(&in);
	size_t planes = lb_cursor_left(&in) / count;

	if (column->encoding > IDS)
		return unknown_encoding(column);
	if (in.failed || planes > sizeof(*values) || planes * count != lb_cursor_left(&in))
		return malformed(column);
	decode(column->encoding, base, in.next, planes, values, count);
	return NULL;
}

struct lb_error *lb_column_get_strings(const struct lb_stored_column *column, uint64_t *offsets,
				       size_t count)
{
	struct lb_cursor in = column->bytes;

	if (column->encoding != STRINGS)
		return unknown_encoding(column);
	for (size_t i = 0; i < count; i++) {
		offsets[i] = in.next - column->bytes.next;
		if (strlen(lb_cursor_string(&in)) > LB_MAX_STRING_LENGTH)
			return lb_error_new("a string is past the limit of %d bytes",
					    LB_MAX_STRING_LENGTH);
	}
	return in.failed || lb_cursor_left(&in) ? malformed(column) : NULL;
}
