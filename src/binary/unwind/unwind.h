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

struct lb_offered_frame {
	size_t index;
	uint64_t address;
	bool interrupted;
	bool has_rule;
};

/* Is offered each frame before the unwinder's own rules, since a JIT's frames have none. */
struct lb_unwind_guide {
	/*
	 * True if it has taken the step. It has then made `registers` the caller's, with a stack
	 * pointer, and set *end to LB_END_UNKNOWN; or *end says why the stack ends.
	 */
	bool (*offer)(struct lb_unwind_guide *guide, const struct lb_offered_frame *frame,
		      struct lb_registers *registers, enum lb_stack_end *end);
};

struct lb_user_frames {
	/* Innermost first, ready to be named: return addresses have had one taken off. */
	uint64_t *addresses;
	size_t capacity;
	size_t count;
	struct lb_unwind_guide *guide; /* optional */
};

/* Without registers and a stack it follows the chain alone. Says why the stack ended. */
enum lb_stack_end lb_unwind(const struct lb_user_state *state, struct lb_code_finder *code,
			    struct lb_user_frames *frames);
