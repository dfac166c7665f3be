/*
 * One round of looking at processes' memory: the work of a background job, since pagemap waits for
 * as long as a process holds its own lock.
 */
#pragma once

#include <stdatomic.h>

#include "base/shares.h"
#include "host/memory/regions.h"
#include "sources/memory/pages.h"

#define LB_ALL_INHERITED ((uint64_t)1 << 62)

/* What is known of a process apart from its sampled pages. */
struct lb_memory_state {
	struct lb_footprint footprint;
	bool is_original;	/* it shares nothing with a parent, and never will */
	uint64_t inherited;	/* of its anonymous bytes, those that are still its parent's */
	uint64_t estimated_at;	/* when that was found... */
	uint64_t estimated_for; /* ...and of how many */
};

struct lb_memory_target {
	pid_t pid, tid;
	uint64_t serial;
	lb_tenant_id tenant;
	uint64_t turn;
	size_t first_probe, probe_count;
	bool is_overdue;
	bool must_probe;     /* even if its footprint is as it was */
	bool must_not_block; /* only its footprint is read */

	struct lb_memory_state state; /* the last, which the round renews */
	bool was_read, was_probed, was_refused;
	uint64_t cpu_time;
};

struct lb_probe {
	uint64_t key;
	union lb_page page; /* as it was in its table */
	bool is_resident, is_anonymous, is_huge;
};

struct lb_memory_round {
	LB_VECTOR(struct lb_memory_target) targets;
	LB_VECTOR(struct lb_probe) probes;
	_Atomic lb_tenant_id at_work_on; /* the owner may read it while the round is under way */
};

/* NULL without memory. */
struct lb_memory_round *lb_memory_round_new(void);
/* Of those that have been made, how many are not yet freed: all but one are stuck. */
unsigned lb_memory_rounds_alive(void);
/* These take a struct lb_memory_round. */
void lb_memory_round_run(void *round);
void lb_memory_round_free(void *round);
