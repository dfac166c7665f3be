/*
 * What compiled code does from some address on.
 *
 * A method's frame has its stated size only at calls and polls. A sample can also find it half
 * built, half gone, or under a few saved registers, in shapes that differ with each release,
 * compiler and collector. So no shapes are listed: the code is followed to the next call, poll or
 * return, and what it does to the stack on the way is added up.
 */
#pragma once

#include "languages/hotspot/scopes.h"

struct lb_jvm_frame_shape {
	uint32_t return_address; /* its distance from the stack pointer */
	bool has_saved_fp;	 /* below that; else the register still, or again, has it */
};

static inline struct lb_jvm_frame_shape lb_jvm_whole_frame(const struct lb_jvm_blob *blob)
{
	return (struct lb_jvm_frame_shape){blob->frame_size - 8, true};
}

struct lb_jvm_frame_shape lb_jvm_frame_shape(struct lb_vm *vm, const struct lb_jvm_blob *blob,
					     const struct lb_jvm_scopes *scopes, uint64_t pc);
/*
 * A loop polls for safepoints where it jumps back, and all of it is part of that poll's method.
 * Gives the scope of the poll of the loop that holds `pc`, or 0.
 */
uint32_t lb_jvm_scope_of_loop(struct lb_vm *vm, const struct lb_jvm_blob *blob,
			      const struct lb_jvm_scopes *scopes, uint64_t pc);
/* False unless a call ends at `pc`. Sets *target to 0 where that is not written in the code. */
bool lb_jvm_call_before(struct lb_vm *vm, uint64_t pc, uint64_t *target);
