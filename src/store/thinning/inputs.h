/* The snapshots to be thinned, read one at a time into one catalog that stays small. */
#pragma once

#include "store/snapshot/snapshot.h"
#include "store/thinning/request.h"

/* What is known of a catalog's row, for as long as its id is good. */
struct lb_row_memo {
	uint64_t fingerprint; /* 0 until it is asked for */
	uint32_t tenant;      /* of a task, for survey.c: an index, plus one */
	uint32_t depth;	      /* for plan.c */
};

/* Set `thinning`, initialise `catalog`, and zero the rest. */
struct lb_thin_inputs {
	const struct lb_thinning *thinning;
	struct lb_catalog catalog;
	struct lb_snapshot *snapshot; /* the one being visited */
	bool is_last;		      /* it is, or is part of, the last input */
	bool failed;		      /* for lack of memory */

	/* Private. */
	LB_VECTOR(struct lb_row_memo) memos[LB_TABLE_COUNT];
	struct lb_row_memo spare;
	struct lb_known_function {
		uint32_t stack, hash;
	} * functions; /* a cache, by the stack's number in `snapshot` */
};

/* Calls `visit` for each snapshot. What is no snapshot at all is left out, with a note. */
struct lb_error *lb_thin_inputs_walk(struct lb_thin_inputs *inputs, struct lb_notes *notes,
				     struct lb_error *(*visit)(void *context), void *context);
struct lb_error *lb_thin_inputs_walk_neighbours(struct lb_thin_inputs *inputs,
						struct lb_error *(*visit)(void *context),
						void *context);
/*
 * Scans the snapshot being visited, without what a later input has in a fuller version. Unless
 * `keeps_ids`, the catalog may be cleared between any two events. Stacks are deferred.
 */
struct lb_error *lb_thin_inputs_scan(struct lb_thin_inputs *inputs, uint32_t streams,
				     struct lb_range range, bool keeps_ids, struct lb_sink *sink);
/* Passes on an event of that scan with its stacks, unless damage has cost one. */
struct lb_error *lb_thin_inputs_put(struct lb_thin_inputs *inputs, const struct lb_event *event,
				    struct lb_sink *sink);
/* A hash of the name of its innermost function. */
uint64_t lb_thin_inputs_function(struct lb_thin_inputs *inputs, const struct lb_event *event);
/* The sum of the files' sizes. */
uint64_t lb_thin_inputs_size(const struct lb_thin_inputs *inputs);
bool lb_thin_inputs_are_full(const struct lb_thin_inputs *inputs);
/* Clears the catalog. */
void lb_thin_inputs_forget(struct lb_thin_inputs *inputs);
void lb_thin_inputs_release(struct lb_thin_inputs *inputs);

struct lb_row_memo *lb_row_memo_add(struct lb_thin_inputs *inputs, enum lb_table table, lb_id id);

/* Good until the next call. */
static inline struct lb_row_memo *lb_row_memo(struct lb_thin_inputs *inputs, enum lb_table table,
					      lb_id id)
{
	return id < inputs->memos[table].count ? &inputs->memos[table].items[id]
					       : lb_row_memo_add(inputs, table, id);
}

uint64_t lb_fingerprint_anew(struct lb_thin_inputs *inputs, enum lb_table table, lb_id id);

/* A hash of a row and all that it refers to. Unlike its id, it outlasts the catalog. */
static inline uint64_t lb_fingerprint(struct lb_thin_inputs *inputs, enum lb_table table, lb_id id)
{
	if (!id)
		return 0;
	return lb_row_memo(inputs, table, id)->fingerprint
		       ?: lb_fingerprint_anew(inputs, table, id);
}
