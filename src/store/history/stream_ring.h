/*
 * One stream's part of a history: a tail-size ring of chunks, and the events that wait for it.
 *
 * The chunks form segments. Each segment begins a new dictionary, so losing the oldest orphans
 * nothing newer. Segments are dropped whole, so they are kept small beside the ring and the span.
 */
#pragma once

#include "base/shares.h"
#include "store/codec/encoder.h"
#include "store/history/loan.h"

#define LB_OVERWRITTEN "history overwritten"
/* The kind of a chunk of what eviction stores: events that were in the ring before, and its gaps.
 */
#define LB_CHUNK_CARRIED 128

/* What precedes the chunk in each record. */
struct __attribute__((packed)) lb_record_prefix {
	uint8_t begins_segment;
	uint64_t latest_before; /* the ring's `latest` then: it dates records that are lost */
};

/* Events that could not be stored, and are not yet a gap. */
struct lb_loss {
	struct lb_range range;
	uint64_t count;
};

/* All that a reader must be told about a stream ring. */
struct lb_stream_ring_state {
	uint64_t start; /* the ring's positions of the records that count */
	uint64_t end;
	uint64_t latest;      /* the latest end of any event that was stored */
	uint64_t whole_since; /* 0 where nothing was overwritten without a gap of its own */
	struct lb_loss loss;
};

/* What the stream rings of one history have in common. */
struct lb_ring_writer {
	struct lb_packer packer;
	struct lb_buffer record;
	struct lb_lender lender;
	/* Called when a stream ring has given up a segment, before it writes over it. */
	void (*before_overwriting)(struct lb_ring_writer *writer);
};

struct lb_segment {
	uint64_t start;
	struct lb_range range;
	struct lb_shares parts; /* each tenant's bytes, roughly, before compression */
};

struct lb_stream_ring {
	struct lb_ring_writer *writer;
	struct lb_tail_ring tail;
	struct lb_stream_ring_state state;
	struct lb_encoder encoder;
	struct lb_batch batch;
	LB_VECTOR(struct lb_segment) segments; /* oldest first */
	size_t plain_below;		       /* see lb_packer */
	bool segment_open;		       /* the last one goes on */
	uint64_t segment_opened_at;	       /* 0 until lb_stream_ring_age() has seen it */

	/* For eviction.h. */
	struct lb_shares waiting;	 /* the tenants' parts of the batch */
	size_t counted;			 /* the bytes that wait, roughly */
	LB_VECTOR(lb_tenant_id) tenants; /* by the dictionary's tasks; 0 until it is known */
	bool has_evicted; /* its records are out of order, and some of its losses are stored gaps */
	bool is_carrying;
	uint64_t unsettled_since; /* its `whole_since`, should the recorder die now */
	uint64_t all_whole_since; /* each event that a tenant lost there ended before this */
};

/* The stream ring must not move afterwards. Its owner sets up `tail`. */
void lb_stream_ring_init(struct lb_stream_ring *ring, struct lb_ring_writer *writer,
			 enum lb_stream stream, const struct lb_catalog *source);
void lb_stream_ring_release(struct lb_stream_ring *ring);

/* Takes an event in the source's ids. Without memory it counts as a loss. */
void lb_stream_ring_add(struct lb_stream_ring *ring, const struct lb_event *event);
/* The same for an event from another catalog, whose time may be long past. */
void lb_stream_ring_carry(struct lb_stream_ring *ring, struct lb_translator *translator,
			  const struct lb_event *event);
/* Seals it, so that the events between two calls have chunks of their own kind. */
struct lb_error *lb_stream_ring_set_carrying(struct lb_stream_ring *ring, bool is_carrying);
/* Whether enough waits for a chunk of its own. */
bool lb_stream_ring_is_full(const struct lb_stream_ring *ring);
/* Stores the events that wait. After a failure they count as a loss, and the ring goes on. */
struct lb_error *lb_stream_ring_seal(struct lb_stream_ring *ring);
/* Seals it, and ends its segment, if that frees much memory. */
struct lb_error *lb_stream_ring_shrink(struct lb_stream_ring *ring);
/* The same in any case, so that what comes after `state.end` needs nothing before it. */
struct lb_error *lb_stream_ring_cut(struct lb_stream_ring *ring);
/*
 * Ends a segment that has reached `max_age`, and drops those that end before `keep_since`, as far
 * as the position `keep_from`.
 */
void lb_stream_ring_age(struct lb_stream_ring *ring, uint64_t now, uint64_t max_age,
			uint64_t keep_since, uint64_t keep_from);
uint64_t lb_segment_end(const struct lb_stream_ring *ring, size_t index);
/* Drops the oldest segment. Until that is settled, the state says that all its events are lost. */
void lb_stream_ring_give_up_oldest(struct lb_stream_ring *ring);
/* With `accounted_for`, each event that was given up is stored again, or is in a stored gap. */
void lb_stream_ring_settle(struct lb_stream_ring *ring, bool accounted_for);
/* What a reader must be told now. `gaps` is the ring of that stream. */
struct lb_stream_ring_state lb_stream_ring_state(const struct lb_stream_ring *ring,
						 const struct lb_stream_ring *gaps);
/* Narrows `state` to the segments that an excerpt of `range` needs. */
struct lb_stream_ring_state lb_stream_ring_select(const struct lb_stream_ring *ring,
						  struct lb_stream_ring_state state,
						  struct lb_range range);

struct lb_gap lb_loss_gap(enum lb_stream stream, struct lb_loss loss);
