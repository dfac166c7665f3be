/*
 * Chooses the function that best explains what some samples show.
 *
 * The function with the most samples is main(), or whatever is always busy, and the innermost is
 * memcpy(). So each function, with all that it calls, is scored by how surprising its rise in the
 * window is. The callers of the one that rose score as well as it does, so of the application's
 * functions that score nearly the best, the innermost is taken.
 */
#pragma once

#include "explain/evidence.h"

#define LB_MOSTLY_GC 0.35 /* the share from which CPU time is a storm of collections */

struct lb_blame_query {
	enum lb_stream stream; /* cpu or fault */
	struct lb_range window;
	lb_id container;
	int32_t pid, tid;	   /* or 0 for any */
	const struct lb_map *cpus; /* or NULL for any */
	bool without_baseline;	   /* ask what it did, and not what changed */
	bool own_code_only;	   /* however little of the time that has */
};

struct lb_blame {
	lb_id function;	 /* none without samples, or stacks */
	lb_id caller;	 /* its nearest named one */
	lb_id task;	 /* the busiest in that function */
	lb_id frame;	 /* that function's, where most of its samples agree on one */
	lb_id stack;	 /* one of its samples' */
	size_t samples;	 /* in the window */
	double cpu_time; /* behind those, in the cpu stream */
	double share;	 /* of those, in the function */
	double usual_share;
	double kernel_share;
	double gc_share;
};

struct lb_error *lb_blame(const struct lb_evidence *evidence, const struct lb_blame_query *query,
			  struct lb_blame *blame);

/* As opposed to more of what it always does. */
static inline bool lb_is_new_code(const struct lb_blame *blame)
{
	return blame->share > 2.5 * blame->usual_share;
}

/* The container's wait of the set `natures` at the place that held it longest. */
struct lb_error *lb_blame_waits(const struct lb_evidence *evidence, lb_id container,
				struct lb_range range, uint32_t natures,
				const struct lb_interval **wait);

/* The innermost of the best role. */
lb_id lb_own_function(const struct lb_evidence *evidence, lb_id stack);
/* The nearest of the application's named functions around `function`. */
lb_id lb_own_caller(const struct lb_evidence *evidence, lb_id stack, lb_id function);
/* The innermost frame of that function, or none. */
lb_id lb_frame_of_function(const struct lb_catalog *catalog, lb_id stack, lb_id function);
bool lb_stack_has_function(const struct lb_catalog *catalog, lb_id stack, lb_id function);
