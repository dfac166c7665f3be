/*
 * An open file keeps its mount busy, and a runtime unmounts a container's root as soon as it has
 * ended. Harvesting at every exit would cost too much, so each mount that we hold has a pinner: one
 * thread that pins it anyway. When a pinner leaves we harvest at once, and then either find
 * the mount another or close what the dead had on it.
 */
#pragma once

#include "base/rate_limit.h"
#include "capture/context.h"
#include "capture/processes/bpf/abi.h"

struct lb_held_mounts {
	struct lb_capture *capture;
	uint64_t own_root;	  /* a mount that nobody can unmount */
	struct lb_map pinned_by;  /* mount id -> tid */
	struct lb_map pinners;	  /* those tids */
	struct lb_map departures; /* tid -> time of an exit or exec that is not yet applied */
	bool review_due;
	struct lb_rate_limit reviews;
	uint64_t started_over;
	struct lb_hook_control *control; /* with BPF, only a pinner's leaving wakes us */
	bool has_new_pinner;		 /* which may have left before the program knew of it */
};

void lb_held_mounts_init(struct lb_held_mounts *mounts, struct lb_capture *capture);
void lb_held_mounts_release(struct lb_held_mounts *mounts);

/* These two take records as they are read, ahead of the queue. */
void lb_held_mounts_map(struct lb_held_mounts *mounts, const struct lb_file *file, pid_t tid);
/* For an exit or an exec. */
void lb_held_mounts_depart(struct lb_held_mounts *mounts, pid_t tid, uint64_t time);
/* Assigns all pinners anew, as is needed when records were lost. */
void lb_held_mounts_start_over(struct lb_held_mounts *mounts);

/* After each harvest. True if it has let go of files, as all other holders then should. */
bool lb_held_mounts_review(struct lb_held_mounts *mounts);
/* Whether the file holds a mount that no recorded task uses. */
bool lb_held_mounts_in_the_way(const struct lb_held_mounts *mounts, const struct lb_file *file);
