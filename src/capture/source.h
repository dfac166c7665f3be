/*
 * A source of events. All its functions run on the recorder's one thread, so none may block, and
 * all but `open` are optional. An error from `open` leaves the source off with a note, unless it is
 * a usage error or the source is `required`. Later errors become notes.
 *
 * A source either opens samplers (sampler.h), or gathers its own data and hands events to
 * lb_capture_emit(). Data about a task should first go through capture->queue, so that
 * the task is resolved as it was then. Catalog ids are good only until the function returns.
 */
#pragma once

#include "capture/context.h"
#include "capture/processes/life.h"

struct lb_source {
	const char *name; /* "waits", as in "waits are off: ..." */
	bool required;

	/*
	 * Leaves *state NULL where the settings turn it off. Otherwise it adds its streams to
	 * capture->meta->streams. After a failure, `close` still gets whatever is in *state.
	 */
	struct lb_error *(*open)(struct lb_capture *capture, void **state);
	void (*close)(void *state);
	/* Once all are open, and recording has begun. A recorded command has not started yet. */
	struct lb_error *(*begin)(void *state);

	/* At every harvest, a snapshot's too, before the queue is drained up to `now`. */
	struct lb_error *(*harvest)(void *state, uint64_t now);
	/* And just after that drain. */
	struct lb_error *(*end_harvest)(void *state, uint64_t now);
	/* Once a second, after the drain. The scope's version may have changed. */
	struct lb_error *(*tick)(void *state, uint64_t now);
	/*
	 * Just after a harvest: what has not ended yet, and has lasted at least `min_duration`.
	 * With 0 it is for a snapshot, and may hold any other state of the moment.
	 */
	struct lb_error *(*ongoing)(void *state, uint64_t now, uint64_t min_duration,
				    struct lb_sink *sink);
	/* It is also asked at each cut of the archive, which wants only what lasts, and losses. */
	bool ongoing_is_archived;
	void (*pause)(void *state, bool paused);
	/* The budgets want only one in `factor` of the usual samples. */
	struct lb_error *(*slow_down)(void *state, unsigned factor);

	/*
	 * Each process record (mmap, comm, fork, exit) as soon as it is read, ahead of the queue.
	 * Mappings that were there before, or that lost records hid, come from /proc, and a
	 * mapping may come twice. A LOST record says that data mappings went unreported since then.
	 */
	void (*notice)(void *state, const struct lb_record *record);
	/* Likewise each exec and exit, after its process record. */
	void (*notice_life)(void *state, const struct lb_life_record *life);
};

/* For capture/ itself. */
struct lb_error *lb_source_open(struct lb_capture *capture, const struct lb_source *type);
void lb_sources_begin(struct lb_capture *capture);
void lb_sources_notice(struct lb_capture *capture, const struct lb_record *record);
void lb_sources_notice_life(struct lb_capture *capture, const struct lb_life_record *life);
void lb_sources_close(struct lb_capture *capture);
