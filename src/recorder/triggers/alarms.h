/*
 * Turns rule hits into alarms: snapshots that are owed. Cooldown is per tenant and kind of
 * trigger, so one tenant's noise never silences another's incident. No clock here but the callers'.
 */
#pragma once

#include "model/meta.h"
#include "recorder/triggers/matcher.h"

/* What became of a trigger. */
enum lb_alarm_outcome {
	LB_OUTCOME_SAVED,
	LB_OUTCOME_FAILED, /* its snapshot could not be written */
	LB_OUTCOME_SUPPRESSED,
	LB_OUTCOME_MISSED,
	LB_OUTCOME_COUNT
};

struct lb_alarm {
	enum lb_trigger_kind kind;
	struct lb_trigger_info info;
	uint64_t cooldown_key;
	uint64_t tenant; /* whose share of the quota it uses; the same in every run */
};

struct lb_alarms {
	/* Set these, and matcher.catalog; zero the rest. */
	const struct lb_rules *rules;
	uint64_t cooldown;
	struct lb_rule_matcher matcher;

	LB_VECTOR(struct lb_alarm) pending; /* oldest first */
	struct lb_map last_raised;	    /* cooldown key -> time */
	uint64_t suppressed;		    /* by a cooldown */
	uint64_t missed;		    /* because too many were pending */
	/* Whoever saves counts the first two outcomes. */
	uint64_t outcomes[LB_TRIGGER_KIND_COUNT][LB_OUTCOME_COUNT];
};

void lb_alarms_observe(struct lb_alarms *alarms, const struct lb_event *event);
/* Removes the oldest, if there is one. The caller releases its info. */
bool lb_alarms_take(struct lb_alarms *alarms, struct lb_alarm *alarm);
void lb_alarms_expire(struct lb_alarms *alarms, uint64_t now);
void lb_alarms_release(struct lb_alarms *alarms);
