#include "analyze/input_file.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "perf/data.h"

#define MAX_PIPED_SIZE (4 * LB_GIB)
#define MAGIC_SIZE LB_SNAPSHOT_MAGIC_SIZE

static struct lb_error *os_error(void)
{
	int number = errno;
	char cause[128];

	lb_copy_text(cause, sizeof(cause), strerror(number));
	cause[0] = tolower((uint8_t)cause[0]);

	struct lb_error *error = lb_error_new("%s", cause);

	if (!error->os_error)
		error->os_error = number;
	return error;
}

/* Stops short only at the end of the file. -1 on failure. */
static ssize_t read_fully(int fd, uint8_t *bytes, size_t size)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = read(fd, bytes + done, size - done);

		if (got == 0)
			break;
		if (got < 0 && errno != EINTR)
			return -1;
		done += LB_MAX(got, 0);
	}
	return done;
}

static struct lb_error *check_magic(const uint8_t *magic, ssize_t size)
{
	if (size < 0)
		return os_error();
	if (size == 0)
		return lb_error_new("it is empty");
	if (size == MAGIC_SIZE && (lb_is_snapshot(magic) || lb_is_perf_data(magic)))
		return NULL;
	return lb_error_hint(lb_error_new("it is not a lookback snapshot or perf.data%s",
					  size < MAGIC_SIZE ? ", or was cut short" : ""),
			     "lookback run and lookback snap make snapshots");
}

/* Replaces a pipe, whose magic has been read, with a copy in memory that can be read twice. */
static struct lb_error *spool(int *fd, const uint8_t *magic)
{
	LB_AUTOCLOSE int copy = memfd_create("lookback-input", MFD_CLOEXEC);
	uint8_t block[64 * LB_KIB];
	ssize_t size = MAGIC_SIZE;

	memcpy(block, magic, MAGIC_SIZE);
	for (uint64_t total = 0; size > 0; size = read_fully(*fd, block, sizeof(block))) {
		total += size;
		if (total > MAX_PIPED_SIZE)
			return lb_error_hint(lb_error_new("a pipe may carry at most %s",
							  lb_format_size(MAX_PIPED_SIZE).text),
					     "save it to a file first");
		if (copy < 0 || !lb_write_all(copy, block, size))
			return lb_error_os(errno, "cannot keep it in memory");
	}
	if (size < 0)
		return os_error();
	lb_close(fd);
	*fd = lb_steal_fd(&copy);
	return NULL;
}

struct lb_error *lb_input_file_open(const char *path, struct lb_perf_options options,
				    struct lb_catalog *catalog, struct lb_notes *notes,
				    struct lb_input_file *file, struct lb_snapshot **snapshot,
				    struct lb_perf_input **perf)
{
	LB_AUTOCLOSE int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
						     : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	uint8_t magic[MAGIC_SIZE];
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return os_error();
	if (isatty(fd))
		return lb_error_new("it is a terminal");
	LB_TRY(check_magic(magic, read_fully(fd, magic, sizeof(magic))));
	if (lb_is_perf_data(magic)) {
		LB_TRY(lb_perf_input_open(fd, magic, options, catalog, notes, perf));
		*file = (struct lb_input_file){.format = "perf.data", .size = (*perf)->import.size};
		return NULL;
	}
	if (!S_ISREG(status.st_mode) || lseek(fd, 0, SEEK_CUR) != MAGIC_SIZE)
		LB_TRY(spool(&fd, magic));
	*file = (struct lb_input_file){.format = "snapshot", .size = lseek(fd, 0, SEEK_END)};
	LB_TRY(lb_snapshot_open(fd, catalog, notes, snapshot));
	file->version = lb_snapshot_version(*snapshot);
	return NULL;
}
