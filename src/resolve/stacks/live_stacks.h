/*
 * Interns a live sample's frames. The recorder runs for a moment each second, on cold caches, so a
 * frame costs what its look-ups miss. The outer part of a stack is therefore found in one look-up,
 * where it was seen before and has only names that cannot change.
 */
#pragma once

#include "perf/chain.h"
#include "resolve/state.h"

/* For resolver->callers, which the two below need. NULL without memory; free() it. */
struct lb_known_callers *lb_known_callers_new(void);

/* `user` has addresses as lb_user_frame() takes them. At most LB_MAX_STACK_DEPTH in all. */
lb_id lb_live_user_stack(struct lb_resolver *resolver, struct lb_thread *thread,
			 struct lb_chain user);
/* Puts a sample's kernel chain on top of `user`. */
lb_id lb_live_kernel_stack(struct lb_resolver *resolver, lb_id user, struct lb_chain kernel);
