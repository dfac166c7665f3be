/*
 * Which function a frame was, when memory is read up to a second after the sample.
 *
 * A frame holds its closure, but closures are young objects: the collector moves them hundreds of
 * times a second, and the address then often holds a closure of another function. Code and
 * bytecode last much longer, though not for ever. So no single address is believed. A frame is
 * named from its code or bytecode, given one of these proofs that the two belong together:
 *
 * - BPF read the function's identity at the instant of the sample.
 * - The code was seen at that address before the sample, and is still there.
 * - The frame's closure or feedback vector still leads to the code's function.
 * - The code's script is older than the sample, and the frame returns just after one of its calls.
 *
 * The last two can be a coincidence, where newer code has taken over just those addresses. It is
 * far more likely to take over others, which shows. For a minute after that, the last is no proof,
 * and the one before needs a script that is older than the sample.
 */
#pragma once

#include "languages/v8/code.h"

/* What a sample has of one frame. A word that it lacks is 0. */
struct lb_v8_frame {
	struct lb_vm *vm;
	struct lb_vm_stack *stack;
	struct lb_v8_function_id witness; /* from BPF */
	uint64_t return_address;	  /* into its code */
	uint64_t closure;
	/* An optimized frame keeps something else in these, or leaves what was there before. */
	uint64_t bytecode;
	uint64_t offset; /* the interpreter's, or in early releases a baseline frame's vector */
	uint64_t vector;
};

/* Whether other code may well have been in its place at the time of the sample. */
bool lb_v8_is_doubtful(const struct lb_v8_frame *frame, const struct lb_v8_code *code);

/* Each of these replaces the current machine frame, by an unnamed frame if need be. */

/* `offset` counts from the first bytecode, and is UINT32_MAX where unknown. */
void lb_v8_add_unoptimized(const struct lb_v8_frame *frame, uint32_t offset);
/* `code` is what is at `address` now, or NULL. */
void lb_v8_add_compiled(const struct lb_v8_frame *frame, struct lb_v8_code *code, uint64_t address);
void lb_v8_add_witnessed(const struct lb_v8_frame *frame);
void lb_v8_add_regexp(const struct lb_v8_frame *frame);
