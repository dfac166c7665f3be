/* A recorder's start in a directory where another has been. */
#pragma once

#include "recorder/directory.h"
#include "recorder/recorder.h"

/*
 * Saves what the last recorder left as a snapshot, then opens this one's history in its place.
 * Where the disk allows neither, the old history stays and the new one is kept in memory.
 * *history_fd, unless it stays -1, is the caller's to close after the recorder.
 */
struct lb_error *lb_take_over_history(struct lb_recorder *recorder,
				      const struct lb_directory *directory, int *history_fd);
