#include "store/snapshot/file.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/io/file.h"
#include "store/codec/decoder.h"
#include "store/snapshot/snapshot.h"

/* The checksum covers the rest of the block, and is seeded with its offset. */
struct __attribute__((packed)) block_head {
	uint64_t checksum;
	uint32_t chunk_size;
};

struct trailer {
	uint64_t index_offset;
	uint64_t checksum;
};

_Static_assert(sizeof(struct trailer) == LB_SNAPSHOT_TRAILER_SIZE, "the format fixes it");

static uint64_t block_checksum(const uint8_t *block, size_t size, uint64_t offset)
{
	return XXH3_64bits_withSeed(block + sizeof(uint64_t), size - sizeof(uint64_t), offset);
}

static struct trailer make_trailer(uint64_t index_offset, uint64_t offset)
{
	return (struct trailer){index_offset,
				XXH3_64bits_withSeed(&index_offset, sizeof(index_offset), offset)};
}

bool lb_is_snapshot(const uint8_t first_bytes[LB_SNAPSHOT_MAGIC_SIZE])
{
	uint64_t found, magic;

	memcpy(&found, first_bytes, sizeof(found));
	memcpy(&magic, LB_SNAPSHOT_MAGIC, sizeof(magic));
	/* One flipped bit should not cost the file. A history's magic number is two bits away. */
	return __builtin_popcountll(found ^ magic) <= 1;
}

static struct lb_error *append(struct lb_block_writer *writer, const void *bytes, size_t size)
{
	if (!lb_write_all(writer->fd, bytes, size))
		return lb_error_os(errno, "cannot write the snapshot");
	writer->size += size;
	return NULL;
}

struct lb_error *lb_blocks_begin(struct lb_block_writer *writer)
{
	uint8_t header[LB_SNAPSHOT_HEADER_SIZE] = LB_SNAPSHOT_MAGIC;

	writer->size = 0;
	lb_buffer_clear(&writer->index);
	header[LB_SNAPSHOT_MAGIC_SIZE] = LB_SNAPSHOT_VERSION;
	return append(writer, header, sizeof(header));
}

struct lb_error *lb_blocks_put(struct lb_block_writer *writer, const struct lb_label *label)
{
	struct lb_buffer *block = &writer->block;

	lb_buffer_clear(block);
	lb_buffer_put(block, &(struct block_head){0}, sizeof(struct block_head));
	LB_TRY(lb_packer_finish(&writer->packer, label, block));

	struct block_head *head = (struct block_head *)block->bytes;

	head->chunk_size = block->size - sizeof(*head);
	head->checksum = block_checksum(block->bytes, block->size, writer->size);
	lb_buffer_put_varint(&writer->index, head->chunk_size);
	lb_label_put(&writer->index, label);
	return append(writer, block->bytes, block->size);
}

struct lb_error *lb_blocks_end(struct lb_block_writer *writer)
{
	uint64_t index_offset = writer->size;

	if (writer->index.failed)
		return lb_error_no_memory();
	lb_buffer_put(&writer->packer.payload, writer->index.bytes, writer->index.size);
	LB_TRY(lb_blocks_put(writer, &(struct lb_label){.kind = LB_CHUNK_INDEX}));

	struct trailer trailer = make_trailer(index_offset, writer->size);

	return append(writer, &trailer, sizeof(trailer));
}

void lb_block_writer_release(struct lb_block_writer *writer)
{
	lb_packer_release(&writer->packer);
	lb_buffer_release(&writer->block);
	lb_buffer_release(&writer->index);
}

static struct lb_error *read_at(struct lb_block_reader *reader, void *bytes, size_t size,
				uint64_t offset)
{
	if (lb_read_all_at(reader->fd, bytes, size, reader->start + offset))
		return NULL;
	return lb_error_os(errno, "cannot read at offset %" PRIu64, offset);
}

struct lb_error *lb_blocks_check_header(struct lb_block_reader *reader, bool *damaged)
{
	uint8_t header[LB_SNAPSHOT_HEADER_SIZE];
	uint32_t version;

