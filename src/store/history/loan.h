/*
 * Lets another thread read records out of the rings, at its own pace, while they go on turning.
 *
 * A copy would hold up the loop and take as much memory as the history has bytes, and a ring that
 * waited for its reader would lose the present to keep the past. So the reader reads in place, and
 * before a ring writes over what a loan has yet to read, it sets just those bytes aside in a
 * scratch file. Neither thread ever waits for the other's disk.
 */
#pragma once

#include <pthread.h>

#include "ring/tail_size.h"

/* Initialise `lock`, and zero the rest. It must outlive its loans. */
struct lb_lender {
	pthread_mutex_t lock; /* of all below, and of the loans' positions */
	struct lb_loan *loans;
	const char *scratch_directory; /* see lb_open_scratch() */
	struct lb_write_behind *scratch;
	uint64_t scratch_size;
};

/* It must not move. */
struct lb_loan {
	struct lb_tail_ring ring;
	struct lb_lender *lender; /* NULL where nothing writes to the ring */
	uint64_t start;
	uint64_t end;

	/* Private. */
	struct lb_loan *next;
	uint64_t scratch_offset; /* of `start` */
	uint64_t needed_from;
	uint64_t set_aside_until;
	bool was_overtaken;
};

/* Set the loan's public members first. */
void lb_loan_begin(struct lb_loan *loan);
/* As lb_tail_ring_copy(). What lies before `start` may be overwritten from then on. */
bool lb_loan_read(struct lb_loan *loan, uint64_t start, uint64_t end, struct lb_tail_copy *copy);
/* Whether any bytes could not be set aside. Those read as damage. */
bool lb_loan_was_overtaken(struct lb_loan *loan);
/* May be repeated. The last loan to end waits for the scratch file's disk. */
void lb_loan_end(struct lb_loan *loan);

/* For the thread that writes to the ring: call it before appending `size` bytes. */
void lb_lender_make_room(struct lb_lender *lender, const struct lb_tail_ring *ring, size_t size);
/* The first position that a loan still needs from the ring, or UINT64_MAX. */
uint64_t lb_lender_needs_from(struct lb_lender *lender, const struct lb_tail_ring *ring);
