/*
 * Turns snapshots of one recorder into one smaller snapshot, whose sums are still right.
 * docs/internals/thinning.md has the method, and model/resolution.h what the result says of itself.
 */
#pragma once

#include <stdatomic.h>

#include "model/meta.h"

/* The times of the triggers that fired in a snapshot, with spaces between. */
#define LB_TRIGGERS_PROPERTY "triggers"

struct lb_thinning {
	/*
	 * Open snapshots, which it borrows, in order of time. They are of one run of one recorder,
	 * and have no finished event in common. What is ongoing is taken from the last alone.
	 * Some may have been thinned before.
	 */
	const int *inputs;
	size_t input_count;
	uint64_t size; /* to aim for. If all fits, the inputs are only joined. */

	/* The rest is optional. */
	const atomic_bool *cancelled; /* ends it soon, with ECANCELED */
	struct lb_notes *notes;	      /* of damage in the inputs, which also becomes a gap */
};

struct lb_thinned {
	uint64_t size;
	bool is_thinned; /* now or before */
	uint64_t one_in; /* of the CPU samples first recorded, one in so many is left; 1 for all */
};

/*
 * Appends the result to `fd`. It may run on any thread, and its memory does not grow with the
 * inputs. After a failure, what it wrote is of no use.
 */
struct lb_error *lb_thin(const struct lb_thinning *thinning, int fd, struct lb_thinned *result);
