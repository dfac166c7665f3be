/*
 * Writes snapshots on a thread of its own. Encoding takes tens of milliseconds and a busy disk can
 * take seconds, which is longer than a ring lasts.
 */
#pragma once

#include "base/io/loop.h"
#include "store/history/history.h"

struct lb_save {
	struct lb_excerpt *excerpt;
	bool in_memory; /* which `fd` then refers to; else it goes to `path` */
	char *path;
	char *second_path; /* optional: the same file appears there too */
	/* Optional: where the files are that must stay under `quota` with this one. */
	const char *quota_prefix;
	uint64_t quota;
	const char *upload_queue; /* optional; see upload/outbox.h */
	/* Optional. Runs on the loop's thread, after which all that this struct holds is freed. */
	void (*done)(void *context, struct lb_save *save);
	void *context;

	/* The outcome. */
	struct lb_error *error;
	struct lb_error *queue_error; /* it may have been saved all the same */
	struct lb_excerpt_totals totals;
	int fd;
};

/* Does the work on the calling thread, and sets the outcome. */
void lb_save_perform(struct lb_save *save);
void lb_save_release(struct lb_save *save);

/* PREFIX, the time, "-REASON.lbk". The caller frees it; NULL without memory. */
char *lb_snapshot_path(const char *prefix, const char *reason);

struct lb_saver;

struct lb_error *lb_saver_new(struct lb_loop *loop, struct lb_saver **saver);
/* Takes over what `save` holds, unless it fails because too many are waiting. */
struct lb_error *lb_saver_submit(struct lb_saver *saver, const struct lb_save *save);
/* Waits for all that was submitted, and calls each `done`. */
void lb_saver_finish(struct lb_saver *saver);
/* Finishes first. */
void lb_saver_free(struct lb_saver *saver);
