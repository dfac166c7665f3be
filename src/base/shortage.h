/*
 * Remembers that the process ran short of memory or descriptors, or that a disk failed it. Much
 * code must go on without a name or a phrase when it cannot have one, and has nobody to tell. It
 * says so here, and whoever answers for the result asks. Thread-safe.
 */
#pragma once

#include <errno.h>

#include "base/macros.h"

static inline bool lb_is_shortage(int os_error)
{
	return os_error == ENOMEM || os_error == EMFILE || os_error == ENFILE;
}

/* Whether an RLIMIT_ has a limit, or may have. */
bool lb_is_limited(int resource);

/* Call after a failure. Ignores any other cause in errno, and leaves errno alone. */
void lb_notice_shortage(void);
/* The same for any cause, such as a failed read. */
void lb_notice_failure(int os_error);

/* Both pass on the result of a call, and notice its failure. */
static inline void *lb_watched(void *pointer)
{
	if (!pointer)
		lb_notice_shortage();
	return pointer;
}

static inline int lb_watched_fd(int fd)
{
	if (fd < 0)
		lb_notice_shortage();
	return fd;
}

/* The errno value of a shortage since the last call, or 0. */
int lb_take_shortage(void);

/* The same without taking it, for work that shares the process: note the count, and ask later. */
uint64_t lb_shortage_count(void);
int lb_shortage_since(uint64_t count);
