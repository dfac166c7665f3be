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

static bool write_gzipped(struct output_stream *output)
{
	uint8_t packed[64 * LB_KIB];
	z_stream *gzip = &output->gzip;

	gzip->next_in = output->leaving.bytes;
	gzip->avail_in = output->leaving.size;
	do {
		gzip->next_out = packed;
		gzip->avail_out = sizeof(packed);
		deflate(gzip, output->is_last ? Z_FINISH : Z_NO_FLUSH);
		if (!lb_write_all(output->fd, packed, sizeof(packed) - gzip->avail_out))
			return false;
	} while (!gzip->avail_out);
	return true;
}

static void *write_block(void *argument)
{
	struct output_stream *output = argument;

	if (!(output->flags & LB_OUTPUT_STREAM_GZIP
		      ? write_gzipped(output)
		      : lb_write_all(output->fd, output->leaving.bytes, output->leaving.size)))
		output->write_error = errno;
	else if (output->flags & LB_OUTPUT_STREAM_TO_BE_SYNCED && !output->is_last)
		sync_file_range(output->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
	return NULL;
}

/* Gives the errno value of the first failure so far, after which nothing more is written. */
static int send_block(struct output_stream *output, bool is_last)
{
	if (output->has_thread)
		pthread_join(output->thread, NULL);
	output->has_thread = false;
	if (output->filling.failed && !output->write_error)
		output->write_error = ENOMEM;
	if (output->write_error)
		return output->write_error;

	struct lb_buffer emptied = output->leaving;

	output->leaving = output->filling;
	output->filling = emptied;
	output->filling.size = 0;
	output->is_last = is_last;
	output->has_thread =
		!is_last && pthread_create(&output->thread, NULL, write_block, output) == 0;
	if (output->has_thread)
		return 0;
	write_block(output);
	return output->write_error;
}

static ssize_t take_bytes(void *cookie, const char *bytes, size_t size)
{
	struct output_stream *output = cookie;
	struct lb_buffer *filling = &output->filling;
	int failure = filling->failed || filling->size + size >= BLOCK_SIZE
			      ? send_block(output, false)
			      : 0;

	if (failure) {
		errno = failure;
		return 0;
	}
	lb_buffer_put(filling, bytes, size);
	return size;
}

static void output_stream_free(struct output_stream *output)
{
	if (!output)
		return;
	deflateEnd(&output->gzip);
	lb_buffer_release(&output->filling);
	lb_buffer_release(&output->leaving);
	free(output);
}
LB_DEFINE_OWNER(output_stream)

static int finish(void *output)
{
	int failure = send_block(output, true);

	output_stream_free(output);
	errno = failure;
	return failure ? EOF : 0;
}

struct lb_error *lb_output_stream_open(int fd, unsigned flags, FILE **stream)
{
	LB_OWNED(output_stream) output = calloc(1, sizeof(*output));

	if (!output)
		return lb_error_no_memory();
	output->fd = fd;
	output->flags = flags;
	if (flags & LB_OUTPUT_STREAM_GZIP &&
	    deflateInit2(&output->gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return lb_error_no_memory();
	*stream = fopencookie(output, "w",
			      (cookie_io_functions_t){.write = take_bytes, .close = finish});
	if (!*stream)
		return lb_error_no_memory();
	output = NULL; /* NOLINT(clang-analyzer-unix.Malloc): the stream has it */
	return NULL;
}

struct lb_error *lb_output_stream_close(FILE *stream, struct lb_error *error)
{
	if (fclose(stream) == 0 || error)
		return error;
	return lb_error_os(errno, "cannot write the output");
}
