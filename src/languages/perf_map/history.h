/* The entries of a perf map that later ones have replaced. All zeroes is an empty history. */
#pragma once

#include "base/collections/vector.h"
#include "model/range.h"

struct lb_jit_entry {
	uint64_t first;
	uint64_t last;
	struct lb_range added; /* at some moment in this range */
	struct lb_range replaced;
	char *name;	/* NULL where it was not kept */
	uint64_t reach; /* the greatest `last` up to here, once they are sorted */
};

struct lb_jit_history {
	LB_VECTOR(struct lb_jit_entry) entries;
	size_t memory;
	uint64_t whole_since; /* it may lack entries that were in force before this */
};

/* Copies the entry. False if that would take it past `max_memory`, or there is none. */
bool lb_jit_history_add(struct lb_jit_history *history, struct lb_jit_entry entry,
			size_t max_memory);
/* Call it after additions, before the next search. */
void lb_jit_history_sort(struct lb_jit_history *history);
/* Drops the entries that had been replaced by `time`. */
void lb_jit_history_trim(struct lb_jit_history *history, uint64_t time);
/*
 * The one name that `address` can have had at `time`. `newest` is the entry that covers it now, or
 * NULL. Sets *ambiguous where there are several.
 */
const char *lb_jit_history_name(const struct lb_jit_history *history,
				const struct lb_jit_entry *newest, uint64_t address, uint64_t time,
				bool *ambiguous);
void lb_jit_history_release(struct lb_jit_history *history);
