#include "symbols/name_store.h"

#include <zstd.h>

#include "base/cleanup.h"

#define BLOCK_SIZE (8 * LB_KIB)
#define MAX_BLOCKS (LB_GIB / BLOCK_SIZE)
/* Packing a MiB saves 0.6 of it and delays the first name by 5 ms. Unpacking costs several samples.
 */
#define PLAIN_BLOCKS (8 * LB_MIB / BLOCK_SIZE)
#define PACKING_LEVEL 1
#define MAX_UNPACKED_SIZE (256 * LB_MIB)

uint32_t lb_name_store_end(const struct lb_name_store *store)
{
	return store->blocks.count * BLOCK_SIZE + store->tail.size;
}

/* Gives the size in `packed`, or 0. */
static size_t compress_tail(struct lb_name_store *store, uint8_t *packed, size_t room)
{
	if (!store->packer && !(store->packer = ZSTD_createCCtx()))
		return 0;

	size_t size = ZSTD_compressCCtx(store->packer, packed, room, store->tail.bytes,
					store->tail.size, PACKING_LEVEL);

	return ZSTD_isError(size) ? 0 : size;
}

static bool pack_tail(struct lb_name_store *store)
{
	uint8_t packed[ZSTD_COMPRESSBOUND(BLOCK_SIZE)];
	bool is_plain = store->blocks.count < PLAIN_BLOCKS;

	if (store->packed_size >= LB_NAME_STORE_MAX_MEMORY || store->blocks.count == MAX_BLOCKS)
		return false;

	size_t size = is_plain ? BLOCK_SIZE : compress_tail(store, packed, sizeof(packed));
	struct lb_name_block block = {size ? malloc(size) : NULL, size};

	if (!block.packed || !lb_vector_push(&store->blocks, block)) {
		free(block.packed);
		return false;
	}
	memcpy(block.packed, is_plain ? store->tail.bytes : packed, size);
	store->packed_size += size;
	lb_buffer_clear(&store->tail);
	return true;
}

void lb_name_store_expect(struct lb_name_store *store, uint64_t size)
{
	if (store->unpacked && size <= MAX_UNPACKED_SIZE - store->tail.size)
		lb_buffer_reserve(&store->tail, size + size / 8);
}

static void append_packed(struct lb_name_store *store, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size && !store->full;) {
		size_t step = LB_MIN(size - done, BLOCK_SIZE - store->tail.size);

		lb_buffer_put(&store->tail, (const char *)bytes + done, step);
		store->full =
			store->tail.failed || (store->tail.size == BLOCK_SIZE && !pack_tail(store));
		done += step;
	}
}

void lb_name_store_append(void *context, const void *bytes, size_t size)
{
	struct lb_name_store *store = context;

	if (!store->unpacked) {
		append_packed(store, bytes, size);
		return;
	}
	store->full |= size > MAX_UNPACKED_SIZE - store->tail.size;
	if (!store->full)
		lb_buffer_put(&store->tail, bytes, size);
}

uint32_t lb_name_store_add(struct lb_name_store *store, const char *name)
{
	uint32_t position = lb_name_store_end(store);

	lb_name_store_append(store, name, strlen(name) + 1);
	return position;
}

void lb_name_store_trim(struct lb_name_store *store)
{
	uint8_t *fitted = store->tail.size ? realloc(store->tail.bytes, store->tail.size) : NULL;

	if (fitted) {
		store->tail.bytes = fitted;
		store->tail.capacity = store->tail.size;
	}
	ZSTD_freeCCtx(store->packer);
	store->packer = NULL;
}

/* Copies up to `size` bytes, stopping after a NUL or at the block's end. Gives their number. */
static size_t copy_from_block(const struct lb_name_store *store, size_t position, char *to,
			      size_t size)
{
	size_t index = store->blocks.count ? position / BLOCK_SIZE : 0;
	size_t offset = position - index * BLOCK_SIZE;
	uint8_t unpacked[BLOCK_SIZE];
	const uint8_t *bytes = store->tail.bytes;
	size_t held = index == store->blocks.count ? store->tail.size : 0;

	if (index < LB_MIN(store->blocks.count, PLAIN_BLOCKS)) {
		bytes = store->blocks.items[index].packed;
		held = BLOCK_SIZE;
	} else if (index < store->blocks.count) {
		const struct lb_name_block *block = &store->blocks.items[index];

		bytes = unpacked;
		held = ZSTD_decompress(unpacked, sizeof(unpacked), block->packed, block->size);
	}
	if (ZSTD_isError(held) || offset >= held)
		return 0;
	size = LB_MIN(size, held - offset);
	size = strnlen((const char *)bytes + offset, size - 1) + 1;
	memcpy(to, bytes + offset, size);
	return size;
}

void lb_name_store_get(const struct lb_name_store *store, uint32_t position,
		       char name[LB_MAX_SYMBOL_SIZE])
{
	size_t length = 0;

	while (length < LB_MAX_SYMBOL_SIZE - 1 && !memchr(name, '\0', length)) {
		size_t step = copy_from_block(store, position + length, name + length,
					      LB_MAX_SYMBOL_SIZE - 1 - length);

		if (!step) {
			/* The start of a name whose end was lost could be another's whole name. */
			name[0] = '\0';
			return;
		}
		length += step;
	}
	name[length] = '\0';
}

size_t lb_name_store_memory(const struct lb_name_store *store)
{
	return store->packed_size + store->blocks.capacity * sizeof(*store->blocks.items) +
	       store->tail.capacity;
}

void lb_name_store_release(struct lb_name_store *store)
{
	lb_vector_for_each(block, &store->blocks)
		free(block->packed);
	lb_vector_release(&store->blocks);
	lb_buffer_release(&store->tail);
	ZSTD_freeCCtx(store->packer);
	*store = (struct lb_name_store){0};
}
