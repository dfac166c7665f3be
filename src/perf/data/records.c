/* Takes the input apart into records: the kernel's go to the queue, and perf's own are acted on. */
#include <inttypes.h>
#include <sys/stat.h>
#include <zstd.h>

#include "perf/data/queue.h"
#include "perf/data/reader.h"
#include "perf/record.h"

#define HEADER_SIZE sizeof(struct perf_event_header)
#define FREE_EXPANSION (8 * LB_MIB)
/* Each record costs memory, however small it is. A real one has a time, which takes bytes. */
#define MAX_RECORDS_PER_PACKED_BYTE 4
#define FREE_RECORDS 1000000
#define MAX_LINE_SIZE (64 * LB_KIB)

/* Records laid end to end: those of the input, or those inside its compressed ones. */
struct strand {
	struct lb_data_block *block;
	size_t position;
	uint64_t to_skip;   /* what is left of a payload that follows a record */
	bool may_have_text; /* between its records: perf record -o - 2>&1 */
	bool after_text;
};

struct stream {
	struct lb_perf_reader *reader;
	struct strand outer, inner;
	ZSTD_DStream *zstd;
	uint64_t packed_bytes, unpacked_bytes, unpacked_records;

	struct lb_data_queue queue;
	struct lb_data_blocks blocks;
	uint8_t own_record[UINT16_MAX]; /* a copy of the last one, where the input is a view */
};

static struct lb_error *corrupt(const struct strand *strand, const char *why)
{
	return lb_error_new("it is corrupt at offset %" PRIu64 ": %s",
			    lb_data_block_offset(strand->block, strand->position), why);
}

static struct lb_error *shrank(uint64_t size)
{
	return lb_error_new("it shrank to offset %" PRIu64 " while it was read", size);
}

/* A file that was compressed twice has no more leeway than one that was compressed once. */
static uint64_t packed_size(const struct stream *stream)
{
	const struct lb_decompressor *outermost = stream->reader->decompressor;

	return outermost ? lb_decompressor_consumed(outermost) : stream->packed_bytes;
}

static struct lb_error *hold(struct stream *stream, struct strand *strand,
			     struct perf_event_header header)
{
	const struct lb_perf_header *about = &stream->reader->header;
	const uint8_t *bytes = strand->block->bytes + strand->position;
	size_t event;

	if (!lb_perf_find_event(about, bytes, header.size, &event))
		return corrupt(strand, "a record belongs to none of its events");
	if (stream->queue.waiting.count == LB_MAX_WAITING_RECORDS)
		return corrupt(strand, "over 50 million records have come without a round's end");
	if ((strand == &stream->inner || stream->reader->decompressor) &&
	    ++stream->unpacked_records >
		    FREE_RECORDS + packed_size(stream) * MAX_RECORDS_PER_PACKED_BYTE)
		return corrupt(strand, "it unpacks to over 4 records for each of its bytes");
	if (!lb_data_queue_add(&stream->queue, strand->block, strand->position, header, event))
		return lb_error_no_memory();
	return NULL;
}

static struct lb_error *split(struct stream *stream, struct strand *strand);

/* Gives the strand a block that has room, and that ends with the bytes not yet split off. */
static struct lb_error *make_room(struct stream *stream, struct strand *strand)
{
	if (strand->block && strand->block->size < LB_DATA_BLOCK_SIZE)
		return NULL;

	size_t position = strand->position;

	strand->position = 0;
	return lb_data_block_renew(&stream->blocks, &strand->block, position);
}

/* All compressed records are pieces of one zstd stream, cut without regard to what is inside. */
static struct lb_error *unpack(struct stream *stream, struct lb_cursor packed)
{
	ZSTD_inBuffer in = {packed.next, lb_cursor_left(&packed)};
	ZSTD_outBuffer out;

	if (packed.failed)
		return corrupt(&stream->outer, "compressed data is longer than its record");
	if (!stream->zstd && !(stream->zstd = ZSTD_createDStream()))
		return lb_error_no_memory();
	stream->packed_bytes += in.size;
	do {
		LB_TRY(make_room(stream, &stream->inner));

		struct lb_data_block *block = stream->inner.block;

		out = (ZSTD_outBuffer){block->bytes, LB_DATA_BLOCK_SIZE, block->size};

		size_t status = ZSTD_decompressStream(stream->zstd, &out, &in);

		if (ZSTD_isError(status))
			return corrupt(&stream->outer, ZSTD_getErrorName(status));
		stream->unpacked_bytes += out.pos - block->size;
		if (stream->unpacked_bytes >
		    FREE_EXPANSION + packed_size(stream) * LB_PERF_MAX_EXPANSION)
			return corrupt(&stream->outer, "it unpacks to over 2,000 times its size");
		block->size = out.pos;
		block->unpacked = true;
		block->origin = lb_data_block_offset(stream->outer.block, stream->outer.position);
		LB_TRY(split(stream, &stream->inner));
	} while (in.pos < in.size || out.pos == out.size);
	return NULL;
}

