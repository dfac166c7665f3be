/*
 * A stream for output that may be large. Past its first block, a second thread compresses and
 * writes one block while the caller fills the next. Where no thread can be started, the caller does
 * both.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"

enum {
	LB_OUTPUT_STREAM_GZIP = 1,
	LB_OUTPUT_STREAM_TO_BE_SYNCED = 2, /* start the disk's writes now, so fsync() waits less */
};

/* Borrows `fd`. A failed write shows in a later one, or when the stream is closed. */
struct lb_error *lb_output_stream_open(int fd, unsigned flags, FILE **stream);
/* Closes it whatever happens. Gives `error`, the writer's own, or else a failure to write. */
struct lb_error *lb_output_stream_close(FILE *stream, struct lb_error *error);
