/*
 * An output file that appears whole or not at all, readable by its owner only. Until the commit,
 * whatever was at the path stays untouched. A device or a pipe at the path is written directly,
 * and a symbolic link is followed.
 */
#pragma once

#include "base/error.h"

struct lb_atomic_file {
	int fd; /* write here */
	char *path;
	char *staging_path; /* NULL for a device or a pipe */
	bool staged;	    /* staging_path exists */
};

struct lb_error *lb_atomic_file_open(const char *path, struct lb_atomic_file **file);
/* Syncs the contents and puts them at the path. */
struct lb_error *lb_atomic_file_commit(struct lb_atomic_file *file);
/* Discards what was not committed. */
void lb_atomic_file_free(struct lb_atomic_file *file);
LB_DEFINE_OWNER(lb_atomic_file)

/* Removes what killed writers left in a directory. Nobody may be writing there. */
void lb_remove_staged_files(const char *directory);

/* Makes a new file's or directory's name survive a power cut, where its file system can. */
void lb_sync_name(const char *path);
