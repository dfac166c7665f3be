/*
 * A chunk is what snapshots and histories are made of: a label, which says what is inside without
 * any decompression, and a compressed payload. Whoever stores a chunk checksums it.
 *
 * No chunk may unpack to much more than its own size, so the time and memory that a file can cost
 * its reader grow with the file's size and no faster. The packer pads what compresses too well.
 */
#pragma once

#include "base/collections/buffer.h"
#include "base/cursor.h"
#include "model/event.h"

#define LB_MAX_PAYLOAD_SIZE (16 * LB_MIB)
#define LB_MAX_CHUNK_SIZE (LB_MAX_PAYLOAD_SIZE + LB_MIB)
/* What one stored byte may stand for. */
#define LB_MAX_BYTES_PER_BYTE 64
#define LB_MAX_ROWS_PER_BYTE 4

enum lb_chunk_kind {
	LB_CHUNK_ROWS = 1,
	LB_CHUNK_EVENTS,
	LB_CHUNK_META,
	LB_CHUNK_INDEX,
	LB_CHUNK_CONTAINERS,
	LB_CHUNK_KIND_END
};

struct lb_label {
	uint8_t kind;
	/* These describe any events. Of rows alone, the first two may give their table and ids. */
	const char *stream; /* NULL is written as "" */
	struct lb_range range;
	uint64_t count;
};

void lb_label_put(struct lb_buffer *out, const struct lb_label *label);
/* The stream's name stays in the cursor's bytes. */
struct lb_label lb_label_read(struct lb_cursor *in);
/* LB_TABLE_COUNT for a table that this release does not know. */
enum lb_table lb_table_named(const char *name);

/* Collects a payload and turns it into a chunk. All zeroes is ready, and it is made for reuse. */
struct lb_packer {
	struct lb_buffer payload;
	uint64_t rows; /* of tables and streams, in the payload */
	LB_VECTOR(size_t) breaks;
	size_t plain_below; /* optional: smaller payloads are not worth compressing */
	struct ZSTD_CCtx_s *zstd;
};

/* Says that the bytes to come are unlike those so far, and deserve their own entropy code. */
void lb_packer_break(struct lb_packer *packer);
/* Appends the chunk to `out`. The payload is empty afterwards, even after a failure. */
struct lb_error *lb_packer_finish(struct lb_packer *packer, const struct lb_label *label,
				  struct lb_buffer *out);
void lb_packer_release(struct lb_packer *packer);

/* All zeroes is ready, and it is made for reuse. */
struct lb_unpacker {
	struct lb_buffer bytes;
	struct ZSTD_DCtx_s *zstd;
};

struct lb_payload {
	struct lb_cursor bytes;
	uint64_t rows_allowed;
};

/* Takes what follows a label. The payload is good while those bytes are, until the next call. */
struct lb_error *lb_unpack(struct lb_unpacker *unpacker, struct lb_cursor packed,
			   struct lb_payload *payload);
void lb_unpacker_release(struct lb_unpacker *unpacker);
