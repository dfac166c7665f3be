/* A sample's stack: unwound, joined to the kernel's frames, named and interned. */
#pragma once

#include "resolve/resolver.h"

/* Sets the event's stack and stack_end. */
void lb_resolve_stack(struct lb_resolver *resolver, struct lb_thread *thread,
		      const struct lb_sample *sample, struct lb_event *event);
