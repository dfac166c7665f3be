/* What lb_thin() is asked to do. */
#pragma once

#include <stdatomic.h>

#include "model/resolution.h"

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
	/* The files on either side, whose triggers may reach into this time. */
	const int *neighbours;
	size_t neighbour_count;
	const atomic_bool *cancelled; /* ends it soon, with ECANCELED */
	struct lb_notes *notes;	      /* of damage in the inputs, which also becomes a gap */
};