static struct lb_error *take_own_record(struct stream *stream, struct strand *strand,
					struct perf_event_header header)
{
	const uint8_t *bytes = strand->block->bytes + strand->position;

	if (strand->block->viewed)
		bytes = memcpy(stream->own_record, bytes, header.size);

	struct lb_cursor body = lb_cursor_over(bytes + HEADER_SIZE, header.size - HEADER_SIZE);

	switch (header.type) {
	case LB_PERF_RECORD_FINISHED_ROUND:
		return lb_data_queue_end_round(&stream->queue);
	case LB_PERF_RECORD_TRACING_DATA:
		strand->to_skip = (lb_cursor_u32(&body) + (uint64_t)7) / 8 * 8;
		return NULL;
	case LB_PERF_RECORD_AUXTRACE:
		lb_note(stream->reader->notes, "its hardware trace is left out; perf inject "
					       "--itrace turns that into samples");
		strand->to_skip = lb_cursor_u64(&body);
		return NULL;
	case LB_PERF_RECORD_COMPRESSED2:
		body = lb_cursor_split(&body, lb_cursor_u64(&body));
		/* fall through */
	case LB_PERF_RECORD_COMPRESSED:
		return strand == &stream->outer ? unpack(stream, body)
						: corrupt(strand, "it is compressed twice");
	default:
		return lb_error_prefix(
			lb_perf_header_add(&stream->reader->header, header.type, header.misc, body),
			"it is corrupt at offset %" PRIu64,
			lb_data_block_offset(strand->block, strand->position));
	}
}

/* The size of the line of text that starts here; 0 for none, and SIZE_MAX if it is unfinished. */
static size_t measure_line(const struct strand *strand)
{
	const uint8_t *bytes = strand->block->bytes + strand->position;
	size_t left = strand->block->size - strand->position;

	for (size_t i = 0; i < left; i++) {
		if (!lb_is_text_byte(bytes[i]) || i == MAX_LINE_SIZE)
			return 0;
		if (bytes[i] == '\n')
			return i + 1;
	}
	return SIZE_MAX;
}

static void skip_line(struct stream *stream, struct strand *strand, size_t size)
{
	if (!strand->after_text)
		lb_note(stream->reader->notes,
			"lines of text among its records were skipped, such as 2>&1 puts there");
	strand->after_text = true;
	strand->to_skip = size;
}

/* Other writers number their own records from 2^15; none goes near 2^17. */
static bool is_record(const struct strand *strand, struct perf_event_header header)
{
	/* An empty line and what follows it would pass for a type of two bytes. */
	if (strand->after_text && (header.type & 0xff) == '\n' && header.type >> 8)
		return false;
	return header.size >= HEADER_SIZE && header.type && !(header.type >> 17);
}

/* Leaves `to_skip` at 0 where it takes more bytes to tell. */
static struct lb_error *take_text(struct stream *stream, struct strand *strand)
{
	size_t size = strand->may_have_text ? measure_line(strand) : 0;

	if (lb_is_perf_data(strand->block->bytes + strand->position))
		return lb_perf_second_file(lb_data_block_offset(strand->block, strand->position));
	if (!size)
		return corrupt(strand, "no record starts there");
	if (size != SIZE_MAX)
		skip_line(stream, strand, size);
	return NULL;
}

/* Takes every whole record that the strand's block has. */
static struct lb_error *split(struct stream *stream, struct strand *strand)
{
	const struct lb_data_block *block = strand->block;
	struct perf_event_header header;

	for (;; strand->position += header.size) {
		size_t skipped = LB_MIN(strand->to_skip, block->size - strand->position);

		strand->to_skip -= skipped;
		strand->position += skipped;
		if (block->size - strand->position < HEADER_SIZE)
			return NULL;
		memcpy(&header, block->bytes + strand->position, HEADER_SIZE);
		if (!is_record(strand, header)) {
			LB_TRY(take_text(stream, strand));
			if (!strand->to_skip)
				return NULL;
			header.size = 0;
			continue;
		}
		if (header.size > block->size - strand->position)
			return NULL;
		/* Samples with stack copies are far apart, and of about one size. */
		__builtin_prefetch(block->bytes + strand->position + (size_t)header.size * 4);
		LB_TRY(header.type < LB_PERF_RECORD_ATTR ? hold(stream, strand, header)
							 : take_own_record(stream, strand, header));
	}
}

static struct lb_error *read_next(struct stream *stream, int fd, uint8_t *room, size_t wanted,
				  uint64_t offset, size_t *got)
{
	if (stream->blocks.input_fd < 0)
		return lb_read_some(fd, stream->reader->decompressor, room, wanted, got);

	ssize_t result = TEMP_FAILURE_RETRY(pread(fd, room, wanted, offset));

	*got = LB_MAX(result, 0);
	return result < 0 ? lb_error_os(errno, "at offset %" PRIu64, offset) : NULL;
}

