/*
 * Decides what an archive does next to stay within its time and its space. It looks at names and
 * sizes only, and touches no file.
 *
 * Nothing is thinned until the space runs short. Then the oldest whole files go to one level, in
 * bytes a second, at which the whole span would fit; a quiet time that is below it stays whole.
 * Aiming at that level at once, and not in steps, is what lets most events be written only twice.
 *
 * A file's age is the length of all that was recorded after it. No wall clock has a say, so a wrong
 * one removes nothing, and a host that was off for a week still has its last day.
 */
#pragma once

#include "store/archive/listing.h"

#define LB_ARCHIVE_MIN_SIZE (256 * LB_KIB)
#define LB_MAX_WRITES 3
#define LB_MAX_MERGED_FILES 64

struct lb_retention {
	uint64_t span;
	uint64_t size;
	uint64_t detail; /* the newest part of the span, which is not thinned */
};

struct lb_archive_step {
	enum {
		LB_ARCHIVE_REST,
		LB_ARCHIVE_DROP,
		LB_ARCHIVE_REWRITE
	} action;
	size_t first, count; /* among the files */
	uint64_t size;	     /* for a rewriting to aim at; UINT64_MAX only joins them */
};

/* In both, `files` are those that count, oldest first. */
struct lb_archive_step lb_retention_next(const struct lb_retention *retention,
					 const lb_archive_files *files);

struct lb_archive_reach {
	uint64_t files, size;
	uint64_t since;	  /* by the wall clock; 0 without any file */
	uint64_t covered; /* the time that the files hold */
	uint64_t whole;	  /* of that, the newest part that has every event */
	/* The last two once the archive is full, at the rate of late. 0 without any file. */
	uint64_t will_cover, will_be_whole;
	uint64_t will_keep_one_in; /* of the bytes of older time; 1 for all */
};

struct lb_archive_reach lb_retention_reach(const struct lb_retention *retention,
					   const lb_archive_files *files);
