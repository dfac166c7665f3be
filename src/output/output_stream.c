#include "output/output_stream.h"

#include <fcntl.h>
#include <pthread.h>
#include <zlib.h>

#include "base/io/file.h"

#define BLOCK_SIZE LB_MIB
#define GZIP_LEVEL 3
#define GZIP_WINDOW (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8

struct outlet {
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

static bool write_gzipped(struct outlet *outlet)
{
	uint8_t packed[64 * LB_KIB];
	z_stream *gzip = &outlet->gzip;

	gzip->next_in = outlet->leaving.bytes;
	gzip->avail_in = outlet->leaving.size;
	do {
		gzip->next_out = packed;
		gzip->avail_out = sizeof(packed);
		deflate(gzip, outlet->is_last ? Z_FINISH : Z_NO_FLUSH);
		if (!lb_write_all(outlet->fd, packed, sizeof(packed) - gzip->avail_out))
			return false;
	} while (!gzip->avail_out);
	return true;
}

static void *write_block(void *argument)
{
	struct outlet *outlet = argument;

	if (!(outlet->flags & LB_OUTLET_GZIP
		      ? write_gzipped(outlet)
		      : lb_write_all(outlet->fd, outlet->leaving.bytes, outlet->leaving.size)))
		outlet->write_error = errno;
	else if (outlet->flags & LB_OUTLET_TO_BE_SYNCED && !outlet->is_last)
		sync_file_range(outlet->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
	return NULL;
}

/* Gives the errno value of the first failure so far, after which nothing more is written. */
static int send_block(struct outlet *outlet, bool is_last)
{
	if (outlet->has_thread)
		pthread_join(outlet->thread, NULL);
	outlet->has_thread = false;
	if (outlet->filling.failed && !outlet->write_error)
		outlet->write_error = ENOMEM;
	if (outlet->write_error)
		return outlet->write_error;

	struct lb_buffer emptied = outlet->leaving;

	outlet->leaving = outlet->filling;
	outlet->filling = emptied;
	outlet->filling.size = 0;
	outlet->is_last = is_last;
	outlet->has_thread =
		!is_last && pthread_create(&outlet->thread, NULL, write_block, outlet) == 0;
	if (outlet->has_thread)
		return 0;
	write_block(outlet);
	return outlet->write_error;
}

static ssize_t take_bytes(void *cookie, const char *bytes, size_t size)
{
	struct outlet *outlet = cookie;
	struct lb_buffer *filling = &outlet->filling;
	int failure = filling->failed || filling->size + size >= BLOCK_SIZE
			      ? send_block(outlet, false)
			      : 0;

	if (failure) {
		errno = failure;
		return 0;
	}
	lb_buffer_put(filling, bytes, size);
	return size;
}

static void outlet_free(struct outlet *outlet)
{
	if (!outlet)
		return;
	deflateEnd(&outlet->gzip);
	lb_buffer_release(&outlet->filling);
	lb_buffer_release(&outlet->leaving);
	free(outlet);
}
LB_DEFINE_OWNER(outlet)

static int finish(void *outlet)
{
	int failure = send_block(outlet, true);

	outlet_free(outlet);
	errno = failure;
	return failure ? EOF : 0;
}

struct lb_error *lb_outlet_open(int fd, unsigned flags, FILE **stream)
{
	LB_OWNED(outlet) outlet = calloc(1, sizeof(*outlet));

	if (!outlet)
		return lb_error_no_memory();
	outlet->fd = fd;
	outlet->flags = flags;
	if (flags & LB_OUTLET_GZIP &&
	    deflateInit2(&outlet->gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return lb_error_no_memory();
	*stream = fopencookie(outlet, "w",
			      (cookie_io_functions_t){.write = take_bytes, .close = finish});
	if (!*stream)
		return lb_error_no_memory();
	outlet = NULL; /* NOLINT(clang-analyzer-unix.Malloc): the stream has it */
	return NULL;
}

struct lb_error *lb_outlet_close(FILE *stream, struct lb_error *error)
{
	if (fclose(stream) == 0 || error)
		return error;
	return lb_error_os(errno, "cannot write the output");
}
