/*
 * Whether an event meets a rule. These are pure state machines: they see nothing but events, and
 * know no clock but the events' times.
 */
#pragma once

#include "model/event.h"
#include "recorder/triggers/rule.h"
#include "recorder/triggers/series.h"

/* What the rules remember of each counter, stack or tracepoint. All zeroes is empty. */
struct lb_rule_matcher {
	const struct lb_catalog *catalog;
	uint64_t started; /* when recording began */
	struct lb_series_table series;
	struct lb_series_table places;	 /* of stalls */
	struct lb_series_table failures; /* of crash loops */
	uint64_t swept;
};

bool lb_rule_match(struct lb_rule_matcher *matcher, const struct lb_trigger_rule *rule,
		   const struct lb_event *event, struct lb_rule_hit *hit);
/* Forgets what has not been heard of for a while. */
void lb_rule_matcher_expire(struct lb_rule_matcher *matcher, uint64_t now);
void lb_rule_matcher_release(struct lb_rule_matcher *matcher);
