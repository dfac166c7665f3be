#include "store/history/loan.h"

#include "base/cleanup.h"

static void unlock(struct lb_lender **lender)
{
	pthread_mutex_unlock(&(*lender)->lock);
}

#define HOLD_LOCK(lender)                                                                          \
	LB_CLEANUP(unlock) __attribute__((unused)) struct lb_lender *held = (lender);              \
	pthread_mutex_lock(&held->lock)

void lb_loan_begin(struct lb_loan *loan)
{
	struct lb_lender *lender = loan->lender;

	loan->needed_from = loan->set_aside_until = loan->start;
	if (!lender)
		return;
	HOLD_LOCK(lender);
	loan->next = lender->loans;
	lender->loans = loan;
	loan->scratch_offset = lender->scratch_size;
	lender->scratch_size += loan->end - loan->start;
}

static uint64_t scratch_offset_of(const struct lb_loan *loan, uint64_t position)
{
	return loan->scratch_offset + (position - loan->start);
}

/* Bytes are set aside before they are overwritten, so the rest was intact when it was read. */
static bool restore(struct lb_loan *loan, struct lb_tail_copy *copy)
{
	struct lb_lender *lender = loan->lender;

	pthread_mutex_lock(&lender->lock);

	uint64_t until = LB_MIN(loan->set_aside_until, copy->end);
	struct lb_write_behind *scratch = lender->scratch;

	pthread_mutex_unlock(&lender->lock);
	if (scratch && until > copy->start)
		lb_write_behind_read(scratch, copy->bytes, until - copy->start,
				     scratch_offset_of(loan, copy->start));
	return true;
}

bool lb_loan_read(struct lb_loan *loan, uint64_t start, uint64_t end, struct lb_tail_copy *copy)
{
	struct lb_lender *lender = loan->lender;

	if (!lender)
		return lb_tail_ring_copy(&loan->ring, start, end, copy);
	pthread_mutex_lock(&lender->lock);
	loan->needed_from = start;
	if (!loan->ring.memory) {
		pthread_mutex_unlock(&lender->lock);
		return lb_tail_ring_copy(&loan->ring, start, end, copy) && restore(loan, copy);
	}

	/* In memory, even a read whose result is thrown away must not meet a write. */
	uint64_t intact = LB_MIN(LB_MAX(start, loan->set_aside_until), end);

	*copy = (struct lb_tail_copy){calloc(end - start + 1, 1), start, end, loan->ring.salt};
	if (copy->bytes)
		lb_tail_ring_read(&loan->ring, intact, end, copy->bytes + (intact - start));
	pthread_mutex_unlock(&lender->lock);
	return copy->bytes && restore(loan, copy);
}

bool lb_loan_was_overtaken(struct lb_loan *loan)
{
	if (!loan->lender)
		return false;
	HOLD_LOCK(loan->lender);
	return loan->was_overtaken;
}

/* Gives the scratch file if no loan is left to need it. */
static struct lb_write_behind *withdraw(struct lb_lender *lender, const struct lb_loan *loan)
{
	HOLD_LOCK(lender);

	struct lb_loan **link = &lender->loans;

	while (*link != loan)
		link = &(*link)->next;
	*link = loan->next;
	if (lender->loans)
		return NULL;
	lender->scratch_size = 0;
	return LB_STEAL(lender->scratch);
}

void lb_loan_end(struct lb_loan *loan)
{
	if (loan->lender)
		lb_write_behind_free(withdraw(LB_STEAL(loan->lender), loan));
}

/* UINT64_MAX where the loan needs nothing more of this ring, which its salt identifies. */
static uint64_t first_needed(const struct lb_loan *loan, const struct lb_tail_ring *ring)
{
	uint64_t first = LB_MAX(loan->needed_from, loan->set_aside_until);

	return loan->ring.salt == ring->salt && first < loan->end ? first : UINT64_MAX;
}

static bool set_aside(struct lb_lender *lender, struct lb_loan *loan, uint64_t start, uint64_t end)
{
	LB_CLEANUP(lb_tail_copy_release) struct lb_tail_copy copy = {0};

	if (!lender->scratch)
		lb_error_free(
			lb_write_behind_new_scratch(lender->scratch_directory, &lender->scratch));
	return lender->scratch && lb_tail_ring_copy(&loan->ring, start, end, &copy) &&
	       lb_write_behind_put(lender->scratch, copy.bytes, end - start,
				   scratch_offset_of(loan, start));
}

void lb_lender_make_room(struct lb_lender *lender, const struct lb_tail_ring *ring, size_t size)
{
	uint64_t oldest_kept = lb_sub_or_zero(ring->head + size, ring->capacity);

	HOLD_LOCK(lender);
	for (struct lb_loan *loan = lender->loans; loan; loan = loan->next) {
		uint64_t start = first_needed(loan, ring), end = LB_MIN(oldest_kept, loan->end);

		if (start >= end)
			continue;
		loan->was_overtaken |= !set_aside(lender, loan, start, end);
		loan->set_aside_until = end;
	}
}

uint64_t lb_lender_needs_from(struct lb_lender *lender, const struct lb_tail_ring *ring)
{
	uint64_t first = UINT64_MAX;

	HOLD_LOCK(lender);
	for (const struct lb_loan *loan = lender->loans; loan; loan = loan->next)
		first = LB_MIN(first, first_needed(loan, ring));
	return first;
}
