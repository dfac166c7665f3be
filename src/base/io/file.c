#include "base/io/file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/shortage.h"

#define READ_STEP (16 * LB_KIB)
#define AT_POSITION UINT64_MAX

static bool fail_with(int os_error)
{
	errno = os_error;
	return false;
}

int lb_open_at(int directory_fd, const char *path, int flags)
{
	return lb_watched_fd(openat(directory_fd, path, flags | O_CLOEXEC));
}

int lb_open(const char *path, int flags)
{
	return lb_watched_fd(open(path, flags | O_CLOEXEC));
}

bool lb_write_all_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		const char *rest = (const char *)bytes + done;
		ssize_t step = TEMP_FAILURE_RETRY(
			offset == AT_POSITION ? write(fd, rest, size - done)
					      : pwrite(fd, rest, size - done, offset + done));

		if (step <= 0)
			return fail_with(step ? errno : ENOSPC);
		done += step;
	}
	return true;
}

bool lb_write_all(int fd, const void *bytes, size_t size)
{
	return lb_write_all_at(fd, bytes, size, AT_POSITION);
}

bool lb_read_all_at(int fd, void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t step = TEMP_FAILURE_RETRY(
			pread(fd, (char *)bytes + done, size - done, offset + done));

		if (step <= 0)
			return fail_with(step ? errno : ENODATA);
		done += step;
	}
	return true;
}

bool lb_copy_file(int from, int to)
{
	char block[4 * READ_STEP];
	ssize_t step;

	for (off_t done = 0;
	     (step = TEMP_FAILURE_RETRY(pread(from, block, sizeof(block), done))) > 0; done += step)
		if (!lb_write_all(to, block, step))
			return false;
	return step == 0;
}

bool lb_read_to_end(int fd, size_t limit, struct lb_buffer *contents)
{
	lb_buffer_clear(contents);
	for (;;) {
		uint8_t *end = lb_buffer_reserve(contents, READ_STEP);

		if (!end)
			return fail_with(ENOMEM);

		ssize_t step = TEMP_FAILURE_RETRY(read(fd, end, READ_STEP));

		if (step <= 0)
			return step == 0;
		contents->size += step;
		if (contents->size > limit)
			return fail_with(EFBIG);
	}
}

bool lb_read_file(int directory_fd, const char *path, size_t limit, struct lb_buffer *contents)
{
	LB_AUTOCLOSE int fd = lb_open_at(directory_fd, path, O_RDONLY);

	return fd >= 0 && lb_read_to_end(fd, limit, contents);
}

bool lb_read_line(int directory_fd, const char *path, char *line, size_t size)
{
	LB_AUTOCLOSE int fd = lb_open_at(directory_fd, path, O_RDONLY);
	ssize_t length = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, line, size - 1));

	if (length < 0)
		return false;
	line[length - (length && line[length - 1] == '\n')] = '\0';
	return true;
}

bool lb_read_number(int directory_fd, const char *path, int64_t *number)
{
	char line[32], *end;

	if (!lb_read_line(directory_fd, path, line, sizeof(line)))
		return false;

	int64_t value = strtoll(line, &end, 10);

	if (end == line || *end)
		return fail_with(EINVAL);
	*number = value;
	return true;
}

int lb_reopen_regular(int path_fd)
{
	struct stat status;
	char link[32];

	if (fstat(path_fd, &status) < 0)
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = EINVAL;
		return -1;
	}
	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	/* O_NONBLOCK, or the file's owner could hold us up with a lease. */
	return lb_open(link, O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

int lb_locate_untrusted(int root_fd, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	return lb_watched_fd(syscall(SYS_openat2, root_fd, path, &how, sizeof(how)));
}

int lb_open_untrusted(int root_fd, const char *path)
{
	LB_AUTOCLOSE int path_fd = lb_locate_untrusted(root_fd, path);

	return path_fd < 0 ? -1 : lb_reopen_regular(path_fd);
}
