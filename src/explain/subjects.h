/*
 * What may have a CPU burst: a container as a whole, and each of its application's functions. One
 * container is held at a time, so that it stays in the cache.
 */
#pragma once

#include "explain/detector.h"

struct lb_subject {
	struct lb_burst_screen screen;
	lb_id function;	      /* none for all of the container */
	uint32_t last_sample; /* plus one, so that recursion counts once */
	uint32_t samples;
};

/* Set `diagnosis`, which is only read, and zero the rest. */
struct lb_subjects {
	const struct lb_diagnosis *diagnosis;
	LB_VECTOR(struct lb_subject) all; /* the container first, unless it has no samples */
	/* Of each; empty for a function that can have no burst. */
	LB_VECTOR(struct lb_tally) tallies;

	/* Private. */
	uint32_t turn;
	struct lb_subject_memo *node_of;    /* by stack */
	struct lb_subject_memo *subject_of; /* by function */
	LB_VECTOR(struct lb_subject_node) nodes;
	LB_VECTOR(struct lb_subject_sample) samples;
	bool failed;
};

/* Fills `all`, in place of any earlier container's. */
struct lb_error *lb_subjects_list(struct lb_subjects *subjects, lb_id container);
/* Then fills `tallies`. */
struct lb_error *lb_subjects_tally(struct lb_subjects *subjects,
				   const struct lb_burst_query *query);
void lb_subjects_release(struct lb_subjects *subjects);
