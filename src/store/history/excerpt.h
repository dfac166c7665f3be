/*
 * Some history as it was at one moment, for another thread to save.
 *
 * Making one copies no records: it borrows them (loan.h), so it costs the recorder's loop the same
 * for any size. Saving decodes them a piece at a time and encodes a snapshot, in bounded memory.
 * That is also where damage is found, so a live history and the file of a dead recorder are checked
 * by the same code.
 */
#pragma once

#include "model/meta.h"
#include "store/history/stream_ring.h"

struct lb_excerpt_part {
	enum lb_stream stream;
	struct lb_stream_ring_state state;
	bool has_evicted;
	bool skips_carried;
	struct lb_loan records; /* empty where they cannot be read */
};

struct lb_excerpt {
	struct lb_meta meta;
	/* Takes events for this snapshot only, such as ongoing waits, in the source's ids. */
	struct lb_sink sink;
	/* Once saved: the disk failed to give part of the file, which another try may yet get. */
	bool is_incomplete;
	/* Of what is unsealed: the number for its file in the archive, and that file's recorder. */
	uint64_t stretch;
	uint32_t recorder;

	/* Private. */
	struct lb_range range;
	int fd; /* of a dead recorder's file; else -1 */
	LB_VECTOR(struct lb_excerpt_part *) parts;
	struct lb_catalog catalog;
	struct lb_translator translator;
	LB_VECTOR(struct lb_event) added;
};

/* `source` is the catalog of the events that its sink will take, or NULL. */
struct lb_error *lb_excerpt_new(struct lb_range range, const struct lb_catalog *source,
				struct lb_excerpt **excerpt);
/* For `sealed_until` below, where no record is to be left out. */
#define LB_NOTHING_SEALED UINT64_MAX

/*
 * Borrows the records that `state` names. With no ring, they count as damaged. It leaves out those
 * before the position `sealed_until`, and what eviction has made of them since.
 */
struct lb_error *lb_excerpt_add_ring(struct lb_excerpt *excerpt, enum lb_stream stream,
				     const struct lb_tail_ring *ring, struct lb_lender *lender,
				     const struct lb_stream_ring_state *state, bool has_evicted,
				     uint64_t sealed_until);
void lb_excerpt_note_unread(struct lb_excerpt *excerpt);
/* The bytes of its records. Its snapshot has about as many, or fewer. */
uint64_t lb_excerpt_size(const struct lb_excerpt *excerpt);
/* Sets meta.covered to the part of `recorded` that lies in the excerpt's range. */
void lb_excerpt_cover(struct lb_excerpt *excerpt, struct lb_range recorded);

struct lb_excerpt_totals {
	uint64_t events[LB_STREAM_COUNT];
	uint64_t containers;
	uint64_t bytes;
};

/*
 * Writes a snapshot, whose meta.covered is the range cut to what was recorded and to its span.
 * Where a ring had overwritten part of that, or is damaged, that part becomes a gap. `totals` may
 * be NULL.
 */
struct lb_error *lb_excerpt_save(struct lb_excerpt *excerpt, int fd,
				 struct lb_excerpt_totals *totals);
/* Gives the records back, which may wait for a disk. It cannot be saved afterwards. */
void lb_excerpt_return_records(struct lb_excerpt *excerpt);
void lb_excerpt_free(struct lb_excerpt *excerpt);
LB_DEFINE_OWNER(lb_excerpt)
