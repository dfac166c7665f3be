/*
 * What is kept for each container: the waits that were dropped, which become gaps, and the time
 * that its threads spent queueing for a CPU, which becomes the counter cpu.wait_ns.
 */
#pragma once

#include "base/rate_limit.h"
#include "capture/context.h"
#include "sources/waits/bpf/abi.h"

struct lb_waits_container {
	/* Without BPF. */
	uint64_t dropped; /* since its last gap */
	struct lb_rate_limit limits[LB_WAITS_LENGTH_CLASSES], draws;
	struct lb_draw_kind short_sleeps, over_rate[LB_WAITS_LENGTH_CLASSES];

	/* Private. */
	lb_id task;
	uint64_t task_generation;
	struct lb_waits_step rises[LB_WAITS_STEPS]; /* since the last flush */
	uint64_t written_delay, written_at;
	uint64_t used_at;
};

/* Set `capture`, and zero the rest. */
struct lb_waits_totals {
	struct lb_capture *capture;
	struct lb_map by_instance; /* by the container's instance; 0 is the host */
	uint64_t flushed_at;
};

/* The entry of a task's container, or of the outermost one around it. NULL without memory. */
struct lb_waits_container *lb_waits_totals_of(struct lb_waits_totals *totals, lb_id task,
					      bool outermost);
void lb_waits_container_add_delay(struct lb_waits_container *tally, uint64_t time, uint64_t delay);
/* Emits what has changed in the entries that were used since the catalog was last cleared. */
struct lb_error *lb_waits_totals_flush(struct lb_waits_totals *totals, uint64_t now);
void lb_waits_totals_release(struct lb_waits_totals *totals);
