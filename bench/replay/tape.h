/* The raw samples of real programs, and the code that they had mapped, from a perf.data file. */
#pragma once

#include "base/collections/vector.h"
#include "base/error.h"
#include "perf/record.h"

struct program {
	char name[16];
	LB_VECTOR(struct lb_mmap_record) code;
	LB_VECTOR(const struct lb_sample *) samples;
};

/* Its bulk is in shared memory, which neither counts as the recorder's nor slows a fork. */
struct tape {
	LB_VECTOR(struct program) programs;
	uint8_t *space;
	size_t used;
};

/* One program for each name: the process of that name with the most samples. */
struct lb_error *load_tape(const char *path, char *const *names, struct tape *tape);
void unmap_tape(const struct tape *tape);
