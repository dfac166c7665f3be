/* A sample's stack: unwound, joined to the kernel's frames, named and interned. */
#pragma once

#include "perf/chain.h"
#include "resolve/state.h"

#define LB_MAX_KERNEL_FRAMES 128
#define LB_MAX_USER_FRAMES (LB_MAX_STACK_DEPTH - LB_MAX_KERNEL_FRAMES)

/* Sets the event's stack and stack_end. */
void lb_resolve_stack(struct lb_resolver *resolver, struct lb_thread *thread,
		      const struct lb_sample *sample, struct lb_event *event);

/* One of its steps, for stack_cache.c. */
enum lb_stack_end lb_unwind_user(const struct lb_resolver *resolver,
				 const struct lb_process *process, const struct lb_sample *sample,
				 struct lb_chain chain, struct lb_user_frames *frames);
