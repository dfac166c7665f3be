/*
 * How much of each large mapping is on small and on huge pages. Regions say what was resident when
 * they were read; faults add what was touched after that, and say whose code touched it.
 */
#pragma once

#include "model/region.h"
#include "read/input/input.h"

#define LB_MAX_TOUCHERS 3

/* A function, and the bytes of small pages that it was the first to touch. */
struct lb_toucher {
	lb_id function;
	uint64_t bytes;
};

struct lb_page_usage {
	lb_id task;
	lb_id mapping;
	/* As last seen. Its size is 0 for the faults of `mapping` that lay in no known region. */
	struct lb_region region;
	uint64_t time;
	size_t processes; /* that share it; the bytes are those of the one that has the most */

	uint64_t small_bytes; /* the best that is known */
	uint64_t huge_bytes;
	uint64_t samples; /* of faults, that went into those bytes */
	bool is_estimate; /* scaled up from a sample of pages or faults */
	struct lb_toucher touchers[LB_MAX_TOUCHERS]; /* the greatest first; the unused are zero */
};

typedef LB_VECTOR(struct lb_page_usage) lb_page_usages;

/* Appends the input's selected mappings that have at least 1 MiB in use. */
struct lb_error *lb_page_usages_load(struct lb_input *input, lb_page_usages *usages);
/* For lb_vector_sort(): the most bytes on small pages first. */
int lb_page_usage_compare(const void *left, const void *right);
