/*
 * The names of an archive's files, and which of them count.
 *
 * An archive is a directory of ordinary snapshots, and their names are all the state that it has.
 * Each sealed stretch gets the next number, so the order of files never rests on the wall clock. A
 * file that replaces others is named after all their numbers: the rename that makes it appear is
 * also what makes them count no more, and removing them can wait.
 *
 * Each finished event is in one file that counts. A wait or span that was going on when a stretch
 * was sealed is in that file too, as `ongoing`, and again in the next one of that recorder. So a
 * reader of some time needs only the files that cover it, however long ago a wait began. A reader
 * of several takes the latest version of each.
 */
#pragma once

#include "base/clock.h"
#include "base/collections/vector.h"
#include "base/error.h"
#include "model/range.h"

#define LB_ARCHIVE_DIRECTORY "archive"
#define LB_ARCHIVE_BLOCK_SIZE (4 * LB_KIB)
/* An event can be stored this long before or after the time that its file covers. */
#define LB_ARCHIVE_LATENESS (10 * LB_SECOND)

struct lb_archive_file {
	uint64_t first, last; /* the numbers of its stretches, from 1 */
	uint32_t recorder;    /* the same for all that one recorder sealed, from start to stop */
	unsigned writes;      /* 1 as it was sealed, and one more for each rewriting */
	bool is_thinned;
	bool lacks_ongoing; /* its recorder died or was paused, so nothing listed what was going on
			     */
	/* These two are kept to the millisecond. */
	struct lb_range
		wall;	 /* the least and the most that the wall clock read in what it covers */
	uint64_t length; /* of what it covers, on the monotonic clock */

	/* Not in the name. */
	uint64_t size; /* on the disk, in whole blocks */
	bool is_replaced;
	unsigned failures; /* for the recorder to count its attempts to rewrite it */
};

typedef LB_VECTOR(struct lb_archive_file) lb_archive_files;

struct lb_archive_name {
	char text[160];
};

struct lb_archive_name lb_archive_name(const struct lb_archive_file *file);
/* False for any name that lb_archive_name() does not give. */
bool lb_archive_parse_name(const char *name, struct lb_archive_file *file);

/* Fills an empty list with all of the archive's files, oldest first. It opens none of them. */
struct lb_error *lb_archive_list_all(int directory_fd, lb_archive_files *files);
/*
 * The same for those that count, and may have events in `wall`. Stretches with a number above
 * `newest` are left out: a reader that has the unsealed history gives the number that came with
 * that, and any other UINT64_MAX.
 */
struct lb_error *lb_archive_list(int directory_fd, struct lb_range wall, uint64_t newest,
				 lb_archive_files *files);
/* The reasons for a gap between two files. */
#define LB_GAP_NO_RECORDER "no recorder"
#define LB_GAP_NOT_ARCHIVED "missing from the archive"

/* Whether `later` goes on where `earlier` ends. If not, the time between them is a gap. */
bool lb_archive_follows(const struct lb_archive_file *earlier, const struct lb_archive_file *later);

/*
 * Asks the recorder to remove no file until `directory_fd` is closed. Call it before listing, and
 * hold it only while reading: a recorder that runs out of space does not wait.
 */
void lb_archive_hold(int directory_fd);
