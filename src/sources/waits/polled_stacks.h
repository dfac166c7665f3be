/*
 * Without BPF, a waiting thread's stack can be had only by looking at it from outside while it
 * waits. The stacks are kept here, named, until their waits end.
 */
#pragma once

#include "capture/context.h"
#include "model/translator.h"

struct lb_polled_stack {
	uint64_t time; /* when the look was over; 0 if there has been none */
	uint64_t generation;
	lb_id stack; /* in the catalog of struct lb_polled_stacks */
	uint8_t stack_end;
	lb_id target, holder;
	uint8_t activity, target_kind;
	bool running; /* it was on a CPU, or ready for one */
};

struct lb_stack_poll {
	pid_t pid, tid;
	struct lb_polled_stack *result;
};

struct lb_polled_stacks {
	struct lb_capture *capture;
	struct lb_catalog catalog;
	struct lb_translator in, out;
};

void lb_polled_stacks_init(struct lb_polled_stacks *polled_stacks, struct lb_capture *capture);
void lb_polled_stacks_release(struct lb_polled_stacks *polled_stacks);

struct lb_error *lb_polled_stacks_take(struct lb_polled_stacks *polled_stacks,
				       const struct lb_stack_poll *requests, size_t count);
/* False if there is none, or it has been forgotten to save memory. */
bool lb_polled_stacks_has(const struct lb_polled_stacks *polled_stacks,
			  const struct lb_polled_stack *polled_stack);
/* Forgets all if they take too much memory. */
void lb_polled_stacks_trim(struct lb_polled_stacks *polled_stacks);
/* Sets the event's stack and stack_end. */
void lb_polled_stacks_show(struct lb_polled_stacks *polled_stacks,
			   const struct lb_polled_stack *polled_stack, struct lb_event *event);
