/*
 * Takes the input apart into records: the kernel's go to the queue, and perf's own are acted on.
 *
 * With perf record -z there are two layers of them. The outer one is the input; the inner one is
 * what its compressed records unpack to, and a record of it may begin in one of those and end in
 * the next. So each layer keeps its own place, and both are split by the same code.
 */
#include <inttypes.h>
#include <sys/stat.h>
#include <zstd.h>

#include "perf/data/queue.h"
#include "perf/data/reader.h"

#define HEADER_SIZE sizeof(struct perf_event_header)
#define FREE_EXPANSION (8 * LB_MIB)
/* Each record costs memory, however small it is. A real one has a time, which takes bytes. */
#define MAX_RECORDS_PER_PACKED_BYTE 4
#define FREE_RECORDS 1000000
#define MAX_LINE_SIZE (64 * LB_KIB)

/* Records laid end to end: those of the input, or those inside its compressed ones. */
struct layer {
	struct lb_data_block *block;
	size_t position;
	uint64_t to_skip;   /* what is left of a payload that follows a record */
	bool may_have_text; /* between its records: perf record -o - 2>&1 */
	bool after_text;
};

struct parser {
	struct lb_perf_reader *reader;
	struct layer outer, inner;
	ZSTD_DStream *zstd;
	uint64_t packed_bytes, unpacked_bytes, unpacked_records;

	struct lb_data_queue queue;
	struct lb_data_blocks blocks;
	uint8_t own_record[UINT16_MAX]; /* a copy of the last one, where the input is a view */
};

static struct lb_error *corrupt(const struct layer *layer, const char *why)
{
	return lb_error_new("it is corrupt at offset %" PRIu64 ": %s",
			    lb_data_block_offset(layer->block, layer->position), why);
}

static struct lb_error *shrank(uint64_t size)
{
	return lb_error_new("it shrank to offset %" PRIu64 " while it was read", size);
}

/* A file that was compressed twice has no more leeway than one that was compressed once. */
static uint64_t packed_size(const struct parser *parser)
{
	const struct lb_decompressor *outermost = parser->reader->decompressor;

	return outermost ? lb_decompressor_consumed(outermost) : parser->packed_bytes;
}

static struct lb_error *hold(struct parser *parser, struct layer *layer,
			     struct perf_event_header header)
{
	const struct lb_perf_header *about = &parser->reader->header;
	const uint8_t *bytes = layer->block->bytes + layer->position;
	size_t event;

	if (!lb_perf_find_event(about, bytes, header.size, &event))
		return corrupt(layer, "a record belongs to none of its events");
	if (parser->queue.waiting.count == LB_MAX_WAITING_RECORDS)
		return corrupt(layer, "over 50 million records have come without a round's end");
	if ((layer == &parser->inner || parser->reader->decompressor) &&
	    ++parser->unpacked_records >
		    FREE_RECORDS + packed_size(parser) * MAX_RECORDS_PER_PACKED_BYTE)
		return corrupt(layer, "it unpacks to over 4 records for each of its bytes");
	if (!lb_data_queue_add(&parser->queue, layer->block, layer->position, header, event))
		return lb_error_no_memory();
	return NULL;
}

static struct lb_error *split(struct parser *parser, struct layer *layer);

/* Gives the layer a block that has room, and that ends with the bytes not yet split off. */
static struct lb_error *make_room(struct parser *parser, struct layer *layer)
{
	if (layer->block && layer->block->size < LB_DATA_BLOCK_SIZE)
		return NULL;

	size_t position = layer->position;

	layer->position = 0;
	return lb_data_block_renew(&parser->blocks, &layer->block, position);
}

/* All compressed records are pieces of one zstd stream, cut without regard to what is inside. */
static struct lb_error *unpack(struct parser *parser, struct lb_cursor packed)
{
	ZSTD_inBuffer in = {packed.next, lb_cursor_left(&packed)};
	ZSTD_outBuffer out;

