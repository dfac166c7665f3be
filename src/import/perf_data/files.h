/*
 * Finds the binaries that a perf.data file mentions. A path proves nothing: a file is used only if
 * its build id, or else its inode, shows that it is the one, or if the user vouches with --symfs.
 */
#pragma once

#include "import/perf_data/origin.h"
#include "perf/record.h"
#include "resolve/files/files.h"

/* Set the first three and zero the rest. */
struct lb_perf_files {
	const struct lb_perf_origin *origin;
	struct lb_files *files;
	/*
	 * The set of paths, hashed, that led to several files. perf's table has one build id for
	 * a path, and does not say whose it is.
	 */
	struct lb_map *shared_paths;

	struct lb_map mentions;	   /* a file's key -> struct mention */
	struct lb_map first_inode; /* a path's hash -> its inode, plus one */
	struct lb_map believed;	   /* the set of paths for which the table was believed */
	bool misled;		   /* one of those has since proved to be shared */
	unsigned complaints[2];
};

/* A new reference, or NULL without memory. */
struct lb_file *lb_perf_files_add(struct lb_perf_files *files, const struct lb_mmap_record *map);
struct lb_binary *lb_perf_files_open(struct lb_perf_files *files, struct lb_file *file);
/* Sums up the warnings that were too many to give one by one. */
void lb_perf_files_finish(struct lb_perf_files *files);
/* Before the resolver is freed. */
void lb_perf_files_release(struct lb_perf_files *files);
