#include "output/output_stream.h"

#include <fcntl.h>
#include <pthread.h>
#include <zlib.h>

#include "base/io/file.h"

#define BLOCK_SIZE LB_MIB
#define GZIP_LEVEL 3
#define GZIP_WINDOW (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8

struct output_stream {
	struct lb_buffer filling;
	pthread_t thread;
	bool has_thread;

	/* The thread's, while there is one. */
	struct lb_buffer leaving;
	int fd;
	unsigned flags;
	z_stream gzip;
	bool is_last;
	int write_error;
};

static bool write_gzipped(struct output_stream *output_stream)
{
	uint8_t packed[64 * LB_KIB];
	z_stream *gzip = &output_stream->gzip;

	gzip->next_in = output_stream->leaving.bytes;
	gzip->avail_in = output_stream->leaving.size;
	do {
		gzip->next_out = packed;
		gzip->avail_out = sizeof(packed);
		deflate(gzip, output_stream->is_last ? Z_FINISH : Z_NO_FLUSH);
		if (!lb_write_all(output_stream->fd, packed, sizeof(packed) - gzip->avail_out))
			return false;
	} while (!gzip->avail_out);
	return true;
}

static void *write_block(void *argument)
{
	struct output_stream *output_stream = argument;

	if (!(output_stream->flags & LB_OUTPUT_STREAM_GZIP
		      ? write_gzipped(output_stream)
		      : lb_write_all(output_stream->fd, output_stream->leaving.bytes,
				     output_stream->leaving.size)))
		output_stream->write_error = errno;
	else if (output_stream->flags & LB_OUTPUT_STREAM_TO_BE_SYNCED && !output_stream->is_last)
		sync_file_range(output_stream->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
	return NULL;
}

/* Gives the errno value of the first failure so far, after which nothing more is written. */
static int send_block(struct output_stream *output_stream, bool is_last)
{
	if (output_stream->has_thread)
		pthread_join(output_stream->thread, NULL);
	output_stream->has_thread = false;
	if (output_stream->filling.failed && !output_stream->write_error)
		output_stream->write_error = ENOMEM;
	if (output_stream->write_error)
		return output_stream->write_error;

	struct lb_buffer emptied = output_stream->leaving;

	output_stream->leaving = output_stream->filling;
	output_stream->filling = emptied;
	output_stream->filling.size = 0;
	output_stream->is_last = is_last;
	output_stream->has_thread = !is_last && pthread_create(&output_stream->thread, NULL,
							       write_block, output_stream) == 0;
	if (output_stream->has_thread)
		return 0;
	write_block(output_stream);
	return output_stream->write_error;
}

static ssize_t take_bytes(void *cookie, const char *bytes, size_t size)
{
	struct output_stream *output_stream = cookie;
	struct lb_buffer *filling = &output_stream->filling;
	int failure = filling->failed || filling->size + size >= BLOCK_SIZE
			      ? send_block(output_stream, false)
			      : 0;

	if (failure) {
		errno = failure;
		return 0;
	}
	lb_buffer_put(filling, bytes, size);
	return size;
}

static void output_stream_free(struct output_stream *output_stream)
{
	if (!output_stream)
		return;
	deflateEnd(&output_stream->gzip);
	lb_buffer_release(&output_stream->filling);
	lb_buffer_release(&output_stream->leaving);
	free(output_stream);
}
LB_DEFINE_OWNER(output_stream)

static int finish(void *output_stream)
{
	int failure = send_block(output_stream, true);

	output_stream_free(output_stream);
	errno = failure;
	return failure ? EOF : 0;
}

struct lb_error *lb_output_stream_open(int fd, unsigned flags, FILE **stream)
{
	LB_OWNED(output_stream) output_stream = calloc(1, sizeof(*output_stream));

	if (!output_stream)
		return lb_error_no_memory();
	output_stream->fd = fd;
	output_stream->flags = flags;
	if (flags & LB_OUTPUT_STREAM_GZIP &&
	    deflateInit2(&output_stream->gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW,
			 GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		return lb_error_no_memory();
	*stream = fopencookie(output_stream, "w",
			      (cookie_io_functions_t){.write = take_bytes, .close = finish});
	if (!*stream)
		return lb_error_no_memory();
	output_stream = NULL; /* NOLINT(clang-analyzer-unix.Malloc): the stream has it */
	return NULL;
}

struct lb_error *lb_output_stream_close(FILE *stream, struct lb_error *error)
{
	if (fclose(stream) == 0 || error)
		return error;
	return lb_error_os(errno, "cannot write the output");
}
