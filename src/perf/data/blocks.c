#include "perf/data/blocks.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/io/file.h"
#include "base/io/scratch.h"
#include "base/text.h"

/* Evicting a block is free where the input can be read again. */
#define REREADABLE_BUDGET (16 * LB_MIB)
#define BUDGET (32 * LB_MIB)

struct lb_error *lb_open_scratch_file(int *fd, struct lb_scratch_cipher *cipher)
{
	const char *directory = lb_scratch_directory();
	LB_AUTOFREE char *path = lb_aprintf("%s/lookback-XXXXXX", directory);

	if (!path)
		return lb_error_no_memory();
	*fd = mkostemp(path, O_CLOEXEC);
	if (*fd < 0)
		return lb_error_hint(
			lb_error_os(errno, "cannot make a temporary file in %s", directory),
			"set TMPDIR to a directory with room for it");
	unlink(path);
	return lb_scratch_cipher_init(cipher);
}

static bool can_reread(const struct lb_data_blocks *blocks, const struct lb_data_block *block)
{
	return blocks->input_fd >= 0 && !block->unpacked;
}

static uint8_t *take_memory(struct lb_data_blocks *blocks)
{
	uint8_t *bytes = blocks->spare;

	if (bytes)
		memcpy(&blocks->spare, bytes, sizeof(blocks->spare));
	else
		bytes = malloc(LB_DATA_BLOCK_SIZE);
	blocks->resident += bytes ? LB_DATA_BLOCK_SIZE : 0;
	return bytes;
}

static void give_up_memory(struct lb_data_blocks *blocks, struct lb_data_block *block)
{
	if (block->viewed) {
		size_t before = block->origin % LB_DATA_VIEW_STEP;

		lb_file_view_leave(&blocks->view, block->origin - before, block->size + before);
		block->bytes = NULL;
		blocks->resident -= LB_DATA_VIEW_STEP;
		return;
	}
	memcpy(block->bytes, &blocks->spare, sizeof(blocks->spare));
	blocks->spare = LB_STEAL(block->bytes);
	blocks->resident -= LB_DATA_BLOCK_SIZE;
}

static struct lb_error *evict(struct lb_data_blocks *blocks, struct lb_data_block *block)
{
	if (!can_reread(blocks, block)) {
		if (blocks->spill_fd < 0)
			LB_TRY(lb_open_scratch_file(&blocks->spill_fd, &blocks->spill_cipher));
		block->spilled_at = blocks->spill_size;
		blocks->spill_size += LB_DATA_BLOCK_SIZE;
		lb_scratch_cipher_apply(&blocks->spill_cipher, block->spilled_at, block->bytes,
					block->size);
		if (!lb_write_all_at(blocks->spill_fd, block->bytes, block->size,
				     block->spilled_at))
			return lb_error_hint(lb_error_os(errno, "cannot write a temporary file"),
					     "set TMPDIR to a directory with room for it");
	}
	give_up_memory(blocks, block);
	return NULL;
}

/* Ends the use of a block that gets no more bytes. */
static struct lb_error *retire(struct lb_data_blocks *blocks, struct lb_data_block *block)
{
	size_t budget = can_reread(blocks, block) ? REREADABLE_BUDGET : BUDGET;
	struct lb_error *error =
		block->users > 1 && blocks->resident > budget ? evict(blocks, block) : NULL;

	lb_data_block_drop(blocks, block);
	return error;
}

struct lb_error *lb_data_block_renew(struct lb_data_blocks *blocks, struct lb_data_block **block,
				     size_t keep_from)
{
	struct lb_data_block *old = *block, *new = calloc(1, sizeof(*new));

	if (!new || !(new->bytes = take_memory(blocks))) {
		free(new);
		return lb_error_no_memory();
	}
	new->users = 1;
	*block = new;
	if (!old)
		return NULL;
	new->size = old->size - keep_from;
	new->origin = lb_data_block_offset(old, keep_from);
	new->unpacked = old->unpacked;
	memcpy(new->bytes, old->bytes + keep_from, new->size);
	return retire(blocks, old);
}

struct lb_error *lb_data_block_view(struct lb_data_blocks *blocks, struct lb_data_block **block,
				    uint64_t origin)
{
	struct lb_data_block *old = *block, *new = malloc(sizeof(*new));

	if (!new)
		return lb_error_no_memory();
	*new = (struct lb_data_block){
		.bytes = blocks->view.bytes + origin, .users = 1, .origin = origin, .viewed = true};
	*block = new;

	struct lb_error *error = old ? retire(blocks, old) : NULL;

	blocks->resident += LB_DATA_VIEW_STEP;
	return error;
}

void lb_data_block_drop(struct lb_data_blocks *blocks, struct lb_data_block *block)
{
	if (!block || --block->users)
		return;
	if (block->bytes)
		give_up_memory(blocks, block);
	else if (!can_reread(blocks, block))
		fallocate(blocks->spill_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			  block->spilled_at, LB_DATA_BLOCK_SIZE);
	free(block);
}

struct lb_error *lb_data_block_fetch(struct lb_data_blocks *blocks,
				     const struct lb_data_block *block, size_t position,
				     uint16_t size, const uint8_t **record)
{
	bool in_input = can_reread(blocks, block);
	const struct lb_scratch_cipher *cipher =
		in_input ? blocks->input_cipher : &blocks->spill_cipher;
	uint64_t offset = (in_input ? block->origin : block->spilled_at) + position;

	*record = blocks->fetched;
	if (!lb_read_all_at(in_input ? blocks->input_fd : blocks->spill_fd, blocks->fetched, size,
			    offset))
		return lb_error_os(errno, "cannot read offset %" PRIu64 " again",
				   lb_data_block_offset(block, position));
	if (cipher)
		lb_scratch_cipher_apply(cipher, offset, blocks->fetched, size);
	return NULL;
}

void lb_data_blocks_release(struct lb_data_blocks *blocks)
{
	while (blocks->spare)
		free(take_memory(blocks));
	lb_file_view_close(&blocks->view);
	lb_close(&blocks->spill_fd);
}
