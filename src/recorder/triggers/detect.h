/*
 * Whether an event meets a rule. These are pure state machines: they see nothing but events, and
 * know no clock but the events' times.
 */
#pragma once

#include "base/collections/map.h"
#include "model/event.h"
#include "recorder/triggers/rule.h"

/* What the rules remember of each counter, stack or tracepoint. All zeroes is empty. */
struct lb_detector {
	const struct lb_catalog *catalog;
	uint64_t started; /* when recording began */
	struct lb_map series;
};

struct lb_detection {
	uint64_t time;
	char text[512]; /* what happened, to follow the name of whom it happened to */
};

bool lb_detect(struct lb_detector *detector, const struct lb_trigger_rule *rule,
	       const struct lb_event *event, struct lb_detection *detection);
/* Forgets what has not been heard of for a while. */
void lb_detector_expire(struct lb_detector *detector, uint64_t now);
void lb_detector_release(struct lb_detector *detector);
