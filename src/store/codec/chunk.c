#include "store/codec/chunk.h"

#include <zstd.h>

#include "base/units.h"

/* Columns leave little for a match finder, so higher levels cost time and gain almost nothing. */
#define LEVEL 1
/* Keeps a compression context near half a megabyte. */
#define WINDOW_LOG 17
/* Below these, compression and a new entropy code cost more than they save. */
#define MIN_COMPRESSED_SIZE 256
#define MIN_RUN_SIZE 512
#define RUN_OVERHEAD 16

enum compression {
	UNCOMPRESSED,
	ZSTANDARD,
};

void lb_label_put(struct lb_buffer *out, const struct lb_label *label)
{
	lb_buffer_put(out, &label->kind, 1);
	lb_buffer_put_string(out, label->stream);
	lb_buffer_put_varint(out, label->range.since);
	lb_buffer_put_varint(out, label->range.until - label->range.since);
	lb_buffer_put_varint(out, label->count);
}

struct lb_label lb_label_read(struct lb_cursor *in)
{
	struct lb_label label = {.kind = lb_cursor_u8(in)};

	label.stream = lb_cursor_string(in);
	label.range.since = lb_cursor_varint(in);
	if (__builtin_add_overflow(label.range.since, lb_cursor_varint(in), &label.range.until))
		lb_cursor_fail(in);
	label.count = lb_cursor_varint(in);
	return label;
}

enum lb_table lb_table_named(const char *name)
{
	enum lb_table table = 0;

	while (table < LB_TABLE_COUNT && strcmp(lb_table_schemas[table].name, name) != 0)
		table++;
	return table;
}

void lb_packer_break(struct lb_packer *packer)
{
	size_t last = packer->breaks.count ? packer->breaks.items[packer->breaks.count - 1] : 0;

	if (packer->payload.size - last >= MIN_RUN_SIZE &&
	    !lb_vector_push(&packer->breaks, packer->payload.size))
		packer->payload.failed = true;
}

static bool start_frame(struct lb_packer *packer)
{
	if (!packer->zstd) {
		packer->zstd = ZSTD_createCCtx();
		if (!packer->zstd)
			return false;
		ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, LEVEL);
		ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_windowLog, WINDOW_LOG);
	}
	ZSTD_CCtx_reset(packer->zstd, ZSTD_reset_session_only);
	ZSTD_CCtx_setPledgedSrcSize(packer->zstd, packer->payload.size);
	return true;
}

/* With room for the worst case, zstd can fail only for lack of memory. */
static bool compress(struct lb_packer *packer, struct lb_buffer *out)
{
	size_t size = packer->payload.size, breaks = packer->breaks.count;
	size_t room = ZSTD_compressBound(size) + breaks * RUN_OVERHEAD;
	ZSTD_outBuffer to = {lb_buffer_reserve(out, room), room};
	ZSTD_inBuffer from = {packer->payload.bytes};

	if (!to.dst || !start_frame(packer))
		return false;
	for (size_t i = 0; i <= breaks; i++) {
		from.size = i < breaks ? packer->breaks.items[i] : size;
		if (ZSTD_compressStream2(packer->zstd, &to, &from,
					 i < breaks ? ZSTD_e_flush : ZSTD_e_end) != 0)
			return false;
	}
	out->size += to.pos;
	return true;
}

static void pad_to(struct lb_buffer *out, size_t size)
{
	size_t missing = lb_sub_or_zero(size, out->size);
	uint8_t *padding = lb_buffer_reserve(out, missing);

	if (!padding)
		return;
	memset(padding, 0, missing);
	out->size += missing;
}

static struct lb_error *pack(struct lb_packer *packer, struct lb_buffer *out)
{
	size_t start = out->size, size = packer->payload.size;
	uint8_t compression =
		size < LB_MAX(MIN_COMPRESSED_SIZE, packer->plain_below) ? UNCOMPRESSED : ZSTANDARD;

	if (packer->payload.failed)
		return lb_error_no_memory();
	if (size > LB_MAX_PAYLOAD_SIZE)
		return lb_error_new("a chunk of %s is past the limit of %s",
				    lb_format_size(size).text,
				    lb_format_size(LB_MAX_PAYLOAD_SIZE).text);
	lb_buffer_put(out, &compression, 1);
	lb_buffer_put_varint(out, size);
	if (compression == UNCOMPRESSED)
		lb_buffer_put(out, packer->payload.bytes, size);
	else if (!compress(packer, out))
		return lb_error_no_memory();
	pad_to(out, start + 1 + size / LB_MAX_BYTES_PER_BYTE);
	pad_to(out, start + 1 + packer->rows / LB_MAX_ROWS_PER_BYTE);
	return out->failed ? lb_error_no_memory() : NULL;
}

struct lb_error *lb_packer_finish(struct lb_packer *packer, const struct lb_label *label,
				  struct lb_buffer *out)
{
	lb_label_put(out, label);

	struct lb_error *error = pack(packer, out);

	lb_buffer_clear(&packer->payload);
	packer->breaks.count = 0;
	packer->rows = 0;
	return error;
}

void lb_packer_release(struct lb_packer *packer)
{
	lb_buffer_release(&packer->payload);
	lb_vector_release(&packer->breaks);
	ZSTD_freeCCtx(packer->zstd);
	*packer = (struct lb_packer){0};
}

static struct lb_error *decompress(struct lb_unpacker *unpacker, struct lb_cursor frame,
				   size_t size, struct lb_cursor *bytes)
{
	size_t frame_size = ZSTD_findFrameCompressedSize(frame.next, lb_cursor_left(&frame));

	if (ZSTD_isError(frame_size))
		return lb_error_new("it cannot be decompressed");
	if (!unpacker->zstd)
		unpacker->zstd = ZSTD_createDCtx();
	lb_buffer_clear(&unpacker->bytes);

	uint8_t *to = lb_buffer_reserve(&unpacker->bytes, size);

	if (!to || !unpacker->zstd)
		return lb_error_no_memory();
	if (ZSTD_decompressDCtx(unpacker->zstd, to, size, frame.next, frame_size) != size)
		return lb_error_new("it does not decompress to the size that it states");
	*bytes = lb_cursor_over(to, size);
	return NULL;
}

struct lb_error *lb_unpack(struct lb_unpacker *unpacker, struct lb_cursor packed,
			   struct lb_payload *payload)
{
	uint64_t stored = lb_cursor_left(&packed);
	uint8_t compression = lb_cursor_u8(&packed);
	uint64_t size = lb_cursor_varint(&packed);
	uint64_t limit = LB_MIN(LB_MAX_PAYLOAD_SIZE, stored * LB_MAX_BYTES_PER_BYTE);

	*payload = (struct lb_payload){.rows_allowed = stored * LB_MAX_ROWS_PER_BYTE};
	if (packed.failed)
		return lb_error_new("it ends too soon");
	if (size > limit)
		return lb_error_new("it would unpack to %s, past its limit of %s",
				    lb_format_size(size).text, lb_format_size(limit).text);
	if (compression == ZSTANDARD)
		return decompress(unpacker, packed, size, &payload->bytes);
	if (compression != UNCOMPRESSED)
		return lb_error_new("its compression (%u) needs a later lookback", compression);
	payload->bytes = lb_cursor_split(&packed, size);
	return packed.failed ? lb_error_new("it ends too soon") : NULL;
}

void lb_unpacker_release(struct lb_unpacker *unpacker)
{
	lb_buffer_release(&unpacker->bytes);
	ZSTD_freeDCtx(unpacker->zstd);
	*unpacker = (struct lb_unpacker){0};
}
