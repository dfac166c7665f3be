/*
 * What one tenant's marks may cost, and what it has lost. Its work is paid for in credit, counted
 * in bytes read, which comes back at a steady rate.
 */
#pragma once

#include "base/collections/map.h"
#include "base/rate_limit.h"
#include "model/tenant.h"

/*
 * Each kind of work stops when the credit falls to its own level, so that a flood of the less
 * valuable kinds leaves some for the others.
 */
enum lb_credit_level {
	LB_CREDIT_FULL = 16 << 20,
	LB_CREDIT_FOR_BUSY_RINGS = 4 << 20,
	LB_CREDIT_FOR_QUIET_RINGS = 2 << 20,
	LB_CREDIT_FOR_LAST_MARKS = 0,
	LB_CREDIT_FOR_TRIGGERS = -(1 << 20),
	LB_CREDIT_FOR_OPENING = -(2 << 20),
};

/* What a system call costs, and what a file in /proc does. */
#define LB_COST_OF_CALL 256
#define LB_COST_OF_PROC_FILE 1024

/* A rate limit whose clock counts the bytes that have been earned. All zeroes is full. */
struct lb_credit {
	struct lb_rate_limit limit;
	uint64_t clock;
};

static inline int64_t lb_credit_left(const struct lb_credit *credit)
{
	return LB_CREDIT_FULL - (int64_t)lb_rate_debt(&credit->limit, credit->clock);
}

static inline void lb_credit_charge(struct lb_credit *credit, uint64_t bytes)
{
	lb_rate_charge(&credit->limit, credit->clock, bytes);
}

enum lb_mark_loss {
	LB_LOSS_OVERWRITTEN,
	LB_LOSS_FLOOD,
	LB_LOSS_THREADS,
	LB_LOSS_PROCESSES,
	LB_LOSS_OPEN_SPANS,
	LB_LOSS_UNREACHABLE,
	LB_LOSS_DAMAGED,
	LB_LOSS_TOO_NEW,
	LB_LOSS_COUNT
};

/* Losses of one kind, merged for a second so that they cannot flood the gap stream in turn. */
struct lb_loss_tally {
	struct lb_range range;
	uint64_t count; /* 0 for no loss; may be LB_ABSENT */
	lb_id task;
	bool several_tasks;
};

typedef struct lb_loss_tally lb_loss_tallies[LB_LOSS_COUNT];

struct lb_marks_tenant {
	struct lb_credit credit;
	struct lb_credit snapshot_credit; /* for one look at what is ongoing */
	int64_t sharers;		  /* rings that have yet to get their share of either */
	size_t arenas;
	size_t evicted; /* of those */
	size_t slots;
	size_t writers;
	lb_loss_tallies losses; /* their tasks are kept ones (writers.h) */
};

/* The tenant that owns a container, which may be 0. NULL without memory. */
struct lb_marks_tenant *lb_tenant_of(struct lb_map *tenants, const struct lb_catalog *catalog,
				     lb_id container);
/* Each earns at a steady rate, unless too many want to: then those who owe the most earn less. */
void lb_tenants_earn(struct lb_map *tenants, uint64_t elapsed);
/* Frees those that are just as a new one would be. */
void lb_tenants_trim(struct lb_map *tenants);

void lb_loss_add(struct lb_loss_tally *tally, struct lb_range range, uint64_t count, lb_id task);
/* `task` is the tally's, in `catalog`. */
struct lb_event lb_loss_event(struct lb_catalog *catalog, enum lb_mark_loss loss,
			      const struct lb_loss_tally *tally, lb_id task);
