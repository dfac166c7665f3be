/*
 * Chooses whose CPU samples a lowered rate falls on (base/shares.h). Where every tenant is above a
 * fair share of what the budget allows, the event itself is slowed down, which saves the most.
 * Otherwise it keeps its rate, and samples are drawn from the busy tenants' before they are
 * unwound.
 */
#pragma once

#include "base/shares.h"

/* All zeroes is the full rate. */
struct lb_thinning {
	struct lb_shares demands; /* the CPU time that was sampled; it halves with each plan */
	struct lb_map busy;	  /* tenant -> its samples so far, plus one */
	unsigned factor;	  /* for those */
};

/* About once a second. Gives the factor by which the event must be slowed down. */
unsigned lb_thinning_plan(struct lb_thinning *thinning, unsigned slowdown);
/* How many samples this one stands for; 0 if it is to be left out. */
unsigned lb_thinning_draw(struct lb_thinning *thinning, lb_tenant_id tenant, uint64_t period);
void lb_thinning_release(struct lb_thinning *thinning);