	if (packed.failed)
		return corrupt(&parser->outer, "compressed data is longer than its record");
	if (!parser->zstd && !(parser->zstd = ZSTD_createDStream()))
		return lb_error_no_memory();
	parser->packed_bytes += in.size;
	do {
		LB_TRY(make_room(parser, &parser->inner));

		struct lb_data_block *block = parser->inner.block;

		out = (ZSTD_outBuffer){block->bytes, LB_DATA_BLOCK_SIZE, block->size};

		size_t status = ZSTD_decompressStream(parser->zstd, &out, &in);

		if (ZSTD_isError(status))
			return corrupt(&parser->outer, ZSTD_getErrorName(status));
		parser->unpacked_bytes += out.pos - block->size;
		if (parser->unpacked_bytes >
		    FREE_EXPANSION + packed_size(parser) * LB_PERF_MAX_EXPANSION)
			return corrupt(&parser->outer, "it unpacks to over 2,000 times its size");
		block->size = out.pos;
		block->unpacked = true;
		block->origin = lb_data_block_offset(parser->outer.block, parser->outer.position);
		LB_TRY(split(parser, &parser->inner));
	} while (in.pos < in.size || out.pos == out.size);
	return NULL;
}

static struct lb_error *take_own_record(struct parser *parser, struct layer *layer,
					struct perf_event_header header)
{
	const uint8_t *bytes = layer->block->bytes + layer->position;

	if (layer->block->viewed)
		bytes = memcpy(parser->own_record, bytes, header.size);

	struct lb_cursor body = lb_cursor_over(bytes + HEADER_SIZE, header.size - HEADER_SIZE);

	switch (header.type) {
	case LB_PERF_RECORD_FINISHED_ROUND:
		return lb_data_queue_end_round(&parser->queue);
	case LB_PERF_RECORD_TRACING_DATA:
		layer->to_skip = (lb_cursor_u32(&body) + (uint64_t)7) / 8 * 8;
		return NULL;
	case LB_PERF_RECORD_AUXTRACE:
		lb_note(parser->reader->notes, "its hardware trace is left out; perf inject "
					       "--itrace turns that into samples");
		layer->to_skip = lb_cursor_u64(&body);
		return NULL;
	case LB_PERF_RECORD_COMPRESSED2:
		body = lb_cursor_split(&body, lb_cursor_u64(&body));
		/* fall through */
	case LB_PERF_RECORD_COMPRESSED:
		return layer == &parser->outer ? unpack(parser, body)
					       : corrupt(layer, "it is compressed twice");
	default:
		return lb_error_prefix(
			lb_perf_header_add(&parser->reader->header, header.type, header.misc, body),
			"it is corrupt at offset %" PRIu64,
			lb_data_block_offset(layer->block, layer->position));
	}
}

/* The size of the line of text that starts here; 0 for none, and SIZE_MAX if it is unfinished. */
static size_t measure_line(const struct layer *layer)
{
	const uint8_t *bytes = layer->block->bytes + layer->position;
	size_t left = layer->block->size - layer->position;

	for (size_t i = 0; i < left; i++) {
		if (!lb_is_text_byte(bytes[i]) || i == MAX_LINE_SIZE)
			return 0;
		if (bytes[i] == '\n')
			return i + 1;
	}
	return SIZE_MAX;
}

static void skip_line(struct parser *parser, struct layer *layer, size_t size)
{
	if (!layer->after_text)
		lb_note(parser->reader->notes,
			"lines of text among its records were skipped, such as 2>&1 puts there");
	layer->after_text = true;
	layer->to_skip = size;
}

/* Other writers number their own records from 2^15; none goes near 2^17. */
static bool is_record(const struct layer *layer, struct perf_event_header header)
{
	/* An empty line and what follows it would pass for a type of two bytes. */
	if (layer->after_text && (header.type & 0xff) == '\n' && header.type >> 8)
		return false;
	return header.size >= HEADER_SIZE && header.type && !(header.type >> 17);
}

