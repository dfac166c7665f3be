/*
 * A simulated host whose CPUs are all busy. Its containers run twenty programs, with stacks 25 to
 * 60 frames deep. Containers' loads and stacks' popularity both follow Zipf's law. Each container
 * has 16 threads that idle and wait, collects garbage now and then, and has 15 counters.
 */
#pragma once

#include "base/clock.h"
#include "model/meta.h"

#define MAX_CPUS 1024
#define MAX_PARTS 64
#define FREQUENCY 99
#define INCIDENT_LENGTH (2 * LB_SECOND)
/* In the first incident "shop-7" runs rebuild_index on a CPU. In the second, "shop-12" stalls. */
#define BURSTING_CONTAINER 7
#define STALLING_CONTAINER 12

struct host_shape {
	size_t cpus, containers;
	uint64_t burst, stall; /* when the incidents begin */
};

extern struct lb_catalog catalog;

void must(struct lb_error *error);
void host_make(struct host_shape shape);
/* Its counters and threads begin anew. */
void host_start(uint64_t time);
/* Gives the events that end in the second from `time`. */
void host_run_second(uint64_t time, struct lb_sink *sink);
/* Gives the waits that are going on. */
void host_put_ongoing(uint64_t time, struct lb_sink *sink);

/*
 * For repeating the first stretch, or its first `parts`. This takes what the counters have risen
 * by so far as their rise in so many parts.
 */
void host_remember_rises(size_t parts);
/* What a reading of the first stretch reads in the repeat that comes next. */
uint64_t host_repeat_reading(const struct lb_event *reading);
void host_skip_repeat(size_t parts, uint64_t length);
