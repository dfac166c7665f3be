/* What the files of the public reading library share. */
#pragma once

#include <lookback/lookback.h>

#include "base/shortage.h"
#include "read/input/input.h"

struct lookback_file {
	char *path;
	char *symfs;
	char *debug_dir;
	char *directory;
	struct lb_catalog catalog;
	struct lb_notes notes;
	struct lb_filter everything; /* what the input has between selections */
	struct lb_input *input;
};

/* The public error is the internal one under another name. */
static inline lookback_error *lb_public_error(struct lb_error *error)
{
	return (lookback_error *)error;
}

/*
 * Copies a caller's struct, which starts with its size and may be NULL, over a zeroed `ours`.
 * A longer one comes from a later header, and passes only if it leaves the later members unset.
 */
struct lb_error *lb_take_sized(void *ours, size_t size, const void *theirs, const char *name);
