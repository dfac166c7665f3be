/* When a container had to queue for a CPU more than it usually does. */
#pragma once

#include "analyze/explain/inquiry.h"

struct lb_error *lb_find_queueing(struct lb_inquiry *inquiry, lb_id container,
				  struct lb_burst *burst);

/* Adds to the set `cpus` those on which the container was sampled within `range`. */
struct lb_error *lb_add_cpus_of(const struct lb_evidence *evidence, lb_id container,
				struct lb_range range, struct lb_map *cpus);

static inline bool lb_is_queueing(const struct lb_spell *wait, lb_id container)
{
	return wait->container == container && wait->state == LB_WAIT_RUNNABLE &&
	       wait->cause != LB_CAUSE_QUOTA;
}

static inline lb_id lb_container_of_sample(const struct lb_evidence *evidence, size_t row)
{
	lb_id task = lb_series_get(&evidence->timeline.streams[LB_STREAM_CPU], row, LB_COL_TASK);

	return lb_get_task(evidence->catalog, task)->container;
}
