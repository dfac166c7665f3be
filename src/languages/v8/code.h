/*
 * The code at an address: bytecode, or what a compiler made of it. Each is decoded once, and then
 * checked in every batch that uses it, since the collector frees and moves code, and other code
 * takes its place. So this tells what is there now. Whether it was there for a sample is for
 * naming.h to decide.
 */
#pragma once

#include "languages/v8/positions.h"

enum lb_v8_code_kind {
	LB_V8_BYTECODE,
	LB_V8_BASELINE,
	LB_V8_OPTIMIZED,
	LB_V8_REGEXP,
	LB_V8_STUB,
};

struct lb_v8_code {
	enum lb_v8_code_kind kind;
	uint32_t size;
	uint64_t start;
	uint64_t fingerprint;
	uint64_t header_hash; /* changes with it, but also when what it points to is moved */
	struct lb_v8_function_id function; /* of bytecode and optimized code */
	uint64_t bytecode;		   /* of baseline code */
	uint32_t frame_start;		   /* of optimized code's "push rbp", or UINT32_MAX */

	uint64_t checked_at; /* the start of the last batch to check it */
	bool is_unchecked;   /* that batch could not read it, as after the process's end */
	bool is_partial;     /* the next batch decodes it again */
	uint64_t since;	     /* it is known to have been at its address from this time on */
	uint64_t closure;    /* that of the last frame which it named */

	uint32_t position_count, inlining_count;
	struct lb_v8_inlining inlinings[]; /* followed by the positions */
};

/* A process's state. */
struct lb_v8_process {
	/* When it was last seen to have freed or moved code that a sample had been in. */
	uint64_t reuse_time;
	uint64_t interpreter_returns[4];
	unsigned interpreter_return_count;
	struct {
		uint64_t start, size;
	} collectors[16];
};

static inline void lb_v8_note_reuse(struct lb_vm *vm)
{
	((struct lb_v8_process *)vm->state)->reuse_time = vm->now;
}

/* What the sample says of a frame's code. Where that fits what is remembered, less is read. */
struct lb_v8_expectation {
	struct lb_v8_function_id witness;
	uint64_t bytecode;
	bool is_likely; /* otherwise a recent search in vain is not repeated */
};

/* NULL where there is none. */
struct lb_v8_code *lb_v8_find_code(struct lb_vm *vm, uint64_t address,
				   const struct lb_v8_expectation *expected);
/* Bytecode does not point to its function. Without an `owner`, only what is remembered is found. */
struct lb_v8_code *lb_v8_find_bytecode(struct lb_vm *vm, uint64_t bytecode,
				       struct lb_v8_function_id owner);
struct lb_v8_position lb_v8_position_at(const struct lb_v8_code *code, uint32_t offset);
