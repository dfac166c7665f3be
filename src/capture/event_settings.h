/* The values of --waits, --faults and --event. */
#pragma once

#include "base/clock.h"
#include "base/option.h"
#include "host/events/name.h"

#define LB_DEFAULT_WAITS (10 * LB_MILLISECOND)
#define LB_DEFAULT_FAULT_PERIOD 1000
#define LB_MAX_EVENTS 8

struct lb_event_choices {
	struct lb_named_event items[LB_MAX_EVENTS];
	size_t count;
};

lb_option_parser lb_option_waits;  /* uint64_t: a duration, or 0 for off */
lb_option_parser lb_option_faults; /* uint64_t; 0 for off */
lb_option_parser lb_option_event;  /* struct lb_event_choices */
