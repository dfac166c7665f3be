/* When a container had to queue for a CPU more than it usually does. */
#pragma once

#include "explain/detector.h"

/* Everybody's CPU time in each slot. All zeroes is not yet worked out. */
struct lb_cpu_use {
	LB_VECTOR(double) all;
	LB_VECTOR(struct lb_tally) each; /* unfinished, so not summed up */
	struct lb_map index;		 /* by CPU; plus one */
};

/* `use` is kept from one container to the next. */
struct lb_error *lb_find_queueing(struct lb_diagnosis *diagnosis, struct lb_cpu_use *use,
				  lb_id container, struct lb_burst *burst);
void lb_cpu_use_release(struct lb_cpu_use *use);

/* Adds to the set `cpus` those on which the container was sampled within `range`. */
struct lb_error *lb_add_cpus_of(const struct lb_evidence *evidence, lb_id container,
				struct lb_range range, struct lb_map *cpus);

static inline bool lb_is_queueing(const struct lb_interval *wait)
{
	return wait->state == LB_WAIT_RUNNABLE && wait->cause != LB_CAUSE_QUOTA;
}
