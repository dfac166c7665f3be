/*
 * The counters io.* and net.*: what each container has done since the recording began. They are
 * written as they rise, so an idle container costs nothing.
 */
#pragma once

#include "capture/context.h"
#include "host/cgroup/counters.h"

/* Set the first two members, and zero the rest. */
struct lb_io_totals {
	struct lb_capture *capture;
	uint32_t recorded;  /* a bit for each enum lb_cgroup_stat */
	struct lb_map rows; /* by container, or by cgroup */
};

/* Adds to the task's container, and to the one around that. False without memory. */
bool lb_io_totals_add(struct lb_io_totals *totals, lb_id task, enum lb_cgroup_stat stat,
		      uint64_t amount);
/* Emits what has risen within `period`. The catalog must not have been cleared since the adding. */
struct lb_error *lb_io_totals_flush(struct lb_io_totals *totals, struct lb_range period);
void lb_io_totals_release(struct lb_io_totals *totals);
