/*
 * One stack being unwound. Each lb_step_*() turns the registers of a frame into its caller's and
 * gives LB_STEPPED, or says why the stack ends there.
 */
#pragma once

#include "binary/tables.h"
#include "binary/unwind/code_finder.h"
#include "model/event.h"

#define LB_STEPPED LB_END_UNKNOWN

struct lb_stack_copy {
	uint64_t start; /* the address of its first byte */
	const char *bytes;
	size_t size;
};

struct lb_walk {
	const struct lb_user_state *state;
	const struct lb_abi *abi; /* NULL where there is only a chain, for an unknown processor */
	struct lb_code_finder *code;

	struct lb_stack_copy copy; /* of the stack that the current frame is on */
	/* Among the C frames of a callback into Go: the goroutine's stack, and where it goes on. */
	struct lb_stack_copy goroutine;
	uint64_t goroutine_sp;

	uint64_t sampled_fp; /* where the kernel began its chain */
	size_t work;	     /* steps spent on instructions and expressions from the binaries */
	bool left_copy;	     /* something was lost because it lay outside the copy */

	/* The current frame. */
	struct lb_registers registers;
	bool interrupted; /* by the sample or a signal, so that its pc is no return address */
	uint64_t floor;	  /* its stack pointer; a lower bound where that is unknown */
	/* Past the copy, the position in the kernel's chain that its frame pointer leads to. */
	size_t chain_position;

	/* Where its code is. */
	uint64_t address; /* inside the instruction that it is at */
	struct lb_code_region region;
	struct lb_rule rule;

	uint64_t callee_address; /* of the frame before it */
};

static inline bool lb_walk_peek(const struct lb_walk *walk, uint64_t address, uint64_t *value)
{
	uint64_t offset = address - walk->copy.start;
	size_t size = walk->copy.size;

	if (offset >= size || size - offset < sizeof(*value))
		return false;
	memcpy(value, walk->copy.bytes + offset, sizeof(*value));
	return true;
}

/* For a word that the walk needs. */
static inline bool lb_walk_read(struct lb_walk *walk, uint64_t address, uint64_t *value)
{
	if (lb_walk_peek(walk, address, value))
		return true;
	walk->left_copy = true;
	return false;
}

static inline uint64_t lb_walk_chain_entry(const struct lb_walk *walk, size_t position)
{
	uint64_t address;

	memcpy(&address, (const char *)walk->state->chain + position * sizeof(address),
	       sizeof(address));
	return address;
}

static inline uint64_t lb_region_offset(const struct lb_code_region *region, uint64_t address)
{
	return address - region->start + region->file_offset;
}

/* arm64 signs a return address in the bits that no user address has. */
static inline uint64_t lb_walk_strip(const struct lb_walk *walk, uint64_t address)
{
	return walk->state->arch == LB_ARCH_ARM64 ? address & (UINT64_MAX >> 16) : address;
}

/* Makes the caller the current frame, once its other registers are in place. */
static inline void lb_walk_return(struct lb_walk *walk, uint64_t return_address, uint64_t sp)
{
	walk->registers.pc = return_address;
	lb_register_set(&walk->registers, walk->abi->sp, sp);
	walk->floor = sp;
	walk->interrupted = false;
}

/* What the current frame's binary says of its address. NULL if that is for another processor. */
static inline const struct lb_piece *lb_walk_piece(struct lb_walk *walk, enum lb_piece_kind kind)
{
	struct lb_binary *binary = walk->region.binary;
	struct lb_piece_request request = {lb_region_offset(&walk->region, walk->address), kind,
					   !walk->interrupted};

	if (!binary || binary->summary.arch != walk->state->arch)
		return NULL;
	return lb_binary_piece(binary, request, &walk->work);
}

/* expression.c: `cfa` is NULL for the expression that defines it. */
bool lb_walk_evaluate(struct lb_walk *walk, const struct lb_place *place, const uint64_t *cfa,
		      uint64_t *result);

/* step.c */
enum lb_stack_end lb_step_by_offsets(struct lb_walk *walk);
enum lb_stack_end lb_step_by_row(struct lb_walk *walk);

/* assembly.c */
/* For a rule that needs a register which calls need not preserve, but which this one's does. */
enum lb_stack_end lb_step_by_scratch_register(struct lb_walk *walk);
/* These two are for a frame in a binary that has no rule for it. */
enum lb_stack_end lb_step_by_inference(struct lb_walk *walk);
bool lb_walk_is_at_coroutine_start(struct lb_walk *walk);

/* frame_pointer.c */
enum lb_stack_end lb_step_without_rule(struct lb_walk *walk);
/* For a frame that is known to have a record. */
enum lb_stack_end lb_step_by_record(struct lb_walk *walk, enum lb_stack_end if_broken);
/* True for an arm64 leaf: it has no record, so the next one holds its caller's return address. */
bool lb_walk_caller_is_in_link_register(struct lb_walk *walk, uint64_t next_return_address);
/* For a frame whose rule leads out of the copy. */
enum lb_stack_end lb_step_past_copy(struct lb_walk *walk);

/* language_frames.c */
enum lb_stack_end lb_step_in_go(struct lb_walk *walk);
/* False unless the frame is one of the trampolines that `python -X perf` makes. */
bool lb_step_out_of_python(struct lb_walk *walk);

/* kernel_frames.c: these two give false where the frame is not of their kind. */
bool lb_step_out_of_signal(struct lb_walk *walk);
bool lb_step_out_of_clone(struct lb_walk *walk, enum lb_stack_end *end);
