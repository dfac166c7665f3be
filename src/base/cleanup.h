/*
 * Scope guards: a variable marked with one is released when it goes out of scope, so a function
 * can return at its first error. Every destructor accepts NULL and half-built objects.
 */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Calls function(&variable) at the end of the scope. */
#define LB_CLEANUP(function) __attribute__((cleanup(function)))

/* After LB_DEFINE_OWNER(lb_thing), "LB_OWNED(lb_thing) thing = NULL;" calls lb_thing_free(). */
#define LB_DEFINE_OWNER(name)                                                                      \
	static inline void name##_free_guard(struct name **owned)                                  \
	{                                                                                          \
		name##_free(*owned);                                                               \
	}
#define LB_OWNED(name) LB_CLEANUP(name##_free_guard) struct name *

#define LB_AUTOFREE LB_CLEANUP(lb_free_guard)
#define LB_AUTOCLOSE LB_CLEANUP(lb_close)

/* Takes a pointer away from its guard. */
#define LB_STEAL(pointer)                                                                          \
	({                                                                                         \
		__auto_type stolen_ = (pointer);                                                   \
		(pointer) = NULL;                                                                  \
		stolen_;                                                                           \
	})

static inline void lb_free_guard(void *variable)
{
	free(*(void **)variable);
}

/* Closes *fd unless it is negative, sets it to -1, and leaves errno alone. */
static inline void lb_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

static inline int lb_steal_fd(int *fd)
{
	int stolen = *fd;

	*fd = -1;
	return stolen;
}
