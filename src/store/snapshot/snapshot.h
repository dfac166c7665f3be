/* Writes and reads snapshots, the files that docs/internals/format.md specifies. */
#pragma once

#include "model/meta.h"

struct lb_dictionary;
struct lb_snapshot_writer;

/*
 * Starts a snapshot on `fd`, which it borrows and only appends to. Events may come in any order,
 * in the ids of `catalog`; only the rows that they use reach the file. Its memory is bounded
 * whatever they are. What is too much for one snapshot becomes several in a row.
 */
struct lb_error *lb_snapshot_writer_new(int fd, const struct lb_catalog *catalog,
					struct lb_snapshot_writer **writer);
struct lb_sink *lb_snapshot_writer_sink(struct lb_snapshot_writer *writer);
/*
 * From now on, events' stacks are ids of this dictionary, which must have them; of the catalog
 * again if it is NULL. That saves interning them. Call it again whenever those ids change.
 */
void lb_snapshot_writer_take_stacks_from(struct lb_snapshot_writer *writer,
					 const struct lb_dictionary *dictionary);
/* Optional. Stores an early description, which a reader uses if the end of the file is lost. */
struct lb_error *lb_snapshot_writer_describe(struct lb_snapshot_writer *writer,
					     const struct lb_meta *meta);
struct lb_error *lb_snapshot_writer_finish(struct lb_snapshot_writer *writer,
					   const struct lb_meta *meta);
/* The bytes written so far, and once it is finished, the containers that its events are in. */
uint64_t lb_snapshot_writer_size(const struct lb_snapshot_writer *writer);
uint64_t lb_snapshot_writer_containers(const struct lb_snapshot_writer *writer);
void lb_snapshot_writer_free(struct lb_snapshot_writer *writer);
LB_DEFINE_OWNER(lb_snapshot_writer)

struct lb_snapshot;

#define LB_SNAPSHOT_VERSION 1
#define LB_SNAPSHOT_MAGIC_SIZE 8
bool lb_is_snapshot(const uint8_t first_bytes[LB_SNAPSHOT_MAGIC_SIZE]);

/*
 * Reads the description and the index from `size` bytes of a seekable file, keeping its own copy of
 * `fd`. Offsets in messages count from `start`. Scans add what their events refer to to `catalog`,
 * which several snapshots may share. What a later release wrote and this one does not know is
 * skipped, with a note. Scans use `notes` too.
 */
struct lb_error *lb_snapshot_open_part(int fd, uint64_t start, uint64_t size,
				       struct lb_catalog *catalog, struct lb_notes *notes,
				       struct lb_snapshot **snapshot);
/* Where the snapshot after the one at `start` begins, as after cat; else `file_size`. */
struct lb_error *lb_snapshot_find_end(int fd, uint64_t start, uint64_t file_size,
				      struct lb_notes *notes, uint64_t *end);
const struct lb_meta *lb_snapshot_meta(const struct lb_snapshot *snapshot);
/* What it covers, and any time beyond that which its events reach. */
struct lb_range lb_snapshot_extent(const struct lb_snapshot *snapshot);
/*
 * Hands over the events of `streams` that overlap `range`, in no promised order, reading only the
 * chunks that the index allows. Every id in them is valid. May be called again and again.
 */
struct lb_error *lb_snapshot_scan(struct lb_snapshot *snapshot, uint32_t streams,
				  struct lb_range range, struct lb_sink *sink);
/* In later scans the events of just these streams have no stacks, whose rows go unread. */
void lb_snapshot_skip_stacks(struct lb_snapshot *snapshot, uint32_t streams);

/*
 * For a reader that wants few of the stacks, which are most of a scan's work. While this is on,
 * scans give a stack that they do not cut as an LB_DEFERRED_STACK, which the next two take.
 */
void lb_snapshot_defer_stacks(struct lb_snapshot *snapshot, bool defers);
/* Turns it into an id of the catalog. False if damage has cost the stack. */
bool lb_snapshot_resolve_stack(struct lb_snapshot *snapshot, uint64_t *stack);
/* The name of its innermost function, or "". It is good until the next call. */
const char *lb_snapshot_peek_function(struct lb_snapshot *snapshot, uint64_t stack);

/* Call it before any scan. Frames then have no offsets, which leaves far fewer distinct stacks. */
void lb_snapshot_drop_offsets(struct lb_snapshot *snapshot);
/* While this is on, scans give each stack as one of its frames: an unnamed one, if it has any. */
void lb_snapshot_reduce_stacks(struct lb_snapshot *snapshot, bool reduces);
/*
 * Where deep stacks that share little would take millions of rows in `range`, later scans give only
 * the innermost frames of those. Gives how many, or 0 where all stacks of that range stay whole.
 */
unsigned lb_snapshot_cut_stacks(struct lb_snapshot *snapshot, struct lb_range range);
/* Whether its rows could fill a catalog with more than a few megabytes. */
bool lb_snapshot_has_many_rows(const struct lb_snapshot *snapshot);
/* Adds each stream's number of events, and the bytes that they take without their rows. */
void lb_snapshot_add_up_events(const struct lb_snapshot *snapshot, uint64_t events[LB_STREAM_COUNT],
			       uint64_t bytes[LB_STREAM_COUNT]);
/* The memory that its own copy of rows takes now. That falls when a scan has left them behind. */
uint64_t lb_snapshot_rows_held(const struct lb_snapshot *snapshot);

struct lb_container_use {
	lb_id container;
	/* From the first to the last event with a task in it, or in a container that it owns. */
	struct lb_range range;
};

/*
 * Lists the file's container rows, in the ids of the catalog, without a scan unless the file is
 * damaged. The list belongs to the snapshot, and is good until the next call.
 */
struct lb_error *lb_snapshot_containers(struct lb_snapshot *snapshot,
					const struct lb_container_use **uses, size_t *count);

/*
 * Opening and scanning go on past damage, with a note that says what is missing. This tells whether
 * they have met any so far, so ask after the last scan.
 */
bool lb_snapshot_damaged(const struct lb_snapshot *snapshot);
void lb_snapshot_free(struct lb_snapshot *snapshot);
LB_DEFINE_OWNER(lb_snapshot)
