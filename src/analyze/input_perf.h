/* Makes a snapshot in memory of perf.data, so that nothing after it knows of two formats. */
#pragma once

#include "analyze/input.h"

/* `magic` has been read from `fd`. The caller closes *snapshot_fd. */
struct lb_error *lb_input_convert_perf(int fd, const uint8_t *magic, const char *symfs,
				       struct lb_notes *notes, struct lb_input_file *file,
				       int *snapshot_fd);
