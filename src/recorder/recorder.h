/*
 * The loop that run and record share: harvest into the history, and save parts of it on request.
 *
 * The kernel's rings last for about a second, so the one thread that empties them must never wait
 * for anything else. All that can block is done beside it: the history's writes, the archive,
 * snapshots, uploads and the reading of containers' files. Its parts know nothing of the recorder.
 * It calls each in turn with what that needs, so the order in which things happen can be read from
 * recorder.c alone.
 */
#pragma once

#include <signal.h>
#include <sys/signalfd.h>

#include "capture/capture.h"
#include "recorder/archiver.h"
#include "recorder/budgets/budget.h"
#include "recorder/budgets/memory_trim.h"
#include "recorder/settings.h"
#include "recorder/snapshots/saver.h"
#include "recorder/triggers/triggers.h"

struct lb_recorder_totals {
	uint64_t events[LB_STREAM_COUNT];
	uint64_t lost_events; /* as far as gaps could count them */
	/* By the stream that lost them; the last is for gaps in every stream. */
	uint64_t gaps_in[LB_STREAM_COUNT + 1];
	uint64_t lost_in[LB_STREAM_COUNT + 1];
	uint64_t snapshots;
	double sample_rate; /* CPU samples a second, of late */
};

/* Gets a copy of every event that is stored, and a turn after each of the loop's harvests. */
struct lb_tap {
	struct lb_sink sink;
	void (*after_harvest)(struct lb_tap *tap);
	struct lb_sink *ongoing; /* gets what is listed for a snapshot or a stretch */
};

struct lb_recorder {
	/* Set these, and zero the rest. */
	const struct lb_recorder_settings *settings;
	struct lb_scope scope;
	const char *snapshot_prefix; /* of the paths of snapshots that nobody named */
	/* Gets SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR2 and SIGCHLD. */
	struct lb_error *(*on_signal)(struct lb_recorder *recorder,
				      const struct signalfd_siginfo *signal);
	struct lb_error *(*reload)(struct lb_recorder *recorder); /* optional */
	lb_log_function *say;
	struct lb_meta meta;	      /* its properties, and how notes are kept */
	struct lb_uploader *uploader; /* this and the next two are optional */
	struct lb_pusher *pusher;
	struct lb_tap *tap;

	struct lb_loop loop;
	struct lb_catalog catalog;
	struct lb_capture capture;
	struct lb_history *history;
	const char *scratch_directory; /* see lb_open_scratch() */
	struct lb_saver *saver;
	struct lb_archiver archiver; /* lb_take_over_history() turns it on */
	struct lb_recorder_totals totals;
	struct lb_triggers triggers;
	struct lb_budget budget;
	bool stopping;

	/* Private. */
	bool opened;
	struct lb_sink sink;
	struct lb_watch signal_watch;
	int signal_fd;
	uint64_t flushed;
	struct lb_late_waits *late; /* while a snapshot is being completed */
	struct lb_memory_trim trim;
	uint64_t rate_time;
	uint64_t rate_samples;
};

/* Call it first of all, so that no signal is fatal while starting. `old` may be NULL. */
void lb_recorder_block_signals(sigset_t *old);

/* Finds out early whether the scope exists, and whether sampling is allowed at all. */
struct lb_error *lb_recorder_check_scope(struct lb_recorder *recorder);
/* The history lives in the empty file `history_fd`, or in memory for -1. It may be tried again. */
struct lb_error *lb_recorder_open_history(struct lb_recorder *recorder, int history_fd);
/* Starts sampling. */
struct lb_error *lb_recorder_start(struct lb_recorder *recorder);
/* Records until `stopping` is set, or `deadline` comes. */
struct lb_error *lb_recorder_run(struct lb_recorder *recorder, uint64_t deadline);
/* Puts the last instant in the history. Safe at any stage. */
void lb_recorder_close(struct lb_recorder *recorder);

/*
 * Takes up other settings; those for the capture only if `recapture`. After a failure the old ones
 * still hold.
 */
struct lb_error *lb_recorder_reconfigure(struct lb_recorder *recorder,
					 const struct lb_recorder_settings *settings,
					 bool recapture);

/* Hands over the last instant's events. */
void lb_recorder_harvest(struct lb_recorder *recorder);
/* Gives the tap the last instant's events and what is still going on, and removes it. */
void lb_recorder_end_tap(struct lb_recorder *recorder);
/* From `since` up to this instant, with what is still going on; at most the whole history. */
struct lb_error *lb_recorder_excerpt(struct lb_recorder *recorder, uint64_t since,
				     struct lb_excerpt **excerpt);
/* Saves such an excerpt in the background. save.done hears how it went, in any case. */
void lb_recorder_submit(struct lb_recorder *recorder, struct lb_save save);
/* Saves all that triggers are owed, without waiting for --after, and waits for that. */
void lb_recorder_save_owed(struct lb_recorder *recorder);
/* Saves the whole history in the background, and tells the operator. Takes over `path`. */
void lb_recorder_save(struct lb_recorder *recorder, char *path, const char *second_path);
/* The same, under a name with the time in it. `second_path` may be NULL in both. */
void lb_recorder_save_on_signal(struct lb_recorder *recorder, const char *second_path);
