/* The frame of a snapshot file: header, checksummed blocks, index and trailer. */
#pragma once

#include "base/notes.h"
#include "store/codec/chunk.h"

#define LB_SNAPSHOT_MAGIC "\x89LBK\r\n\x1a\n"
#define LB_SNAPSHOT_HEADER_SIZE 12
#define LB_SNAPSHOT_TRAILER_SIZE 16

/* Appends blocks to a file. Set `fd` and zero the rest. */
struct lb_block_writer {
	int fd;
	uint64_t size; /* of the snapshot so far */
	struct lb_packer packer;
	struct lb_buffer block;
	struct lb_buffer index;
};

/* May follow lb_blocks_end(), for another snapshot in the same file. */
struct lb_error *lb_blocks_begin(struct lb_block_writer *writer);
/* Writes the packer's payload as a block. */
struct lb_error *lb_blocks_put(struct lb_block_writer *writer, const struct lb_label *label);
/* Writes the index and the trailer. */
struct lb_error *lb_blocks_end(struct lb_block_writer *writer);
void lb_block_writer_release(struct lb_block_writer *writer);

struct lb_block {
	uint64_t offset;
	uint64_t size;
	struct lb_range range;
	uint64_t count;
	enum lb_chunk_kind kind;
	enum lb_stream stream; /* LB_STREAM_COUNT where there is none, or it is unknown */
	enum lb_table table;   /* likewise; with one, `range` has the ids of its rows */
	unsigned stack_depth;  /* for the reader: to which it cuts these events' stacks, or 0 */
};

/* Set the first four members and zero the rest. */
struct lb_block_reader {
	int fd;
	uint64_t size;
	struct lb_notes *notes;
	uint64_t start; /* of the snapshot in the file; all other offsets count from there */
	LB_VECTOR(struct lb_block) blocks; /* in the file's order, without the index */
	struct lb_buffer bytes;
};

struct lb_error *lb_blocks_check_header(struct lb_block_reader *reader, bool *damaged);
struct lb_error *lb_blocks_read_index(struct lb_block_reader *reader, struct lb_unpacker *unpacker);
/*
 * Lists the blocks of a file without an index, from its front, whether intact or not. *end is
 * where that stopped; *complete says that it was at the index, so that no block is missing.
 */
struct lb_error *lb_blocks_walk(struct lb_block_reader *reader, uint64_t *end, bool *complete);
/* Reads and verifies a block. `packed`, what follows its label, is good until the next call. */
struct lb_error *lb_blocks_get(struct lb_block_reader *reader, const struct lb_block *block,
			       struct lb_cursor *packed);
void lb_block_reader_release(struct lb_block_reader *reader);
