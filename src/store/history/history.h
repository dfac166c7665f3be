/*
 * The recent past, in a fixed amount of space: one ring of compressed chunks for each stream, so
 * that a storm in one evicts nothing of another. Within a stream, the tenant that holds the most
 * loses first (eviction.h). In a file, it outlives its recorder.
 *
 * That file must be readable wherever its writer was killed. So records are written first, and then
 * a small state that says which of them count; and before a ring overwrites any, a state is written
 * that no longer names them. The rings use write() and not a mapping, where a full or failing disk
 * would be a signal and a slow one a stall.
 */
#pragma once

#include "store/archive/listing.h"
#include "store/history/excerpt.h"

#define LB_HISTORY_MIN_SIZE (256 * LB_KIB)
#define LB_HISTORY_MAX_SIZE (64 * LB_GIB)

struct lb_history;

/*
 * Lives in `fd`, a borrowed empty file that it preallocates, or in memory where that is -1. Events
 * come in the ids of `catalog`, which may be cleared between any two of them. The history need not
 * keep what is older than `span`.
 */
struct lb_error *lb_history_new(int fd, uint64_t size, uint64_t span,
				const struct lb_catalog *catalog, struct lb_history **history);
struct lb_sink *lb_history_sink(struct lb_history *history);
/*
 * Has other threads make the events so far, and `meta`, safe: at once from the death of this
 * process, and within LB_SYNC_INTERVAL from a power cut. meta->covered says when recording began
 * and how far it has come. Events that cannot be stored become a gap: the error says why, and the
 * history goes on.
 */
struct lb_error *lb_history_flush(struct lb_history *history, const struct lb_meta *meta);
/* Waits for the first of those two. */
void lb_history_wait(struct lb_history *history);
/* Frees the large dictionaries. Names that are still in use will have to be stored again. */
void lb_history_shrink(struct lb_history *history);
/* Borrows the directory for what the rings overwrite during a save: see loan.h. */
void lb_history_set_scratch_directory(struct lb_history *history, const char *directory);
void lb_history_set_span(struct lb_history *history, uint64_t span);
/* The time from which the stream is still whole for every tenant: 0 where nothing of it was
 * overwritten. */
uint64_t lb_history_whole_since(const struct lb_history *history, enum lb_stream stream);

struct lb_history_use {
	uint64_t share;	  /* the stream's part of the size */
	uint64_t written; /* to it, since the start */
};

struct lb_history_use lb_history_use_of(const struct lb_history *history, enum lb_stream stream);
void lb_history_free(struct lb_history *history);
LB_DEFINE_OWNER(lb_history)

/*
 * Gives what was flushed and overlaps `range`, with the last description. Consumes nothing. The
 * history must outlive the excerpt.
 */
struct lb_error *lb_history_excerpt(struct lb_history *history, struct lb_range range,
				    struct lb_excerpt **excerpt);
/*
 * The same from the file that a dead recorder left: its last `span`, as far as that is intact. The
 * error's os_error is ENODATA where the recorder died before its first flush.
 */
struct lb_error *lb_history_recover(int fd, struct lb_excerpt **excerpt);

/*
 * The archive takes the history in stretches, each from one cut through all rings to the next.
 * Events arrive late and out of order, so no time could divide them; a record's position does. The
 * state names the last two cuts, and the names in the archive tell which of them has its file.
 */

/* While this is on, what is unsealed stays beyond the span, for as long as there is room. */
void lb_history_set_archived(struct lb_history *history, bool is_archived);
/* Whether a ring holds so much since the last cut that it is time for the next. */
bool lb_history_needs_sealing(const struct lb_history *history);
/* As lb_history_excerpt(), of what came after the last stretch that was sealed. */
struct lb_error *lb_history_unsealed(struct lb_history *history, struct lb_range range,
				     struct lb_excerpt **excerpt);
/* Just after a flush: cuts the rings, and gives all that is unsealed. Numbers must only rise. */
struct lb_error *lb_history_begin_sealing(struct lb_history *history, uint64_t stretch,
					  struct lb_excerpt **excerpt);
/* That stretch has its file. Without this call, the next one includes it. */
void lb_history_end_sealing(struct lb_history *history);
/* As lb_history_recover(), of what is in none of `archived`. ENODATA where that is nothing. */
struct lb_error *lb_history_recover_unsealed(int fd, const lb_archive_files *archived,
					     struct lb_excerpt **excerpt);