	if (reader->size < sizeof(header))
		return lb_error_new("the snapshot is cut short at offset %" PRIu64, reader->size);
	LB_TRY(read_at(reader, header, sizeof(header), 0));
	if (!lb_is_snapshot(header))
		return lb_error_new("not a snapshot: the magic number at offset 0 is wrong");
	*damaged = memcmp(header, LB_SNAPSHOT_MAGIC, LB_SNAPSHOT_MAGIC_SIZE) != 0;
	if (*damaged)
		lb_note(reader->notes,
			"the magic number at offset 0 is damaged, which costs no events");
	memcpy(&version, header + LB_SNAPSHOT_MAGIC_SIZE, sizeof(version));
	if (version == LB_SNAPSHOT_VERSION)
		return NULL;
	return lb_error_hint(
		lb_error_new(
			"the snapshot has format version %u, and this lookback reads version %d",
			version, LB_SNAPSHOT_VERSION),
		"use a later lookback; if there is none, the file is damaged at offset %d",
		LB_SNAPSHOT_MAGIC_SIZE);
}

static struct lb_error *read_block(struct lb_block_reader *reader, const struct lb_block *block,
				   struct lb_cursor *chunk)
{
	if (block->size < sizeof(struct block_head) || block->size > LB_MAX_CHUNK_SIZE)
		return lb_error_new("its size is impossible");
	lb_buffer_clear(&reader->bytes);

	uint8_t *bytes = lb_buffer_reserve(&reader->bytes, block->size);

	if (!bytes)
		return lb_error_no_memory();
	LB_TRY(read_at(reader, bytes, block->size, block->offset));
	*chunk = lb_cursor_over(bytes, block->size);

	uint64_t checksum = lb_cursor_u64(chunk);

	if (lb_cursor_u32(chunk) != block->size - sizeof(struct block_head) ||
	    checksum != block_checksum(bytes, block->size, block->offset))
		return lb_error_new("its checksum is wrong");
	return NULL;
}

struct lb_error *lb_blocks_get(struct lb_block_reader *reader, const struct lb_block *block,
			       struct lb_cursor *packed)
{
	LB_TRY(read_block(reader, block, packed));

	struct lb_label label = lb_label_read(packed);

	if (packed->failed || label.kind != block->kind)
		return lb_error_new("it is not what the index says");
	return NULL;
}

static struct lb_error *list_block(struct lb_block_reader *reader, struct lb_block block,
				   const struct lb_label *label)
{
	block.kind = label->kind;
	block.stream = lb_stream_named(label->stream);
	block.table = block.kind == LB_CHUNK_ROWS ? lb_table_named(label->stream) : LB_TABLE_COUNT;
	block.range = label->range;
	block.count = label->count;
	if (block.kind == LB_CHUNK_EVENTS && block.stream == LB_STREAM_COUNT)
		lb_note_unknown(reader->notes, "stream", label->stream);
	if (block.kind >= LB_CHUNK_KIND_END)
		lb_note(reader->notes, "skipped blocks of kind %u, which need a later lookback",
			label->kind);
	return lb_vector_push(&reader->blocks, block) ? NULL : lb_error_no_memory();
}

static struct lb_error *list_index(struct lb_block_reader *reader, struct lb_cursor in,
				   uint64_t end)
{
	struct lb_block block = {.offset = LB_SNAPSHOT_HEADER_SIZE};

	for (; lb_cursor_left(&in) && block.offset < end; block.offset += block.size) {
		uint64_t chunk_size = lb_cursor_varint(&in);
		struct lb_label label = lb_label_read(&in);

		if (in.failed || chunk_size > LB_MAX_CHUNK_SIZE)
			return lb_error_new("the index is malformed");
		block.size = sizeof(struct block_head) + chunk_size;
		LB_TRY(list_block(reader, block, &label));
	}
	if (block.offset != end || lb_cursor_left(&in))
		return lb_error_new("the index does not match the file");
	return NULL;
}

static struct lb_error *locate_index(struct lb_block_reader *reader, struct lb_block *index)
{
	uint64_t end = lb_sub_or_zero(reader->size, sizeof(struct trailer));
	struct trailer trailer;

	LB_TRY(read_at(reader, &trailer, sizeof(trailer), end));
	if (trailer.checksum != make_trailer(trailer.index_offset, end).checksum ||
	    trailer.index_offset >= end)
		return lb_error_new("the trailer is missing");
	*index = (struct lb_block){.offset = trailer.index_offset,
				   .size = end - trailer.index_offset,
				   .kind = LB_CHUNK_INDEX};
	return NULL;
}

struct lb_error *lb_blocks_read_index(struct lb_block_reader *reader, struct lb_unpacker *unpacker)
{
	struct lb_block index;
	struct lb_payload payload;
	struct lb_cursor packed;