static struct lb_error *read_all(struct stream *stream, int fd, struct lb_perf_section range,
				 uint64_t *end)
{
	LB_TRY(make_room(stream, &stream->outer));
	*end = stream->outer.block->origin = range.offset;
	while (range.size) {
		LB_TRY(make_room(stream, &stream->outer));

		struct lb_data_block *block = stream->outer.block;
		size_t wanted = LB_MIN(LB_DATA_BLOCK_SIZE - block->size, range.size);
		uint8_t *room = block->bytes + block->size;
		size_t got;

		LB_TRY(read_next(stream, fd, room, wanted, *end, &got));
		if (!got)
			break;
		if (stream->blocks.input_cipher)
			lb_scratch_cipher_apply(stream->blocks.input_cipher, *end, room, got);
		block->size += got;
		*end += got;
		range.size -= got;
		LB_TRY(split(stream, &stream->outer));
	}
	return NULL;
}

static struct lb_error *view_all(struct stream *stream, struct lb_perf_section range, uint64_t *end)
{
	struct strand *outer = &stream->outer;
	uint64_t origin = *end = range.offset;

	while (*end < stream->blocks.view.size) {
		outer->position = 0;
		LB_TRY(lb_data_block_view(&stream->blocks, &outer->block, origin));
		*end += LB_DATA_VIEW_STEP - *end % LB_DATA_VIEW_STEP;
		*end = LB_MIN(*end, stream->blocks.view.size);
		outer->block->size = *end - origin;
		LB_TRY(split(stream, outer));
		origin += outer->position;
	}
	return NULL;
}

/* The last lines may be shorter than a record's header. A lone newline is a record's type too. */
static bool ends_in_text(const struct strand *strand)
{
	const struct lb_data_block *block = strand->block;

	if (!strand->may_have_text)
		return false;
	for (size_t i = strand->position; i < block->size; i++)
		if (!lb_is_text_byte(block->bytes[i]))
			return false;
	return block->bytes[block->size - 1] == '\n' &&
	       (strand->after_text || block->size - strand->position > 1);
}

static bool ends_in_a_record(const struct strand *strand)
{
	return strand->block && (strand->to_skip ||
				 (strand->position < strand->block->size && !ends_in_text(strand)));
}

static struct lb_error *check_end(struct stream *stream, enum lb_perf_source source, uint64_t end)
{
	struct lb_perf_reader *reader = stream->reader;
	const struct strand *last =
		ends_in_a_record(&stream->outer) ? &stream->outer : &stream->inner;

	if (!reader->header.events.count)
		return lb_error_new("it is cut short at offset %" PRIu64 ", before any event", end);
	if (!ends_in_a_record(last) || source == LB_PERF_UNFINISHED_FILE)
		return NULL;
	if (source == LB_PERF_WHOLE_FILE && last == &stream->outer)
		return corrupt(last, "a record runs past the end of the data");
	/* A pipe has no length, so its writer may have been killed as well as its copy cut. */
	lb_note(reader->notes, "it is cut short at offset %" PRIu64 ", inside a record", end);
	reader->damaged = true;
	return NULL;
}

static void stream_free(struct stream *stream)
{
	if (!stream)
		return;
	lb_data_queue_release(&stream->queue);
	lb_data_block_drop(&stream->blocks, stream->outer.block);
	lb_data_block_drop(&stream->blocks, stream->inner.block);
	lb_data_blocks_release(&stream->blocks);
	ZSTD_freeDStream(stream->zstd);
	free(stream);
}
LB_DEFINE_OWNER(stream)

static struct lb_error *take_all(struct stream *stream, int fd, enum lb_perf_source source,
				 struct lb_perf_section range)
{
	uint64_t end;

	LB_TRY(stream->blocks.view.bytes ? view_all(stream, range, &end)
					 : read_all(stream, fd, range, &end));
	if (source == LB_PERF_WHOLE_FILE && end - range.offset < range.size)
		return shrank(end);
	stream->reader->size = LB_MAX(stream->reader->size, end);
	LB_TRY(check_end(stream, source, end));
	return lb_data_queue_finish(&stream->queue);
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
	LB_OWNED(stream) stream = calloc(1, sizeof(*stream));
	bool is_plain_file =
		!cipher && (source == LB_PERF_WHOLE_FILE || source == LB_PERF_UNFINISHED_FILE);

	if (!stream)
		return lb_error_no_memory();
	stream->reader = reader;
	stream->outer.may_have_text = source == LB_PERF_PIPE || source == LB_PERF_PIPE_IN_FILE;
	stream->queue = (struct lb_data_queue){reader, &stream->blocks};
	stream->blocks.input_fd = source == LB_PERF_PIPE ? -1 : fd;
	stream->blocks.input_cipher = cipher;
	stream->blocks.spill_fd = -1;
	if (is_plain_file && range.size && range.size <= reader->size - range.offset &&
	    lb_file_view_open(&stream->blocks.view, fd, range.offset + range.size))
		return check_view(&stream->blocks.view, fd, take_all(stream, fd, source, range));
	return take_all(stream, fd, source, range);
}
