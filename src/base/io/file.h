/* Whole reads and writes. These report failure through errno, for callers that expect it. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "base/collections/buffer.h"

/* open() and openat(), with O_CLOEXEC. A lack of descriptors is noticed as a shortage. */
int lb_open(const char *path, int flags);
int lb_open_at(int directory_fd, const char *path, int flags);

/* For LB_CLEANUP. */
static inline void lb_closedir(DIR **listing)
{
	if (*listing)
		closedir(*listing);
}

bool lb_write_all(int fd, const void *bytes, size_t size);
bool lb_write_all_at(int fd, const void *bytes, size_t size, uint64_t offset);
/* A file that ends too soon fails with ENODATA. */
bool lb_read_all_at(int fd, void *bytes, size_t size, uint64_t offset);
/* Writes all of the seekable file `from`, whatever its position. */
bool lb_copy_file(int from, int to);

/* Replaces the buffer's contents with the rest of the file. Past `limit` it fails with EFBIG. */
bool lb_read_to_end(int fd, size_t limit, struct lb_buffer *contents);
bool lb_read_file(int directory_fd, const char *path, size_t limit, struct lb_buffer *contents);
/* One read of a small kernel file, as a string without its final newline. */
bool lb_read_line(int directory_fd, const char *path, char *line, size_t size);
bool lb_read_number(int directory_fd, const char *path, int64_t *number);

/*
 * Opens a file that a container controls, for reading. `path` cannot lead out of `root_fd`, and
 * anything but a regular file is refused (EINVAL) without being opened. -1 on failure.
 */
int lb_open_untrusted(int root_fd, const char *path);
/* Its two steps: getting an O_PATH descriptor, and opening that if it is a regular file. */
int lb_locate_untrusted(int root_fd, const char *path);
int lb_reopen_regular(int path_fd);