	LB_TRY(locate_index(reader, &index));
	LB_TRY(lb_blocks_get(reader, &index, &packed));
	LB_TRY(lb_unpack(unpacker, packed, &payload));
	return list_index(reader, payload.bytes, index.offset);
}

/* A damaged block's label cannot be trusted, so it is listed as rows: every scan then meets it. */
static struct lb_error *walk_block(struct lb_block_reader *reader, struct lb_block block,
				   bool *is_index, bool *intact)
{
	struct lb_cursor chunk = lb_cursor_over(NULL, 0);
	LB_OWNED(lb_error) error = read_block(reader, &block, &chunk);
	struct lb_label label = lb_label_read(&chunk);

	if (error && !lb_is_damage(error))
		return LB_STEAL(error);
	*intact = !error && !chunk.failed;
	if (!*intact)
		label = (struct lb_label){.kind = LB_CHUNK_ROWS, .stream = ""};
	*is_index = label.kind == LB_CHUNK_INDEX;
	return *is_index ? NULL : list_block(reader, block, &label);
}

struct lb_error *lb_blocks_walk(struct lb_block_reader *reader, uint64_t *end, bool *complete)
{
	struct lb_block block = {.offset = LB_SNAPSHOT_HEADER_SIZE};
	struct block_head head;
	size_t trusted = 0;
	bool intact;

	reader->blocks.count = 0;
	*end = block.offset;
	*complete = false;
	while (!*complete &&
	       lb_read_all_at(reader->fd, &head, sizeof(head), reader->start + block.offset)) {
		block.size = sizeof(head) + head.chunk_size;
		if (!head.chunk_size || block.offset + block.size > reader->size)
			break;
		LB_TRY(walk_block(reader, block, complete, &intact));
		block.offset += block.size;
		/* Only an intact block after a damaged one shows that its size was right. */
		if (intact) {
			trusted = reader->blocks.count;
			*end = block.offset;
		}
	}
	reader->blocks.count = trusted;
	return NULL;
}

/* Leaves *offset at the next header, if one is within a block's reach; else at the end. */
static struct lb_error *find_header(struct lb_block_reader *reader, uint64_t *offset)
{
	uint8_t header[LB_SNAPSHOT_HEADER_SIZE] = LB_SNAPSHOT_MAGIC, window[64 * LB_KIB];
	uint64_t end = LB_MIN(reader->size, *offset + LB_MAX_CHUNK_SIZE + sizeof(header));

	header[LB_SNAPSHOT_MAGIC_SIZE] = LB_SNAPSHOT_VERSION;
	while (*offset + sizeof(header) <= end) {
		size_t size = LB_MIN(sizeof(window), end - *offset);

		LB_TRY(read_at(reader, window, size, *offset));

		const uint8_t *found = memmem(window, size, header, sizeof(header));

		*offset += found ? (size_t)(found - window) : size - sizeof(header) + 1;
		if (found)
			return NULL;
	}
	*offset = reader->size;
	return NULL;
}

static struct lb_error *find_size(struct lb_block_reader *reader, uint64_t *size)
{
	struct lb_block index;
	LB_OWNED(lb_error) error = locate_index(reader, &index);
	bool complete;

	/* A trailer is sound only at its own snapshot's distance from the start. */
	*size = reader->size;
	if (!error || (error->os_error && error->os_error != ENODATA))
		return LB_STEAL(error);
	/* The first may have been cut short, so the next need not start where its blocks end. */
	LB_TRY(lb_blocks_walk(reader, size, &complete));
	return find_header(reader, size);
}

struct lb_error *lb_snapshot_find_end(int fd, uint64_t start, uint64_t file_size,
				      struct lb_notes *notes, uint64_t *end)
{
	struct lb_block_reader reader = {fd, file_size - start, NULL, start};
	struct lb_error *error = find_size(&reader, end);

	reader.fd = -1;
	lb_block_reader_release(&reader);
	*end = error ? file_size : start + *end;
	if (!lb_is_damage(error))
		return error;
	/* On a failing disk, opening it still saves what can be saved. */
	lb_note_error(notes, error);
	return NULL;
}

void lb_block_reader_release(struct lb_block_reader *reader)
{
	lb_close(&reader->fd);
	lb_vector_release(&reader->blocks);
	lb_buffer_release(&reader->bytes);
}
