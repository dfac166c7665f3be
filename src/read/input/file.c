#include "read/input/file.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "base/text.h"
#include "base/units.h"
#include "read/input/perf_data.h"

#define MAX_COPY_SIZE (4 * LB_GIB)
#define MAGIC_SIZE LB_SNAPSHOT_MAGIC_SIZE

static struct lb_error *os_error(int number)
{
	char cause[128];

	lb_copy_text(cause, sizeof(cause), strerror(number));
	cause[0] = tolower((uint8_t)cause[0]);

	struct lb_error *error = lb_error_new("%s", cause);

	if (!error->os_error)
		error->os_error = number;
	return error;
}

/* Makes a copy in memory, which can be read twice, of a snapshot that is piped or compressed. */
static struct lb_error *spool(struct lb_input_head *head, int *copy)
{
	uint8_t block[64 * LB_KIB];
	size_t size = MAGIC_SIZE;

	*copy = memfd_create("lookback-input", MFD_CLOEXEC);
	memcpy(block, head->magic, MAGIC_SIZE);
	for (uint64_t total = 0; size;) {
		total += size;
		if (total > MAX_COPY_SIZE)
			return lb_error_hint(
				lb_error_new("a pipe or a compressed file may carry at most %s",
					     lb_format_size(MAX_COPY_SIZE).text),
				"save it to a plain file first");
		if (*copy < 0 || !lb_write_all(*copy, block, size))
			return lb_error_os(errno, "cannot keep it in memory");
		LB_TRY(lb_read_fully(head->fd, head->decompressor, block, sizeof(block), &size));
	}
	return NULL;
}

static struct lb_error *open_snapshot(int fd, struct lb_input_part *part, bool functions_only,
				      struct lb_catalog *catalog, struct lb_notes *notes,
				      struct lb_input_file *file)
{
	if (!part->end) {
		uint64_t size = lseek(fd, 0, SEEK_END);

		LB_TRY(lb_snapshot_find_end(fd, part->start, size, notes, &part->end));
		part->has_next = part->end < size;
	}
	file->format = "snapshot";
	file->size = part->end - part->start;
	LB_TRY(lb_snapshot_open_part(fd, part->start, file->size, catalog, notes, &file->snapshot));
	file->version = LB_SNAPSHOT_VERSION;
	if (functions_only)
		lb_snapshot_drop_offsets(file->snapshot);
	return NULL;
}

static bool is_regular(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

static struct lb_error *open_path(const char *path, int *fd)
{
	struct stat status;

	*fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				     : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (*fd < 0 || fstat(*fd, &status) < 0)
		return os_error(errno);
	if (S_ISDIR(status.st_mode))
		return lb_refuse_perf_directory(path) ?: os_error(EISDIR);
	return isatty(*fd) ? lb_error_new("it is a terminal") : NULL;
}

struct lb_error *lb_input_file_open(const char *path, struct lb_input_part *part,
				    struct lb_perf_options options, struct lb_catalog *catalog,
				    struct lb_notes *notes, struct lb_input_file *file)
{
	LB_CLEANUP(lb_input_head_release) struct lb_input_head head = {0};
	LB_AUTOCLOSE int fd = -1;
	LB_AUTOCLOSE int copy = -1;

	if (part->kept_fd >= 0)
		return open_snapshot(part->kept_fd, part, options.functions_only, catalog, notes,
				     file);
	LB_TRY(open_path(path, &fd));
	head.fd = fd;
	LB_TRY(lb_input_head_require(&head));
	if (head.format == LB_INPUT_PERF_DATA) {
		LB_TRY(lb_perf_input_open(&head, options, catalog, notes, &file->perf));
		file->format = "perf.data";
		file->size = file->perf->import.size;
	} else {
		if (head.decompressor || head.start != 0 || !is_regular(fd))
			LB_TRY(spool(&head, &copy));

		int *readable = copy >= 0 ? &copy : &fd;

		LB_TRY(open_snapshot(*readable, part, options.functions_only, catalog, notes,
				     file));
		if (part->has_next && (copy >= 0 || strcmp(path, "-") == 0))
			part->kept_fd = lb_steal_fd(readable);
	}
	file->damaged = lb_decompressor_damage(head.decompressor);
	if (file->damaged)
		lb_note(notes, "%s", lb_decompressor_damage(head.decompressor));
	return NULL;
}

void lb_input_file_release(struct lb_input_file *file)
{
	lb_snapshot_free(file->snapshot);
	lb_perf_input_free(file->perf);
	*file = (struct lb_input_file){0};
}

const struct lb_meta *lb_input_file_meta(const struct lb_input_file *file)
{
	return file->perf ? &file->perf->import.meta : lb_snapshot_meta(file->snapshot);
}

struct lb_range lb_input_file_extent(const struct lb_input_file *file)
{
	return file->perf ? file->perf->import.meta.covered : lb_snapshot_extent(file->snapshot);
}

struct lb_error *lb_input_file_containers(const struct lb_input_file *file,
					  const struct lb_container_use **uses, size_t *count)
{
	if (!file->perf)
		return lb_snapshot_containers(file->snapshot, uses, count);
	*uses = file->perf->containers.items;
	*count = file->perf->containers.count;
	return NULL;
}

struct ceding {
	struct lb_sink sink;
	const lb_ceded_times *times;
	struct lb_sink *next;
};

static struct lb_error *pass_unless_ceded(struct lb_sink *sink, const struct lb_event *event)
{
	struct ceding *ceding = LB_CONTAINER_OF(sink, struct ceding, sink);

	lb_vector_for_each(ceded, ceding->times)
		if (ceded->streams & LB_STREAM_BIT(event->stream) &&
		    lb_range_holds(ceded->range, lb_event_end(event)))
			return NULL;
	return lb_sink_put(ceding->next, event);
}

struct lb_error *lb_input_file_scan(const struct lb_input_file *file, uint32_t streams,
				    struct lb_range range, struct lb_sink *sink)
{
	struct ceding ceding = {{pass_unless_ceded}, &file->ceded, sink};

	sink = file->ceded.count ? &ceding.sink : sink;
	return file->perf ? lb_perf_input_scan(file->perf, streams, range, sink)
			  : lb_snapshot_scan(file->snapshot, streams, range, sink);
}

bool lb_input_file_damaged(const struct lb_input_file *file)
{
	return file->damaged || (file->perf && file->perf->import.damaged) ||
	       (file->snapshot && lb_snapshot_damaged(file->snapshot));
}
