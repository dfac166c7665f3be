/*
 * Readers for the two kinds of perf ring. A record starts with 8 bytes, of which the last two are
 * its size; nothing else about it is known here.
 *
 * The writer of a forward ring stops at our tail, so what we read is safe. That of a backward ring
 * knows of no reader, and pausing it would drop samples. So it is read as under a seqlock: copy a
 * record, then look at the head again, and keep the copy only if the writer cannot have reached it.
 */
#pragma once

#include "base/collections/vector.h"

#define LB_RING_MAX_RECORD 65535

struct lb_kernel_ring {
	const uint64_t *head; /* the writer's */
	uint64_t *tail;	      /* ours; forward rings only */
	const uint8_t *data;
	size_t size;	     /* a power of two */
	size_t max_record;   /* the largest that the writer writes */
	uint64_t read_to;    /* the head at the last read */
	bool has_one_writer; /* no record is ever begun while another is being written */
};

struct lb_ring_reader {
	/*
	 * Sees each record, oldest first, in one piece. In a backward ring the writer may be
	 * overwriting it: copy it, believe nothing in it, and wait for `verdict`.
	 */
	void (*record)(struct lb_ring_reader *reader, const void *bytes, size_t size);
	/* Backward rings only: whether what `record` has just seen was whole. */
	void (*verdict)(struct lb_ring_reader *reader, bool whole);
	/*
	 * Optional, for backward rings: the size of a record whose header has been wiped out, going
	 * by what follows it, or 0. `record` then sees it with that header.
	 */
	size_t (*measure)(struct lb_ring_reader *reader, const void *bytes, size_t available);
	/* Optional, for backward rings: true leaves this record, and all newer, for later. */
	bool (*can_wait)(struct lb_ring_reader *reader, const void *bytes, size_t size);
	void *context;
	/* For those functions, in a backward ring. */
	bool at_newest; /* the record is the last that has been written */
	uint64_t position;

	/* Private; start them at zero. */
	LB_VECTOR(uint16_t) sizes;
	uint64_t joined[LB_RING_MAX_RECORD / sizeof(uint64_t) + 1];
};

struct lb_ring_harvest {
	size_t records;
	uint64_t bytes;
	uint64_t lost_bytes; /* written since the last read, and overwritten before this one */
	bool stopped;	     /* by `can_wait` */
};

/* Reads what is new in a backward overwrite ring, without stopping its writer. */
struct lb_ring_harvest lb_ring_read_backward(struct lb_kernel_ring *ring,
					     struct lb_ring_reader *reader);
/* For a record that a read has seen at `position`. False if it has been overwritten since. */
bool lb_ring_copy_left_record(const struct lb_kernel_ring *ring, uint64_t position, size_t size,
			      void *copy);
/* Brings the starts of the new records of up to LB_PREFETCHED_RINGS into the CPU's cache. */
#define LB_PREFETCHED_RINGS 16
void lb_rings_prefetch_backward(const struct lb_kernel_ring *const *rings, size_t count);
/* What has been written to one since the last read, overwritten or not. */
uint64_t lb_ring_unread_backward(const struct lb_kernel_ring *ring);
/* Empties a forward ring. False if it was so full that the writer may have dropped records. */
bool lb_ring_read_forward(struct lb_kernel_ring *ring, struct lb_ring_reader *reader);
/* Shows what the next read would, and leaves it there. */
void lb_ring_peek_forward(const struct lb_kernel_ring *ring, struct lb_ring_reader *reader);
void lb_ring_reader_release(struct lb_ring_reader *reader);
