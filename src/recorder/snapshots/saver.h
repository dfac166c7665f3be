/*
 * Writes snapshots on a thread of its own. Encoding takes tens of milliseconds and a busy disk can
 * take seconds, which is longer than a ring lasts. The thread exists only while there is work, and
 * sees nothing but an excerpt, which keeps its records however far the history moves on.
 */
#pragma once

#include "base/io/loop.h"
#include "ship/consumer.h"
#include "store/history/history.h"

struct lb_save {
	/* What lb_recorder_submit() makes the excerpt of. */
	uint64_t since;
	bool skips_ongoing; /* for a reader that asks every second or two */
	bool is_unsealed;   /* only what the archive lacks; the excerpt's `stretch` is its newest */
	const struct lb_trigger_info *trigger; /* optional */

	struct lb_excerpt *excerpt;
	bool is_nameless;	       /* a file that `fd` then refers to; else it goes to `path` */
	const char *scratch_directory; /* for a large one of those: see lb_open_scratch() */
	char *path;
	char *second_path;	       /* optional: the same file appears there too */
	struct lb_consumer *consumers; /* optional */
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
/* Then, on the loop's thread: tells `done` and the consumers. */
void lb_save_report(struct lb_save *save);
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
