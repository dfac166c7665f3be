/*
 * Perf events by the names that perf gives them:
 *
 *   context-switches, cycles, dTLB-load-misses   the kernel's generic events
 *   sched:sched_switch                           a tracepoint
 *   mem-loads, cpu/event=0xcd,umask=1/, r01c2    a monitoring unit's own
 *
 * Any of them may go on with /period=N/ or /freq=N/, and end with :u, :k or :p modifiers.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

struct lb_named_event {
	char name[160]; /* in the usual spelling, where it has one */
	/* What to count. `sample_period` is 0 unless the name gave a period or a frequency. */
	struct perf_event_attr attr;
	bool is_occasional; /* it happens in the kernel's code, so each one can be sampled */
	bool has_address;   /* its samples may carry a data address */
};

/* `units` is LB_PMU_DIRECTORY. An unknown name is a usage error, with a suggestion as its hint. */
struct lb_error *lb_event_from_name(const char *units, const char *text,
				    struct lb_named_event *event);