/* Leaves `to_skip` at 0 where it takes more bytes to tell. */
static struct lb_error *take_text(struct parser *parser, struct layer *layer)
{
	size_t size = layer->may_have_text ? measure_line(layer) : 0;

	if (lb_is_perf_data(layer->block->bytes + layer->position))
		return lb_perf_second_file(lb_data_block_offset(layer->block, layer->position));
	if (!size)
		return corrupt(layer, "no record starts there");
	if (size != SIZE_MAX)
		skip_line(parser, layer, size);
	return NULL;
}

/* Takes every whole record that the layer's block has. */
static struct lb_error *split(struct parser *parser, struct layer *layer)
{
	const struct lb_data_block *block = layer->block;
	struct perf_event_header header;

	for (;; layer->position += header.size) {
		size_t skipped = LB_MIN(layer->to_skip, block->size - layer->position);

		layer->to_skip -= skipped;
		layer->position += skipped;
		if (block->size - layer->position < HEADER_SIZE)
			return NULL;
		memcpy(&header, block->bytes + layer->position, HEADER_SIZE);
		if (!is_record(layer, header)) {
			LB_TRY(take_text(parser, layer));
			if (!layer->to_skip)
				return NULL;
			header.size = 0;
			continue;
		}
		if (header.size > block->size - layer->position)
			return NULL;
		/* Samples with stack copies are far apart, and of about one size. */
		__builtin_prefetch(block->bytes + layer->position + (size_t)header.size * 4);
		LB_TRY(header.type < LB_PERF_RECORD_ATTR ? hold(parser, layer, header)
							 : take_own_record(parser, layer, header));
	}
}

static struct lb_error *read_next(struct parser *parser, int fd, uint8_t *room, size_t wanted,
				  uint64_t offset, size_t *got)
{
	if (parser->blocks.input_fd < 0)
		return lb_read_some(fd, parser->reader->decompressor, room, wanted, got);

	ssize_t result = TEMP_FAILURE_RETRY(pread(fd, room, wanted, offset));

	*got = LB_MAX(result, 0);
	return result < 0 ? lb_error_os(errno, "at offset %" PRIu64, offset) : NULL;
}

static struct lb_error *read_all(struct parser *parser, int fd, struct lb_perf_section range,
				 uint64_t *end)
{
	LB_TRY(make_room(parser, &parser->outer));
	*end = parser->outer.block->origin = range.offset;
	while (range.size) {
		LB_TRY(make_room(parser, &parser->outer));

		struct lb_data_block *block = parser->outer.block;
		size_t wanted = LB_MIN(LB_DATA_BLOCK_SIZE - block->size, range.size);
		uint8_t *room = block->bytes + block->size;
		size_t got;

		LB_TRY(read_next(parser, fd, room, wanted, *end, &got));
		if (!got)
			break;
		if (parser->blocks.input_cipher)
			lb_scratch_cipher_apply(parser->blocks.input_cipher, *end, room, got);
		block->size += got;
		*end += got;
		range.size -= got;
		LB_TRY(split(parser, &parser->outer));
	}
	return NULL;
}

static struct lb_error *view_all(struct parser *parser, struct lb_perf_section range, uint64_t *end)
{
	struct layer *outer = &parser->outer;
	uint64_t origin = *end = range.offset;

	while (*end < parser->blocks.view.size) {
		outer->position = 0;
		LB_TRY(lb_data_block_view(&parser->blocks, &outer->block, origin));
		*end += LB_DATA_VIEW_STEP - *end % LB_DATA_VIEW_STEP;
		*end = LB_MIN(*end, parser->blocks.view.size);
		outer->block->size = *end - origin;
		LB_TRY(split(parser, outer));
		origin += outer->position;
	}
	return NULL;
}

/* The last lines may be shorter than a record's header. A lone newline is a record's type too. */
static bool ends_in_text(const struct layer *layer)
{
	const struct lb_data_block *block = layer->block;

	if (!layer->may_have_text)
		return false;
	for (size_t i = layer->position; i < block->size; i++)
		if (!lb_is_text_byte(block->bytes[i]))
			return false;
	return block->bytes[block->size - 1] == '\n' &&
	       (layer->after_text || block->size - layer->position > 1);
}

