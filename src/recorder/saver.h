/*
 * Writes snapshots on a thread of its own. Encoding takes tens of milliseconds and a busy disk can
 * take seconds, which is longer than a ring lasts.
 */
#pragma once

#include "base/loop.h"
#include "store/history.h"

struct lb_save {
	struct lb_excerpt *excerpt;
	char *path;	   /* NULL to write to memory, which `fd` then refers to */
	char *second_path; /* optional: the same file appears there too */
	/* Optional. Runs on the loop's thread, after which all that this struct holds is freed. */
	void (*done)(void *context, struct lb_save *save);
	void *context;

	/* The outcome. */
	struct lb_error *error;
	struct lb_excerpt_totals totals;
	int fd;
};

/* Does the work on the calling thread, and sets the outcome. */
void lb_save_perform(struct lb_save *save);
void lb_save_release(struct lb_save *save);

struct lb_saver;

struct lb_error *lb_saver_new(struct lb_loop *loop, struct lb_saver **saver);
/* Takes over what `save` holds, even if it fails because too many are waiting. */
struct lb_error *lb_saver_submit(struct lb_saver *saver, struct lb_save save);
/* Waits for all that was submitted, and calls each `done`. */
void lb_saver_finish(struct lb_saver *saver);
/* Finishes first. */
void lb_saver_free(struct lb_saver *saver);
