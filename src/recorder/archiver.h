/*
 * The loop's end of the archive: says when a stretch is due, and has a thread seal it, and then
 * thin and drop what is older. That thread is not the saver's, so a snapshot never waits for
 * thinning. A stretch may have to, but its excerpt keeps its records however far the history moves
 * on.
 */
#pragma once

#include "base/io/loop.h"
#include "recorder/settings.h"
#include "ship/consumer.h"
#include "store/archive/archive.h"
#include "store/history/history.h"

#define LB_MAX_TRIGGERS_IN_A_STRETCH 256

/* Set the first two, and zero the rest. Without a path it does nothing. */
struct lb_archiver {
	const char *path;
	struct lb_notes *notes;
	struct lb_consumer
		*consumers; /* optional; they hear of each stretch, and of no rewriting */

	struct lb_retention retention; /* its span is 0 while the archive is off */
	uint64_t newest;	       /* the number of the last stretch that has its file */
	uint64_t limit;
	struct lb_archive_reach reach;
	uint64_t sealed, failures; /* how many stretches, since the start */
	uint64_t sealed_until;	   /* 0 until the first */

	/* Private. */
	struct lb_history *history;
	struct lb_loop *loop;
	struct lb_watch watch;
	int done_fd;
	struct lb_background_job *job;
	uint64_t interval, last_cut, last_number, retry_at;
	LB_VECTOR(uint64_t) triggers;
	size_t triggers_in_stretch;
	bool needs_tending;
	struct lb_stretch {
		struct lb_excerpt *excerpt;
		char *path;
	} stretch; /* waits for the thread, or is being sealed */

	/* The job's, while it is under way. */
	struct lb_archive archive;
	bool is_sealing, is_tended;
	struct lb_error *error;
};

/* First of all, and after the settings change. */
void lb_archiver_configure(struct lb_archiver *archiver,
			   const struct lb_recorder_settings *settings);
/* Before the start: seals what the last recorder left in its history, and waits for that. */
struct lb_error *lb_archiver_take_over(struct lb_archiver *archiver, int history_fd);
struct lb_error *lb_archiver_start(struct lb_archiver *archiver, struct lb_history *history,
				   struct lb_loop *loop);
/* Has thinning leave the seconds around that time whole. */
void lb_archiver_note_trigger(struct lb_archiver *archiver, uint64_t time);

static inline bool lb_archiver_is_on(const struct lb_archiver *archiver)
{
	return archiver->retention.span;
}

bool lb_archiver_is_due(const struct lb_archiver *archiver, uint64_t now);
bool lb_archiver_is_thinning(const struct lb_archiver *archiver);
/*
 * Just after a flush: ends a stretch, and gives its excerpt for the caller to add what is ongoing,
 * and to submit. NULL after a failure, which it has noted.
 */
struct lb_excerpt *lb_archiver_cut(struct lb_archiver *archiver);
void lb_archiver_submit(struct lb_archiver *archiver, bool lacks_ongoing);
/* Gives up thinning for good, and waits for any stretch. True if another can be cut. */
bool lb_archiver_finish(struct lb_archiver *archiver);
/* Finishes first. */
void lb_archiver_release(struct lb_archiver *archiver);
