/*
 * Finds the very file behind a mapping that the kernel recorded a moment ago.
 *
 * The process may have ended, or mapped something else there, and the path may lead to another file
 * by now, whose names would be wrong. So every way to it (map_files, the path in the task's root,
 * the path in a relative's root) is checked against the recorded inode. On overlayfs that check can
 * fail for the right file, so a near miss is returned as unconfirmed, for a slower test.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "host/path_lookup.h"
#include "perf/record.h"

/* What the kernel calls a file in a record of its mapping. */
struct lb_recorded_inode {
	uint32_t major;
	uint32_t minor;
	uint64_t number;
	uint64_t generation;
	/* Where known, the same for the file in an overlay's layer, which some kernels record. */
	struct lb_backing_inode {
		uint32_t major;
		uint32_t minor;
		uint64_t number;
		uint64_t generation;
	} backing;
};

struct lb_mapped_file {
	int path_fd; /* O_PATH; the caller closes it */
	struct statx status;
	/* Unless its number is 0, it is the file only if lb_confirm_mapped_file() says so. */
	struct lb_recorded_inode unconfirmed;
	pid_t witness;	/* a task in whose root it was found */
	bool timed_out; /* set even after a failure: a file system did not answer */
};

/*
 * `witnesses` are tasks that may share the root of the mapping's task, which is the first of them.
 * `mapped_at` is on the wall clock: a file written after it is refused.
 */
bool lb_find_mapped_file(const struct lb_mmap_record *mapping, uint64_t mapped_at,
			 const pid_t *witnesses, size_t witness_count, struct lb_mapped_file *file);

/*
 * On overlayfs, stat() and a record can disagree on both device and inode, in ways that depend on
 * the kernel, the layers and the mount's options. So this maps the file, which is open for reading,
 * and sees what the kernel records. It can block.
 */
struct lb_error *lb_confirm_mapped_file(int fd, const struct lb_recorded_inode *inode, bool *same);
/* Changes whenever the contents may have. */
uint64_t lb_inode_key(const struct statx *status);
