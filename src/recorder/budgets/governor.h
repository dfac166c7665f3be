/*
 * Chooses the sampling rate from what the recorder uses. It is a pure state machine: it sees
 * nothing but readings, and knows no clock but their times.
 *
 * A lower rate cures the excess, which invites the higher one back, and so on for ever. So the rate
 * falls only after several windows in a row, rises only after a calm, and each rise that turns out
 * to be too soon doubles the calm that the next one needs.
 */
#pragma once

#include "base/macros.h"

/* Each step triples the period: 99 Hz becomes 33, then 11, and counts stay whole multiples. */
#define LB_SLOWDOWN_STEP 3
#define LB_MAX_SLOWDOWN 9

enum lb_resource {
	LB_RESOURCE_CPU, /* nanoseconds a second */
	LB_RESOURCE_MEMORY,
	LB_RESOURCE_COUNT
};

struct lb_limit {
	uint64_t amount; /* UINT64_MAX for none */
	/* Up to this many samples a second cannot be the cause, so fewer would not help. */
	uint64_t negligible_rate;
};

struct lb_usage {
	uint64_t time;
	uint64_t cpu_time; /* so far */
	uint64_t samples;  /* so far */
	uint64_t memory;
};

enum lb_rate_decision {
	LB_RATE_STAYS,
	LB_RATE_LOWERED,
	LB_RATE_RAISED,
	LB_RATE_IS_FIXED,  /* it would have been lowered */
	LB_RATE_IS_LOWEST, /* likewise */
};

struct lb_governor {
	struct lb_limit limits[LB_RESOURCE_COUNT];
	bool is_fixed;

	unsigned slowdown;	   /* the period is this many times the usual one */
	enum lb_resource exceeded; /* of the last decision against the rate */

	/* Private. */
	struct lb_usage last;
	unsigned windows_over;
	uint64_t calm_since;  /* or 0 */
	uint64_t calm_needed; /* how long a calm must last */
	uint64_t raised_at;
};

/* At the full rate, with no past. It keeps `limits` and `is_fixed`. */
void lb_governor_reset(struct lb_governor *governor);
/* Whether a reading at `time` would be looked at. */
bool lb_governor_is_due(const struct lb_governor *governor, uint64_t time);
enum lb_rate_decision lb_governor_decide(struct lb_governor *governor, struct lb_usage usage);
