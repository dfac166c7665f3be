/*
 * The work on an archive's directory: sealing a stretch into it, and thinning and dropping what is
 * there. All of it waits for the disk. One thread at a time may use it, in one process.
 *
 * Every change is one synced file that gets its name, or one file that loses it (listing.h). So it
 * may be killed anywhere, and whoever opens it next has only leftovers to remove.
 */
#pragma once

#include <stdatomic.h>

#include "base/collections/map.h"
#include "store/archive/retention.h"
#include "store/history/excerpt.h"

/* Set `path`, which it borrows, and zero the rest. */
struct lb_archive {
	const char *path;
	struct lb_retention retention; /* a size of 0 is the usual one for its file system */
	atomic_bool is_cancelled;      /* any thread may set it, to end lb_archive_tend() soon */
	struct lb_notes notes;	       /* for the owner to take */

	/* As of the last call. */
	uint64_t newest; /* the highest number that a file has had */
	uint64_t limit;	 /* the size in force */
	struct lb_archive_reach reach;

	/* Private. */
	lb_archive_files files; /* those that count */
	lb_archive_files replaced;
	struct lb_map failures; /* by a file's first number */
};

/* Makes the directory if need be, and looks at what is in it. The next two do the same. */
struct lb_error *lb_archive_refresh(struct lb_archive *archive);
/* Where the excerpt of a stretch belongs. The caller frees it; NULL without memory. */
char *lb_archive_path_for(const struct lb_archive *archive, const struct lb_excerpt *stretch,
			  bool lacks_ongoing);
/* Saves it there. On a full disk, the oldest files make room. */
struct lb_error *lb_archive_seal(struct lb_archive *archive, struct lb_excerpt *stretch,
				 const char *path);
/* Drops what is due, and rewrites at most one group of files. Call it until it is done. */
struct lb_error *lb_archive_tend(struct lb_archive *archive, bool *is_done);
void lb_archive_release(struct lb_archive *archive);
