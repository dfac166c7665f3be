#include "output/tables/encoding.h"

#include <string.h>

#define BLOCK 128
#define MINIBLOCKS 4
#define MINIBLOCK (BLOCK / MINIBLOCKS)

static void put_byte(struct lb_buffer *out, uint8_t byte)
{
	lb_buffer_put(out, &byte, 1);
}

void lb_put_run(struct lb_buffer *out, uint32_t value, size_t count, unsigned width)
{
	lb_buffer_put_varint(out, count << 1);
	lb_buffer_put(out, &value, width);
}

static bool has_long_runs(const uint64_t *values, size_t count)
{
	size_t runs = 0;

	for (size_t i = 1; i < count && runs * 4 < count; i++)
		runs += values[i] != values[i - 1];
	return runs * 4 < count;
}

void lb_put_indexes(struct lb_buffer *out, const uint64_t *indexes, size_t count, size_t limit)
{
	unsigned width = 1 + (limit > 1 << 8) + (limit > 1 << 16) + (limit > 1 << 24);
	size_t groups = (count + 7) / 8, size = groups * 8 * width;

	put_byte(out, 8 * width);
	if (!count || has_long_runs(indexes, count)) {
		for (size_t first = 0, end = 0; first < count; first = end) {
			while (end < count && indexes[end] == indexes[first])
				end++;
			lb_put_run(out, indexes[first], end - first, width);
		}
		return;
	}
	lb_buffer_put_varint(out, groups << 1 | 1);

	uint8_t *to = lb_buffer_reserve(out, size + sizeof(*indexes));

	if (!to)
		return;
	/* Four at a time, for the width that stacks mostly have. */
	size_t done = 0;

	for (; width == 2 && done + 4 <= count; done += 4) {
		const uint64_t *at = indexes + done;

		memcpy(to + 2 * done, &(uint64_t){at[0] | at[1] << 16 | at[2] << 32 | at[3] << 48},
		       8);
	}
	for (; done < count; done++)
		memcpy(to + done * width, &indexes[done], sizeof(*indexes));
	memset(to + count * width, 0, size - count * width);
	out->size += size;
}

static void put_miniblock(struct lb_buffer *out, const uint64_t values[MINIBLOCK], unsigned bits)
{
	uint64_t words[MINIBLOCK + 1] = {0};

	for (unsigned i = 0, at = 0; i < MINIBLOCK; i++, at += bits) {
		words[at / 64] |= values[i] << at % 64;
		words[at / 64 + 1] |= values[i] >> 1 >> (63 - at % 64);
	}
	lb_buffer_put(out, words, MINIBLOCK * bits / 8);
}

/* `values` has one more than `count`: the last of the block before. */
static void put_block(struct lb_buffer *out, const uint64_t *values, size_t count)
{
	uint64_t deltas[BLOCK] = {0}, used[MINIBLOCKS] = {0};
	uint8_t bits[MINIBLOCKS];
	int64_t least = INT64_MAX;

	for (size_t i = 0; i < count; i++) {
		deltas[i] = values[i + 1] - values[i];
		least = LB_MIN(least, (int64_t)deltas[i]);
	}
	for (size_t i = 0; i < count; i++)
		used[i / MINIBLOCK] |= deltas[i] -= least;
	for (size_t i = 0; i < MINIBLOCKS; i++)
		bits[i] = used[i] ? 64 - __builtin_clzll(used[i]) : 0;
	lb_buffer_put_varint(out, lb_zigzag(least));
	lb_buffer_put(out, bits, sizeof(bits));
	for (size_t i = 0; i < MINIBLOCKS; i++)
		if (bits[i])
			put_miniblock(out, deltas + i * MINIBLOCK, bits[i]);
}

void lb_put_deltas(struct lb_buffer *out, const uint64_t *values, size_t count)
{
	lb_buffer_put_varint(out, BLOCK);
	lb_buffer_put_varint(out, MINIBLOCKS);
	lb_buffer_put_varint(out, count);
	lb_buffer_put_varint(out, count ? lb_zigzag(values[0]) : 0);
	for (size_t i = 0; i + 1 < count; i += BLOCK)
		put_block(out, values + i, LB_MIN(count - i - 1, BLOCK));
}

void lb_put_flags(struct lb_buffer *out, const uint64_t *flags, size_t count)
{
	for (size_t first = 0; first < count; first += 8) {
		uint8_t byte = 0;

		for (size_t i = first; i < LB_MIN(first + 8, count); i++)
			byte |= (flags[i] != 0) << i % 8;
		put_byte(out, byte);
	}
}

void lb_thrift_field(struct lb_thrift *thrift, unsigned field, enum lb_thrift_type type)
{
	put_byte(thrift->out, (field - thrift->last_field) << 4 | type);
	thrift->last_field = field;
}

void lb_thrift_i32(struct lb_thrift *thrift, unsigned field, int32_t value)
{
	lb_thrift_field(thrift, field, LB_THRIFT_I32);
	lb_buffer_put_varint(thrift->out, lb_zigzag(value));
}

void lb_thrift_i64(struct lb_thrift *thrift, unsigned field, int64_t value)
{
	lb_thrift_field(thrift, field, LB_THRIFT_I64);
	lb_buffer_put_varint(thrift->out, lb_zigzag(value));
}

void lb_thrift_bytes(struct lb_thrift *thrift, unsigned field, const void *bytes, size_t size)
{
	lb_thrift_field(thrift, field, LB_THRIFT_BYTES);
	lb_buffer_put_varint(thrift->out, size);
	lb_buffer_put(thrift->out, bytes, size);
}

void lb_thrift_list(struct lb_thrift *thrift, unsigned field, enum lb_thrift_type type,
		    size_t count)
{
	lb_thrift_field(thrift, field, LB_THRIFT_LIST);
	put_byte(thrift->out, LB_MIN(count, 15) << 4 | type);
	if (count >= 15)
		lb_buffer_put_varint(thrift->out, count);
}

struct lb_thrift lb_thrift_struct(struct lb_thrift *thrift, unsigned field)
{
	lb_thrift_field(thrift, field, LB_THRIFT_STRUCT);
	return (struct lb_thrift){thrift->out};
}

void lb_thrift_end(struct lb_thrift *thrift)
{
	put_byte(thrift->out, 0);
}
