/*
 * Where things lie in a history's file, and all of it but the rings: a header that is written once,
 * the state, and the description. Those two have two slots each, written in turn, so that one is
 * whole whenever the writer dies. Writing the state is what commits the records before it.
 */
#pragma once

#include "model/meta.h"
#include "store/history/stream_ring.h"

#define LB_MAX_SHARES 32
/* This release gives share N to stream N. Files name their shares, so that may change. */
#define LB_SHARE_COUNT LB_STREAM_COUNT

struct lb_share {
	enum lb_stream stream; /* LB_STREAM_COUNT for one that this release does not know */
	uint64_t offset;
	uint64_t size;
};

struct lb_slot_pair {
	uint64_t offset;
	uint64_t size; /* of each */
	uint64_t writes;
};

struct lb_history_file {
	int fd;
	struct lb_write_behind *writer; /* once it has been created */
	uint64_t size;
	uint64_t salt;
	struct lb_slot_pair state_slots;
	struct lb_slot_pair meta_slots;
	size_t share_count;
	struct lb_share shares[LB_MAX_SHARES];
	struct lb_buffer scratch;
	int read_error; /* why a slot could not be read, where that is not for what it holds */
};

/* Where a stretch of the archive ends. It divides records, and never times. */
struct lb_history_cut {
	uint64_t number; /* of the stretch */
	uint64_t time;	 /* up to which it covers; 0 where there is no cut, and nothing is sealed */
	uint64_t positions[LB_MAX_SHARES];
};

struct lb_history_state {
	struct lb_range covered;
	uint64_t kept_since; /* what is older may have been dropped */
	struct lb_stream_ring_state stream_rings[LB_MAX_SHARES];
	uint64_t evicted;	       /* a bit for each share that has_evicted */
	struct lb_history_cut sealed;  /* its file is on the disk */
	struct lb_history_cut sealing; /* the latest, whose file may be */
};

/* Divides `size` bytes. A history in memory does only this. */
void lb_history_file_plan(struct lb_history_file *file, int fd, uint64_t size);
/* The only one of these that waits for the disk. */
struct lb_error *lb_history_file_create(struct lb_history_file *file);
struct lb_error *lb_history_file_put_state(struct lb_history_file *file,
					   const struct lb_history_state *state);
/* Shortens a description that does not fit. */
struct lb_error *lb_history_file_put_meta(struct lb_history_file *file, const struct lb_meta *meta);
/* Starts writing all that was put. An error is about what was put before. */
struct lb_error *lb_history_file_flush(struct lb_history_file *file);

/* `file` must be all zeroes. These two fail with ENODATA where nothing was ever flushed. */
struct lb_error *lb_history_file_open(struct lb_history_file *file, int fd, struct lb_notes *notes);
struct lb_error *lb_history_file_get_state(struct lb_history_file *file,
					   struct lb_history_state *state);
struct lb_error *lb_history_file_get_meta(struct lb_history_file *file, struct lb_meta *meta,
					  struct lb_notes *notes);

/* See lb_archive_file.recorder. */
static inline uint32_t lb_history_file_recorder(const struct lb_history_file *file)
{
	return file->salt;
}

struct lb_tail_ring lb_history_file_ring(const struct lb_history_file *file, size_t share);
void lb_history_file_release(struct lb_history_file *file);
