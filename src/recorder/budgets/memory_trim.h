/*
 * Makes the recorder's memory follow its present work. Caches fill with the names of tasks and
 * containers that have gone, and buffers stay as large as the worst moment needed, so both are
 * let go: the catalog at a limit, and all of them when a busy period has ended.
 */
#pragma once

#include "capture/capture.h"
#include "store/history/history.h"

/* Set the first two, and zero the rest. */
struct lb_memory_trim {
	struct lb_capture *capture;
	struct lb_history *history;
	uint64_t catalog_cleared;
	uint64_t looked_at;
	uint64_t events;  /* the recorder's total then */
	double peak_rate; /* events a second, since the last peak ended */
	uint64_t busy_at;
	uint64_t peak_ended;
};

/* Call it between harvests, with the counts of events so far. It may clear the catalog. */
void lb_trim_memory(struct lb_memory_trim *trim, const uint64_t counts[LB_STREAM_COUNT]);
