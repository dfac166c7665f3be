/* Events of the performance monitoring units that the kernel describes in sysfs. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/text.h"

#define LB_PMU_DIRECTORY "/sys/bus/event_source/devices"

/* Sets attr->type. False where `units`, such as LB_PMU_DIRECTORY, has no such unit. */
bool lb_pmu_select(const char *units, const char *unit, struct perf_event_attr *attr);
/* Applies "event=0xcd", "edge", or the name of one of the unit's events. */
struct lb_error *lb_pmu_apply(const char *units, const char *unit, const char *term,
			      struct perf_event_attr *attr);

struct lb_pmu_match {
	char unit[64];	 /* the first that has the event; empty if none does */
	char likely[64]; /* otherwise a name that is close, if there is one */
};

struct lb_pmu_match lb_pmu_find_event(const char *units, const char *event);
