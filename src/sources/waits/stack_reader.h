/*
 * Copies the user stacks of waiting threads, without stopping them.
 *
 * Reading another process's memory can block for as long as that process likes: its memory map may
 * be locked, or its stack backed by userfaultfd or FUSE. So a helper thread does the reading, and
 * is left behind if it gets stuck.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct lb_stack_target {
	pid_t pid, tid;
	uint64_t sp; /* 0 to pass over this one */
};

/* `size` is 0 where the stack could not be read. The bytes are gone after the call. */
typedef struct lb_error *lb_stack_visitor(void *context, size_t index, const void *stack,
					  size_t size);

/*
 * Visits every target once, in order and in the caller's thread, even where it then reports that it
 * got stuck. A thread may have run since its stack was read.
 */
struct lb_error *lb_read_stacks(const struct lb_stack_target *targets, size_t count,
				size_t stack_size, lb_stack_visitor *visit, void *context);
