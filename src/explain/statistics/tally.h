/*
 * A quantity over time, in slots. Time that a gap hid has no slot, so a loss neither lowers a
 * baseline nor makes the rest look busy.
 */
#pragma once

#include "explain/evidence.h"

struct lb_grid {
	uint64_t start, step;
	LB_VECTOR(uint32_t) slots_before; /* for each step, and one more */
	LB_VECTOR(uint32_t) step_of_slot;
};

/* `grid` must be all zeroes. */
struct lb_error *lb_grid_init(struct lb_grid *grid, const struct lb_evidence *evidence,
			      enum lb_stream stream);
void lb_grid_release(struct lb_grid *grid);

/* From `first` up to but without `end`. */
struct lb_slots {
	uint32_t first, end;
};

struct lb_slots lb_grid_slots(const struct lb_grid *grid, struct lb_range range);
/* Of at least one slot. */
struct lb_range lb_grid_range(const struct lb_grid *grid, struct lb_slots slots);
/* False in a gap. */
bool lb_grid_slot_at(const struct lb_grid *grid, uint64_t time, uint32_t *slot);

struct lb_tally_point {
	uint32_t slot;
	double amount; /* once finished, with that of all earlier points */
};

/* All zeroes is empty. Add, finish, then sum. */
struct lb_tally {
	LB_VECTOR(struct lb_tally_point) points;
	LB_VECTOR(struct lb_tally_step) steps; /* of what is spread; finishing makes them points */
	/* Of what stands for more than it saw: each amount times its weight, and the most weight.
	 */
	struct lb_tally *squares;
	double heaviest;
	bool unsorted, failed;
};

void lb_tally_add(struct lb_tally *tally, uint32_t slot, double amount);
/* The same for one sample, where samples differ in what they stand for. */
void lb_tally_add_sample(struct lb_tally *tally, uint32_t slot, double weight);
/* Spreads a wait's weight over its time. */
void lb_tally_add_wait(struct lb_tally *tally, const struct lb_grid *grid,
		       const struct lb_interval *wait);
/* Shares `amount` out evenly over `range`. */
void lb_tally_spread(struct lb_tally *tally, const struct lb_grid *grid, struct lb_range range,
		     double amount);
/* Spreads each rise of a cumulative counter over the time since its previous reading. */
void lb_tally_rises(struct lb_tally *tally, const struct lb_grid *grid, struct lb_counter counter);
struct lb_error *lb_tally_finish(struct lb_tally *tally);
double lb_tally_sum(const struct lb_tally *tally, struct lb_slots slots);
void lb_tally_release(struct lb_tally *tally);
