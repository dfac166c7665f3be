/*
 * Reads a file through a mapping, which saves copying what is never looked at. Where the file
 * shrinks or its disk fails, the kernel raises SIGBUS. The view then turns to zeroes and says so.
 * That takes a signal handler, which a library has no right to install, so views are off at first.
 */
#pragma once

#include "base/macros.h"

/* All zeroes is no view. It must not move while it is open. */
struct lb_file_view {
	uint8_t *bytes; /* read-only, and another process may change them */
	size_t size;
	volatile bool failed;
};

/* For a program, never for a library. */
void lb_allow_file_views(void);

/*
 * Of the first `size` bytes. False where the caller has to read() them instead. A thread has one
 * view at a time, and only that thread may look at it.
 */
bool lb_file_view_open(struct lb_file_view *view, int fd, uint64_t size);
/* These bytes, from the start of a page, need not be resident any longer. They stay readable. */
void lb_file_view_leave(const struct lb_file_view *view, size_t offset, size_t size);
void lb_file_view_close(struct lb_file_view *view);
