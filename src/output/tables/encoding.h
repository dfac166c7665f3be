/* Parquet's ways of packing numbers, and Thrift's compact protocol, in which it describes itself.
 */
#pragma once

#include "base/collections/buffer.h"

/* One run of the hybrid encoding, of a value that takes `width` bytes. */
void lb_put_run(struct lb_buffer *out, uint32_t value, size_t count, unsigned width);
/* RLE_DICTIONARY. Indexes take whole bytes, so that zstd finds the sequences that repeat. */
void lb_put_indexes(struct lb_buffer *out, const uint64_t *indexes, size_t count, size_t limit);
/* DELTA_BINARY_PACKED. */
void lb_put_deltas(struct lb_buffer *out, const uint64_t *values, size_t count);
/* PLAIN, of booleans. */
void lb_put_flags(struct lb_buffer *out, const uint64_t *flags, size_t count);

static inline uint64_t lb_zigzag(int64_t value)
{
	return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

enum lb_thrift_type {
	LB_THRIFT_TRUE = 1,
	LB_THRIFT_I32 = 5,
	LB_THRIFT_I64 = 6,
	LB_THRIFT_BYTES = 8,
	LB_THRIFT_LIST = 9,
	LB_THRIFT_STRUCT = 12,
};

/* A struct being written. Its fields must come in rising order, at most 15 apart. */
struct lb_thrift {
	struct lb_buffer *out;
	unsigned last_field;
};

void lb_thrift_field(struct lb_thrift *thrift, unsigned field, enum lb_thrift_type type);
void lb_thrift_i32(struct lb_thrift *thrift, unsigned field, int32_t value);
void lb_thrift_i64(struct lb_thrift *thrift, unsigned field, int64_t value);
void lb_thrift_bytes(struct lb_thrift *thrift, unsigned field, const void *bytes, size_t size);
/* The caller then puts the items, without a field's header. */
void lb_thrift_list(struct lb_thrift *thrift, unsigned field, enum lb_thrift_type type,
		    size_t count);
struct lb_thrift lb_thrift_struct(struct lb_thrift *thrift, unsigned field);
void lb_thrift_end(struct lb_thrift *thrift);
