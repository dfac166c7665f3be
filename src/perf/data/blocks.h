/*
 * Where records wait for their turn. They stay in the blocks that they were read into, uncopied.
 * Where the input has a view, its blocks are only stretches of that.
 * Past a budget a block gives up its memory, and its records are fetched one by one: from the
 * file itself, or from a temporary one where they came from a pipe or were compressed.
 */
#pragma once

#include "base/io/file_view.h"
#include "perf/data/scratch_cipher.h"

#define LB_DATA_BLOCK_SIZE (256 * LB_KIB)
/* Blocks of a view end at multiples of this: the most that one fault maps. */
#define LB_DATA_VIEW_STEP (2 * LB_MIB)

struct lb_data_block {
	uint8_t *bytes; /* NULL once it has been evicted */
	size_t size;
	size_t users;
	uint64_t origin; /* its offset in the input; that of a compressed record, if `unpacked` */
	bool unpacked;
	bool viewed; /* its bytes can change at any moment */
	uint64_t spilled_at;
};

/* Set both descriptors to -1, or the first to a seekable input, and zero the rest. */
struct lb_data_blocks {
	int input_fd;				      /* borrowed */
	const struct lb_scratch_cipher *input_cipher; /* where that is a temporary copy */
	struct lb_file_view view;
	int spill_fd;
	struct lb_scratch_cipher spill_cipher;
	uint64_t spill_size;
	size_t resident;
	void *spare; /* a list of unused memory, the warmest first */
	uint8_t fetched[UINT16_MAX];
};

/*
 * Replaces *block, which may be NULL, with a new one that starts with the old one's bytes from
 * `keep_from` on. The caller is the new one's user, and no longer the old one's.
 */
struct lb_error *lb_data_block_renew(struct lb_data_blocks *blocks, struct lb_data_block **block,
				     size_t keep_from);
/* The same for the view: the new block starts at that offset of the input, and is empty. */
struct lb_error *lb_data_block_view(struct lb_data_blocks *blocks, struct lb_data_block **block,
				    uint64_t origin);
/* Ends one use. Accepts NULL. */
void lb_data_block_drop(struct lb_data_blocks *blocks, struct lb_data_block *block);
/* A record of a block that was evicted. It is good until the next call. */
struct lb_error *lb_data_block_fetch(struct lb_data_blocks *blocks,
				     const struct lb_data_block *block, size_t position,
				     uint16_t size, const uint8_t **record);
void lb_data_blocks_release(struct lb_data_blocks *blocks);

static inline uint64_t lb_data_block_offset(const struct lb_data_block *block, size_t position)
{
	return block->origin + (block->unpacked ? 0 : position);
}

/* A private file without a name, in TMPDIR or /var/tmp, and a key for it. */
struct lb_error *lb_open_scratch_file(int *fd, struct lb_scratch_cipher *cipher);
