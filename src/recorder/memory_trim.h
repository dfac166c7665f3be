/*
 * Makes the recorder's memory follow its present work. Caches fill with the names of tasks and
 * containers that have gone, and buffers stay as large as the worst moment needed, so both are
 * let go: the catalog at a limit, and all of them when a busy period has ended.
 */
#pragma once

#include "base/macros.h"

struct lb_recorder;

/* Start from zeroes. */
struct lb_memory_trim {
	uint64_t catalog_cleared;
	uint64_t looked_at;
	uint64_t events;  /* the recorder's total then */
	double peak_rate; /* events a second, since the last period ended */
	uint64_t busy_at;
	uint64_t peak_ended;
};

/* Call it between harvests. It may clear the catalog. */
void lb_trim_memory(struct lb_recorder *recorder);