static bool ends_in_a_record(const struct layer *layer)
{
	return layer->block &&
	       (layer->to_skip || (layer->position < layer->block->size && !ends_in_text(layer)));
}

static struct lb_error *check_end(struct parser *parser, enum lb_perf_source source, uint64_t end)
{
	struct lb_perf_reader *reader = parser->reader;
	const struct layer *last =
		ends_in_a_record(&parser->outer) ? &parser->outer : &parser->inner;

	if (!reader->header.events.count)
		return lb_error_new("it is cut short at offset %" PRIu64 ", before any event", end);
	if (!ends_in_a_record(last) || source == LB_PERF_UNFINISHED_FILE)
		return NULL;
	if (source == LB_PERF_WHOLE_FILE && last == &parser->outer)
		return corrupt(last, "a record runs past the end of the data");
	/* A pipe has no length, so its writer may have been killed as well as its copy cut. */
	lb_note(reader->notes, "it is cut short at offset %" PRIu64 ", inside a record", end);
	reader->damaged = true;
	return NULL;
}

static void parser_free(struct parser *parser)
{
	if (!parser)
		return;
	lb_data_queue_release(&parser->queue);
	lb_data_block_drop(&parser->blocks, parser->outer.block);
	lb_data_block_drop(&parser->blocks, parser->inner.block);
	lb_data_blocks_release(&parser->blocks);
	ZSTD_freeDStream(parser->zstd);
	free(parser);
}
LB_DEFINE_OWNER(parser)

static struct lb_error *take_all(struct parser *parser, int fd, enum lb_perf_source source,
				 struct lb_perf_section range)
{
	uint64_t end;

	LB_TRY(parser->blocks.view.bytes ? view_all(parser, range, &end)
					 : read_all(parser, fd, range, &end));
	if (source == LB_PERF_WHOLE_FILE && end - range.offset < range.size)
		return shrank(end);
	parser->reader->size = LB_MAX(parser->reader->size, end);
	LB_TRY(check_end(parser, source, end));
	return lb_data_queue_finish(&parser->queue);
}

/* Whatever came of reading zeroes is beside the point. A cut within a page raises no signal. */
static struct lb_error *check_view(const struct lb_file_view *view, int fd, struct lb_error *error)
{
	struct stat status;
	bool is_cut = fstat(fd, &status) == 0 && (uint64_t)status.st_size < view->size;

	if (!is_cut && !view->failed)
		return error;
	lb_error_free(error);
	return is_cut ? shrank(status.st_size)
		      : lb_error_new("it was rewritten while it was read, or its disk has failed");
}

struct lb_error *lb_perf_read_records(struct lb_perf_reader *reader, int fd,
				      const struct lb_scratch_cipher *cipher,
				      enum lb_perf_source source, struct lb_perf_section range)
{
	LB_OWNED(parser) parser = calloc(1, sizeof(*parser));
	bool is_plain_file =
		!cipher && (source == LB_PERF_WHOLE_FILE || source == LB_PERF_UNFINISHED_FILE);

	if (!parser)
		return lb_error_no_memory();
	parser->reader = reader;
	parser->outer.may_have_text = source == LB_PERF_PIPE || source == LB_PERF_PIPE_IN_FILE;
	parser->queue = (struct lb_data_queue){reader, &parser->blocks};
	parser->blocks.input_fd = source == LB_PERF_PIPE ? -1 : fd;
	parser->blocks.input_cipher = cipher;
	parser->blocks.spill_fd = -1;
	if (is_plain_file && range.size && range.size <= reader->size - range.offset &&
	    lb_file_view_open(&parser->blocks.view, fd, range.offset + range.size))
		return check_view(&parser->blocks.view, fd, take_all(parser, fd, source, range));
	return take_all(parser, fd, source, range);
}
