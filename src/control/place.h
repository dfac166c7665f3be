/* Where a recorder is found: its directory, and the names in it that others read. */
#pragma once

#include "base/error.h"

#define LB_HISTORY_FILE "history"
#define LB_DIRECTORY_HELP                                                                          \
	"the recorder's directory (default /var/lib/lookback for root, else "                      \
	"~/.local/state/lookback)"

/* A copy of `given`, or for NULL the user's default. NULL without memory. */
char *lb_recorder_directory(const char *given);
/* Its error says what to do about it. */
struct lb_error *lb_open_recorder_directory(const char *path, int *fd);
