/*
 * Where names come from when the records are of the past, or of another host, so that nothing could
 * be caught while it ran. Live capture has no file finder.
 */
#pragma once

#include "base/error.h"

struct lb_binary;
struct lb_file;

struct lb_file_finder {
	/* NULL where it cannot be had, or not for certain. May fill in the file's build id. */
	struct lb_binary *(*open_binary)(struct lb_file_finder *finder, struct lb_file *file);
	/* NULL where unknown; good until the next call. */
	const char *(*kernel_name)(struct lb_file_finder *finder, uint64_t address,
				   const char **module);
};
