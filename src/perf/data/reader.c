#include "perf/data/reader.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "perf/data/blocks.h"

#define SWAPPED_MAGIC "2ELIFREP"
#define OLD_MAGIC "PERFFILE"

bool lb_is_perf_data(const uint8_t magic[LB_PERF_MAGIC_SIZE])
{
	return !memcmp(magic, LB_PERF_MAGIC, LB_PERF_MAGIC_SIZE) ||
	       !memcmp(magic, SWAPPED_MAGIC, LB_PERF_MAGIC_SIZE) ||
	       !memcmp(magic, OLD_MAGIC, LB_PERF_MAGIC_SIZE);
}

static struct lb_error *read_header_size(struct lb_perf_reader *reader, uint64_t *size)
{
	size_t got;

	LB_TRY(lb_read_fully(reader->fd, reader->decompressor, size, sizeof(*size), &got));
	if (got < sizeof(*size))
		return lb_error_new("it is cut short at offset %zu, in its header",
				    LB_PERF_MAGIC_SIZE + got);
	return NULL;
}

/* Only the records: the rest has no secrets, and is read piecemeal. */
static void encipher_records(const struct lb_scratch_cipher *cipher, struct lb_perf_section records,
			     uint64_t offset, uint8_t *bytes, size_t size)
{
	uint64_t first = LB_MAX(offset, records.offset);
	uint64_t left =
		records.size ? lb_sub_or_zero(records.size, first - records.offset) : UINT64_MAX;

	if (first < offset + size)
		lb_scratch_cipher_apply(cipher, first, bytes + (first - offset),
					LB_MIN(left, offset + size - first));
}

/* A file's build ids come after its samples, so one that is piped or compressed must be kept. */
static struct lb_error *keep_file(struct lb_perf_reader *reader, int *copy,
				  struct lb_scratch_cipher *cipher, uint64_t header_size)
{
	struct lb_perf_file_header start = {0};
	uint8_t block[64 * LB_KIB];
	size_t size = LB_PERF_PIPE_HEADER_SIZE;

	LB_TRY(lb_open_scratch_file(copy, cipher));
	memcpy(mempcpy(block, LB_PERF_MAGIC, LB_PERF_MAGIC_SIZE), &header_size,
	       sizeof(header_size));
	for (uint64_t offset = 0; size;) {
		if (offset < sizeof(start))
			memcpy((char *)&start + offset, block,
			       LB_MIN(size, sizeof(start) - offset));
		if (start.data.offset >= header_size)
			encipher_records(cipher, start.data, offset, block, size);
		if (!lb_write_all(*copy, block, size))
			return lb_error_hint(
				lb_error_os(errno, "cannot write a temporary file"),
				"set TMPDIR to a directory with room for it, or name a plain file");
		offset += size;
		LB_TRY(lb_read_some(reader->fd, reader->decompressor, block, sizeof(block), &size));
	}
	return NULL;
}

static struct lb_error *read_file(struct lb_perf_reader *reader, int fd,
				  const struct lb_scratch_cipher *cipher, uint64_t header_size)
{
	struct lb_perf_file_header start = {0};
	uint64_t size = reader->size = lseek(fd, 0, SEEK_END);

	if (!lb_read_all_at(fd, &start, LB_MIN(header_size, sizeof(start)), 0))
		return errno != ENODATA ? lb_error_os(errno, "at offset 0")
					: lb_error_new("it is cut short at offset %" PRIu64
						       ", in its header",
						       size);
	LB_TRY(lb_perf_header_read(&reader->header, fd, size, &start));
	if (start.data.offset < header_size || start.data.offset > size)
		return lb_error_new("it is cut short or corrupt: its data should start at offset "
				    "%" PRIu64,
				    start.data.offset);
	if (start.data.size)
		return lb_perf_read_records(reader, fd, cipher, LB_PERF_WHOLE_FILE, start.data);
	lb_note(reader->notes, "perf record was killed, or is still running: its last samples and "
			       "its build ids are missing");
	start.data.size = size - start.data.offset;
	return lb_perf_read_records(reader, fd, cipher, LB_PERF_UNFINISHED_FILE, start.data);
}

struct lb_error *lb_perf_read(struct lb_perf_reader *reader,
			      const uint8_t magic[LB_PERF_MAGIC_SIZE])
{
	LB_AUTOCLOSE int copy = -1;
	uint64_t header_size = 0;
	struct stat status;
	bool seekable = !reader->decompressor && fstat(reader->fd, &status) == 0 &&
			S_ISREG(status.st_mode) &&
			lseek(reader->fd, 0, SEEK_CUR) == LB_PERF_MAGIC_SIZE;

	if (!memcmp(magic, SWAPPED_MAGIC, LB_PERF_MAGIC_SIZE))
		return lb_error_new("perf.data from a big-endian machine is not supported");
	if (!memcmp(magic, OLD_MAGIC, LB_PERF_MAGIC_SIZE))
		return lb_error_new("perf.data from before Linux 3.4 is not supported");
	LB_TRY(read_header_size(reader, &header_size));
	if (header_size == LB_PERF_PIPE_HEADER_SIZE)
		return lb_perf_read_records(
			reader, reader->fd, NULL, seekable ? LB_PERF_PIPE_IN_FILE : LB_PERF_PIPE,
			(struct lb_perf_section){header_size, UINT64_MAX - header_size});
	if (header_size < offsetof(struct lb_perf_file_header, features) || header_size > 4096)
		return lb_error_new("it is corrupt at offset 8: no header has %" PRIu64 " bytes",
				    header_size);
	if (seekable)
		return read_file(reader, reader->fd, NULL, header_size);

	struct lb_scratch_cipher cipher;

	LB_TRY(keep_file(reader, &copy, &cipher, header_size));
	return read_file(reader, copy, &cipher, header_size);
}
