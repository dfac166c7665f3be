/*
 * The crash-loop trigger. Failing is what grep, a compiler's probes and health checks do all day,
 * so failures alone say nothing. A loop is a row of them, each begun after the last had ended, of
 * something that was meant to stay: a container's own process, or a parent's child of one name that
 * has once lived long.
 */
#pragma once

#include "model/event.h"
#include "recorder/triggers/rule.h"
#include "recorder/triggers/series.h"

bool lb_match_crash_loop(struct lb_series_table *table, const struct lb_catalog *catalog,
			 const struct lb_trigger_rule *rule, const struct lb_event *event,
			 struct lb_rule_hit *hit);
