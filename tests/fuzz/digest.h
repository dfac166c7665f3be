/*
 * A sink that checks every id in the events, and sums them up by their contents. Equal events give
 * equal digests, in any order and whichever catalog their ids belong to.
 */
#pragma once

#include "base/collections/vector.h"
#include "model/event.h"

struct digest {
	struct lb_sink sink;
	const struct lb_catalog *catalog;
	struct lb_range range; /* other events are checked, but not counted */
	struct lb_sink *next;  /* optional: gets every event too */
	uint64_t count;
	uint64_t sum;
	LB_VECTOR(uint64_t) row_hashes[LB_TABLE_COUNT];
};

struct digest digest_of(const struct lb_catalog *catalog);
void digest_release(struct digest *digest);

static inline bool digests_agree(const struct digest *a, const struct digest *b)
{
	return a->count == b->count && a->sum == b->sum;
}

/* Reads a snapshot that the project has written, and requires it to be whole. */
void digest_whole_snapshot(int fd, struct digest *digest);
