/*
 * A perf map has no times in it. Its size at known moments tells when each line was written, to
 * within the time between two looks. Start from zeroes.
 */
#pragma once

#include <sys/stat.h>

#include "base/collections/vector.h"
#include "model/range.h"

/* File times lag behind by up to a timer tick. */
#define LB_FILE_CLOCK_LAG (20 * LB_MILLISECOND)

struct lb_jit_size {
	uint64_t bytes;
	struct lb_range held; /* the file had this size all that time, on the monotonic clock */
};

struct lb_jit_growth {
	LB_VECTOR(struct lb_jit_size) sizes; /* the oldest first */
	uint64_t inode;			     /* at the last look */
	uint64_t modified;
	bool rewritten; /* before the first of the sizes */
};

/* `status` was asked for at `asked` or later. False without memory. */
bool lb_jit_growth_add(struct lb_jit_growth *growth, const struct statx *status, uint64_t asked);
/* Replaces `to`. The last size stays in `from` too, since it may go on. */
void lb_jit_growth_move(struct lb_jit_growth *to, struct lb_jit_growth *from);
