/*
 * A recorder's directory: `history`, the `control` socket, `archive/`, `snapshots/` and `uploads/`,
 * all for its owner only. A lock on the directory itself, which dies with its holder, says that a
 * recorder is alive.
 */
#pragma once

#include "store/history/history.h"

struct lb_directory {
	char *path;
	char *snapshot_prefix; /* "PATH/snapshots/" */
	char *archive_path;
	int fd;
};

/* In both, a NULL `path` means the user's default. Release the directory even after a failure. */
struct lb_error *lb_directory_open(struct lb_directory *directory, const char *path);
/* Makes it if need be, and locks it. */
struct lb_error *lb_directory_claim(struct lb_directory *directory, const char *path);
void lb_directory_release(struct lb_directory *directory);

/* Fails while a recorder lives. */
struct lb_error *lb_directory_lock(const struct lb_directory *directory);
/* What the last recorder left. Fails with ENOENT where there is no history. */
struct lb_error *lb_directory_recover(const struct lb_directory *directory,
				      struct lb_excerpt **excerpt);
/* The history's file, for reading; -1 with errno set. */
int lb_directory_open_history(const struct lb_directory *directory);
/* Replaces the history with an empty file. */
struct lb_error *lb_directory_new_history(const struct lb_directory *directory, int *fd);
void lb_directory_remove_history(const struct lb_directory *directory);
/* Renames it to `history.unreadable`, in place of any earlier one. */
struct lb_error *lb_directory_set_history_aside(const struct lb_directory *directory);
