/*
 * Turns a thread's registers and a copy of its stack into the addresses of its frames.
 *
 * It runs for every sample, so a step is a cached rule and a few loads; libdw and libunwind take
 * the entry apart anew. The stack and the rules are both untrusted: every read is checked against
 * the copy, and the work for one stack is bounded. A wrong caller is worse than none, so where code
 * has no rule it follows a frame pointer only with evidence, and otherwise says why it stopped.
 */
#pragma once

#include "binary/arch.h"
#include "binary/unwind/code_finder.h"
#include "model/event.h"

struct lb_user_frames {
	/* Innermost first, ready to be named: return addresses have had one taken off. */
	uint64_t *addresses;
	size_t capacity;
	size_t count;
};

/* Without registers and a stack it follows the chain alone. Says why the stack ended. */
enum lb_stack_end lb_unwind(const struct lb_user_state *state, struct lb_code_finder *code,
			    struct lb_user_frames *frames);
