/*
 * Hand-written code, which keeps to no convention and often has no table. What can be said of its
 * frames rests on less than a compiler's word, so the caller that it leads to is checked.
 */
#include "binary/binary.h"
#include "binary/unwind/walk.h"

#define STACK_ALIGNMENT 16
/* makecontext() puts a function's arguments past the sixth between the two. */
#define MAX_DISTANCE_TO_LINK 128

static bool is_function_start(const struct lb_walk *walk, uint64_t address)
{
	uint64_t offset = lb_region_offset(&walk->region, address);

	return lb_binary_function_start(walk->region.binary, offset + 1) == offset;
}

/* `walk` has just been stepped to it. */
static bool is_a_caller(struct lb_walk walk)
{
	const struct lb_piece *piece;

	walk.address = lb_walk_strip(&walk, walk.registers.pc) - 1;
	if (!walk.code->find(walk.code, walk.address, &walk.region) ||
	    !(piece = lb_walk_piece(&walk, LB_PIECE_RULE)))
		return false;
	/* Only the return address of a call has such a rule. */
	if (piece->rule.kind == LB_RULE_NONE)
		return (piece = lb_walk_piece(&walk, LB_PIECE_INFERRED_RULE)) &&
		       piece->rule.kind == LB_RULE_OFFSETS;
	return piece->rule.kind == LB_RULE_GO ||
	       (walk.floor % STACK_ALIGNMENT == 0 && !is_function_start(&walk, walk.address + 1));
}

/* Takes the step that `trial` has taken, if that has led to a caller. */
static enum lb_stack_end adopt(struct lb_walk *walk, const struct lb_walk *trial,
			       enum lb_stack_end end)
{
	walk->work = trial->work;
	if (end == LB_END_STACK_COPY)
		return end;
	if (end != LB_STEPPED || !is_a_caller(*trial))
		return LB_END_NO_UNWIND_INFO;
	*walk = *trial;
	return LB_STEPPED;
}

enum lb_stack_end lb_step_by_scratch_register(struct lb_walk *walk)
{
	struct lb_walk trial = *walk;
	struct lb_registers sampled;
	uint32_t scratch;

	lb_registers_load(&sampled, walk->state);
	scratch = sampled.known & ~walk->abi->callee_saved & ~walk->registers.known &
		  ~LB_REGISTER_BIT(walk->abi->return_address);
	if (walk->interrupted || walk->callee_address != sampled.pc || !scratch ||
	    !lb_register_known(&walk->registers, walk->abi->sp))
		return LB_END_NO_UNWIND_INFO;
	/* A step forgets that they are known, and leaves their values. */
	trial.registers.known |= scratch;
	return adopt(walk, &trial,
		     walk->rule.kind == LB_RULE_OFFSETS ? lb_step_by_offsets(&trial)
							: lb_step_by_row(&trial));
}

enum lb_stack_end lb_step_by_inference(struct lb_walk *walk)
{
	const struct lb_piece *piece = lb_walk_piece(walk, LB_PIECE_INFERRED_RULE);
	struct lb_walk trial = *walk;

	if (!piece || piece->rule.kind != LB_RULE_OFFSETS)
		return LB_END_NO_UNWIND_INFO;
	trial.rule = piece->rule;
	return adopt(walk, &trial, lb_step_by_offsets(&trial));
}

/*
 * No call has left this return address: it is a function's first instruction. Either that says it
 * has no caller, or it is glibc's for x86-64, which finds the next context through rbx.
 */
bool lb_walk_is_at_coroutine_start(struct lb_walk *walk)
{
	const struct lb_registers *registers = &walk->registers;
	const struct lb_piece *piece;

	if (walk->interrupted || !walk->region.binary || walk->rule.kind != LB_RULE_NONE)
		return false;

	struct lb_walk start = *walk;

	start.address++;
	start.interrupted = true;
	if (!(piece = lb_walk_piece(&start, LB_PIECE_RULE)) || piece->rule.kind == LB_RULE_NONE)
		return false;
	if (piece->rule.kind == LB_RULE_ROOT)
		return walk->abi->arch == LB_ARCH_ARM64;
	return walk->abi->arch == LB_ARCH_X86_64 && lb_register_known(registers, LB_X86_BX) &&
	       registers->values[LB_X86_BX] - walk->floor < MAX_DISTANCE_TO_LINK &&
	       is_function_start(walk, start.address);
}
