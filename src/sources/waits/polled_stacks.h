/*
 * Without BPF, a waiting thread's stack can be had only by looking at it from outside while it
 * waits. The stacks are kept here, named, until their waits end.
 */
#pragma once

#include "capture/capture.h"
#include "model/translator.h"

struct lb_glimpse {
	uint64_t time; /* when the look was over; 0 if there has been none */
	uint64_t generation;
	lb_id stack; /* in the keeper's catalog */
	uint8_t stack_end;
	bool running; /* it was on a CPU, or ready for one */
};

struct lb_glimpse_request {
	pid_t pid, tid;
	struct lb_glimpse *result;
};

struct lb_glimpses {
	struct lb_capture *capture;
	struct lb_catalog catalog;
	struct lb_translator in, out;
};

void lb_glimpses_init(struct lb_glimpses *glimpses, struct lb_capture *capture);
void lb_glimpses_release(struct lb_glimpses *glimpses);

struct lb_error *lb_glimpses_take(struct lb_glimpses *glimpses,
				  const struct lb_glimpse_request *requests, size_t count);
/* False if there is none, or it has been forgotten to save memory. */
bool lb_glimpses_has(const struct lb_glimpses *glimpses, const struct lb_glimpse *glimpse);
/* Forgets all if they take too much memory. */
void lb_glimpses_trim(struct lb_glimpses *glimpses);
/* Sets the event's stack and stack_end. */
void lb_glimpses_show(struct lb_glimpses *glimpses, const struct lb_glimpse *glimpse,
		      struct lb_event *event);
