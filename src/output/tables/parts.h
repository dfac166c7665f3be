/*
 * The files that one recording adds to one table. Each is a part: the time within one day in which
 * the wall clock took no step. None has a name until all its rows are in it.
 */
#pragma once

#include "base/io/atomic_file.h"
#include "output/tables/claims.h"
#include "output/tables/parquet.h"

#define LB_MOST_PARTS 512

struct lb_part {
	struct lb_range bounds;
	uint64_t to_wall;	 /* what to add; it may wrap */
	struct lb_range claimed; /* the caller widens it to take in each row */
	struct lb_atomic_file *output;
	struct lb_parquet_file file;
};

/* Set the first five, which it borrows, and zero the rest. */
struct lb_parts {
	struct lb_claims *claims;
	const struct lb_claimant *claimant;
	unsigned table;
	const struct lb_parquet_column *columns;
	size_t column_count;

	struct lb_part *all[LB_MOST_PARTS];
	struct lb_parquet_file *files[LB_MOST_PARTS];
	uint32_t count, recent;
};

/* Sets `recent` to the part of that time, whose file is then open. */
struct lb_error *lb_parts_enter(struct lb_parts *parts, uint64_t time);
/* Where the time that lasted in a claim ends. A day's last nanosecond lasts until the next day. */
uint64_t lb_parts_end_of(const struct lb_parts *parts, struct lb_range claimed);
/* Puts the files in place, and claims all of `covered`, with rows or without. */
struct lb_error *lb_parts_commit(struct lb_parts *parts, struct lb_range covered);
/* A file of no rows, since engines refuse a table without any. It claims nothing. */
struct lb_error *lb_parts_write_empty(struct lb_parts *parts, uint64_t wall);
/* Discards what was not committed. */
void lb_parts_release(struct lb_parts *parts);
