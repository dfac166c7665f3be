#include "base/io/decompressor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/units.h"

#define FREE_EXPANSION (8 * LB_MIB)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

struct lb_decompressor {
	int fd;
	ZSTD_DStream *zstd; /* NULL for gzip */
	z_stream gzip;
	unsigned ratio;
	uint64_t consumed, produced;
	uint64_t member_end; /* `consumed`, when the last member or frame ended */
	bool in_member;	     /* one has given bytes since then */
	bool ended;
	char damage[128];
	ZSTD_inBuffer in;
	uint8_t block[64 * LB_KIB];
};

static bool is_gzip(const uint8_t *magic)
{
	return memcmp(magic, "\x1f\x8b\x08", 3) == 0;
}

/* pzstd starts with a skippable frame. */
static bool is_zstd(const uint8_t *magic)
{
	uint32_t number;

	memcpy(&number, magic, sizeof(number));
	return number == ZSTD_MAGICNUMBER ||
	       (number & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static const char *format_of(const struct lb_decompressor *decompressor)
{
	return decompressor->zstd ? "zstd" : "gzip";
}

struct lb_error *lb_decompressor_new(int fd, const uint8_t magic[LB_COMPRESSION_MAGIC_SIZE],
				     struct lb_decompressor **result)
{
	*result = NULL;
	if (!is_gzip(magic) && !is_zstd(magic))
		return NULL;

	LB_OWNED(lb_decompressor) decompressor = calloc(1, sizeof(*decompressor));

	if (!decompressor ||
	    (is_gzip(magic) ? inflateInit2(&decompressor->gzip, GZIP_WINDOW_BITS) != Z_OK
			    : !(decompressor->zstd = ZSTD_createDStream())))
		return lb_error_no_memory();
	decompressor->fd = fd;
	memcpy(decompressor->block, magic, LB_COMPRESSION_MAGIC_SIZE);
	decompressor->in = (ZSTD_inBuffer){decompressor->block, LB_COMPRESSION_MAGIC_SIZE};
	*result = LB_STEAL(decompressor);
	return NULL;
}

void lb_decompressor_free(struct lb_decompressor *decompressor)
{
	if (!decompressor)
		return;
	inflateEnd(&decompressor->gzip);
	ZSTD_freeDStream(decompressor->zstd);
	free(decompressor);
}

void lb_decompressor_limit(struct lb_decompressor *decompressor, unsigned ratio)
{
	decompressor->ratio = ratio;
}

uint64_t lb_decompressor_consumed(const struct lb_decompressor *decompressor)
{
	return decompressor->consumed;
}

const char *lb_decompressor_damage(const struct lb_decompressor *decompressor)
{
	return decompressor && *decompressor->damage ? decompressor->damage : NULL;
}

struct progress {
	bool ended_member;
	bool lacks_memory;
	const char *corruption;
};

static struct progress run_zstd(struct lb_decompressor *decompressor, ZSTD_outBuffer *out)
{
	size_t status = ZSTD_decompressStream(decompressor->zstd, out, &decompressor->in);

	return (struct progress){!status, ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation,
				 ZSTD_isError(status) ? ZSTD_getErrorName(status) : NULL};
}

static struct progress run_gzip(struct lb_decompressor *decompressor, ZSTD_outBuffer *out)
{
	z_stream *gzip = &decompressor->gzip;

	gzip->next_in = decompressor->block + decompressor->in.pos;
	gzip->avail_in = decompressor->in.size - decompressor->in.pos;
	gzip->next_out = out->dst;
	gzip->avail_out = LB_MIN(out->size, UINT_MAX);

	int status = inflate(gzip, Z_NO_FLUSH);

	decompressor->in.pos = gzip->next_in - decompressor->block;
	out->pos = gzip->next_out - (uint8_t *)out->dst;
	if (status == Z_STREAM_END)
		inflateReset(gzip);
	return (struct progress){status == Z_STREAM_END, status == Z_MEM_ERROR,
				 status == Z_DATA_ERROR ? gzip->msg : NULL};
}

static void end_early(struct lb_decompressor *decompressor)
{
	bool is_cut = decompressor->in_member || !decompressor->member_end;

	decompressor->ended = true;
	snprintf(decompressor->damage, sizeof(decompressor->damage),
		 is_cut ? "its %s data is cut short at offset %" PRIu64
			: "its %s data ends at offset %" PRIu64 ", and what follows was not read",
		 format_of(decompressor),
		 is_cut ? decompressor->consumed : decompressor->member_end);
}

static struct lb_error *decompress(struct lb_decompressor *decompressor, ZSTD_outBuffer *out)
{
	size_t before = decompressor->in.pos;
	struct progress progress = (decompressor->zstd ? run_zstd : run_gzip)(decompressor, out);

	decompressor->consumed += decompressor->in.pos - before;
	decompressor->produced += out->pos;
	decompressor->in_member |= out->pos > 0;
	if (progress.lacks_memory)
		return lb_error_no_memory();
	if (progress.corruption && (decompressor->in_member || !decompressor->member_end))
		return lb_error_new("its %s data cannot be unpacked after offset %" PRIu64 ": %s",
				    format_of(decompressor), decompressor->consumed,
				    progress.corruption);
	if (progress.corruption)
		end_early(decompressor);
	if (progress.ended_member) {
		decompressor->member_end = decompressor->consumed;
		decompressor->in_member = false;
	}
	if (decompressor->produced <= FREE_EXPANSION + decompressor->consumed * decompressor->ratio)
		return NULL;
	return lb_error_hint(lb_error_new("it unpacks to over %s times its size",
					  lb_format_count(decompressor->ratio).text),
			     "if you trust it, unpack it first with %s -d",
			     format_of(decompressor));
}

static struct lb_error *read_plain(int fd, void *bytes, size_t size, size_t *got)
{
	ssize_t result = TEMP_FAILURE_RETRY(read(fd, bytes, size));

	*got = LB_MAX(result, 0);
	return result < 0 ? lb_error_os(errno, "a read failed") : NULL;
}

static struct lb_error *refill(struct lb_decompressor *decompressor)
{
	decompressor->in.pos = 0;
	LB_TRY(read_plain(decompressor->fd, decompressor->block, sizeof(decompressor->block),
			  &decompressor->in.size));
	decompressor->ended = !decompressor->in.size;
	if (decompressor->ended && decompressor->consumed != decompressor->member_end)
		end_early(decompressor);
	return NULL;
}

struct lb_error *lb_read_some(int fd, struct lb_decompressor *decompressor, void *bytes,
			      size_t size, size_t *got)
{
	ZSTD_outBuffer out = {bytes, size};

	if (!decompressor)
		return read_plain(fd, bytes, size, got);
	while (!out.pos && !decompressor->ended) {
		/* Before any refill, since the library may hold bytes that did not fit. */
		LB_TRY(decompress(decompressor, &out));
		if (!out.pos && !decompressor->ended &&
		    decompressor->in.pos == decompressor->in.size)
			LB_TRY(refill(decompressor));
	}
	*got = out.pos;
	return NULL;
}

struct lb_error *lb_read_fully(int fd, struct lb_decompressor *decompressor, void *bytes,
			       size_t size, size_t *got)
{
	size_t more = 1;

	for (*got = 0; *got < size && more; *got += more)
		LB_TRY(lb_read_some(fd, decompressor, (uint8_t *)bytes + *got, size - *got, &more));
	return NULL;
}
