/* The counter memory.reclaim_ns: the time that a container's threads spent freeing pages to get
 * one. */
#pragma once

#include "capture/context.h"
#include "sources/memory/hooks.h"

/* All zeroes is empty. */
struct lb_reclaim_totals {
	struct lb_map by_owner;
	uint64_t booked, lost; /* as far as they have been read */
	uint64_t read_at;
};

struct lb_error *lb_reclaim_totals_read(struct lb_reclaim_totals *totals,
					struct lb_capture *capture,
					const struct lb_memory_hooks *hooks, uint64_t now);
void lb_reclaim_totals_release(struct lb_reclaim_totals *totals);
