/*
 * The stall trigger. Nearly all long waits are idle threads, and the rest are mostly what some
 * program always does. So it looks only at waits that hold up work by their nature, as for a reply,
 * a mutex or a disk. And each place, which is a service and what it waits for, has a count of the
 * minutes in which it saw waits of each length. What has come in a few of them is its habit.
 *
 * Places go by names, so a deploy keeps what was learnt. None goes by a stack: a quick one gets too
 * few samples to be known as quick.
 */
#pragma once

#include "model/event.h"
#include "recorder/triggers/rule.h"
#include "recorder/triggers/series.h"

/* `started` is when recording began. */
bool lb_match_stall(struct lb_series_table *places, const struct lb_catalog *catalog,
		    uint64_t started, const struct lb_trigger_rule *rule,
		    const struct lb_event *event, struct lb_rule_hit *hit);
