/* Languages whose frames have a known shape and no unwind table: Go's and CPython's. */
#include "base/text.h"
#include "binary/binary.h"
#include "binary/unwind/go_abi.h"
#include "binary/unwind/walk.h"

/* On x86-64, runtime.cgocallback has three words and a frame pointer on each of its stacks. */
#define GO_CALLBACK_FRAME 32

/* A frame has no record yet in its prologue, none in its epilogue, and a small leaf never has. */
static enum lb_stack_end step_in_x86_go(struct lb_walk *walk, uint64_t top)
{
	struct lb_registers *registers = &walk->registers;
	bool has_record =
		lb_register_known(registers, LB_X86_BP) && registers->values[LB_X86_BP] == top - 8;
	uint64_t return_address;

	if (top > walk->floor && !walk->interrupted && !lb_register_known(registers, LB_X86_BP))
		lb_register_set(registers, LB_X86_BP, top - 8);
	if (top > walk->floor && (has_record || !walk->interrupted))
		return lb_step_by_record(walk, LB_END_FRAME_POINTERS);
	if (!lb_walk_read(walk, top, &return_address))
		return LB_END_STACK_COPY;
	registers->known &= LB_REGISTER_BIT(LB_X86_BP);
	lb_walk_return(walk, return_address, top + 8);
	return LB_STEPPED;
}

/*
 * The return address is the frame's lowest word, with the caller's frame pointer just below it.
 * Sizes are safer than records here: Go 1.19 leaves those stale when it moves a stack.
 */
static enum lb_stack_end step_in_arm64_go(struct lb_walk *walk, uint64_t top)
{
	struct lb_registers *registers = &walk->registers;
	uint64_t return_address;

	if (top == walk->floor) {
		if (!lb_register_known(registers, LB_ARM_LR))
			return lb_step_by_record(walk, LB_END_FRAME_POINTERS);
		return_address = registers->values[LB_ARM_LR];
		registers->known &= LB_REGISTER_BIT(LB_ARM_FP);
	} else if (lb_walk_read(walk, walk->floor, &return_address)) {
		uint64_t fp;

		registers->known = 0;
		if (!walk->interrupted && lb_walk_peek(walk, walk->floor - 8, &fp))
			lb_register_set(registers, LB_ARM_FP, fp);
	} else {
		return LB_END_STACK_COPY;
	}
	lb_walk_return(walk, return_address, top);
	return LB_STEPPED;
}

/* runtime.cgocallback's record is on the stack that it has left. */
static void enter_system_stack(struct lb_walk *walk)
{
	const struct lb_user_state *state = walk->state;
	uint64_t record = walk->registers.values[LB_X86_BP];
	struct lb_go_system_stack header;

	if (state->language_size <= sizeof(header) || walk->goroutine_sp ||
	    !lb_register_known(&walk->registers, LB_X86_BP))
		return;
	memcpy(&header, state->language, sizeof(header));

	struct lb_stack_copy copy = {header.start, (const char *)state->language + sizeof(header),
				     state->language_size - sizeof(header)};

	if (header.tag != LB_GO_SYSTEM_STACK_TAG || record - copy.start >= copy.size)
		return;
	walk->goroutine = walk->copy;
	walk->goroutine_sp = walk->floor + GO_CALLBACK_FRAME + 8;
	walk->copy = copy;
	walk->floor = record;
}

/*
 * runtime.asmcgocall's own frame lies just above the callback's. Since Go 1.21 it starts with a
 * frame pointer, which is no address of code.
 */
static enum lb_stack_end return_to_goroutine(struct lb_walk *walk)
{
	uint64_t sp = walk->goroutine_sp, word;
	struct lb_code_region region;

	walk->copy = walk->goroutine;
	walk->goroutine_sp = 0;
	for (uint64_t slot = sp; slot <= sp + 8; slot += 8) {
		if (!lb_walk_read(walk, slot, &word))
			return LB_END_STACK_COPY;
		if (walk->code->find(walk->code, word, &region) &&
		    region.binary == walk->region.binary) {
			walk->registers.known = 0;
			lb_walk_return(walk, word, slot + 8);
			return LB_STEPPED;
		}
	}
	return LB_END_BAD_FRAME;
}

static enum lb_stack_end switch_go_stacks(struct lb_walk *walk)
{
	if (walk->rule.cfa_offset == LB_GO_CALLS_C && walk->goroutine_sp)
		return return_to_goroutine(walk);
	if (walk->rule.cfa_offset == LB_GO_IS_CALLED_BY_C && !walk->interrupted &&
	    walk->abi->arch == LB_ARCH_X86_64 && lb_register_known(&walk->registers, LB_X86_SP))
		enter_system_stack(walk);
	return lb_step_by_record(walk, LB_END_FRAME_POINTERS);
}

/* Go links its records across its stacks, which no frame size could do. */
enum lb_stack_end lb_step_in_go(struct lb_walk *walk)
{
	uint64_t top = walk->floor + walk->rule.cfa_offset;

	if (walk->rule.cfa_offset < 0)
		return switch_go_stacks(walk);
	if (!lb_register_known(&walk->registers, walk->abi->sp))
		return lb_step_by_record(walk, LB_END_FRAME_POINTERS);
	return walk->abi->arch == LB_ARCH_X86_64 ? step_in_x86_go(walk, top)
						 : step_in_arm64_go(walk, top);
}

/* The name is the test. The comparison before it spares other JITs the cost of a lookup. */
static bool lies_between_interpreter_frames(struct lb_walk *walk, uint64_t return_address)
{
	struct lb_code_region callee;
	const char *name;

	if (!walk->code->find(walk->code, walk->callee_address, &callee) || !callee.binary ||
	    lb_walk_strip(walk, return_address) - callee.start >= callee.end - callee.start)
		return false;
	name = lb_binary_name(callee.binary, lb_region_offset(&callee, walk->callee_address));
	return name && lb_starts_with(name, "_PyEval_EvalFrameDefault");
}

/* It has two words: the frame pointer in some builds and padding in others, then its caller. */
bool lb_step_out_of_python(struct lb_walk *walk)
{
	struct lb_registers *registers = &walk->registers;
	uint64_t sp = walk->floor, return_address;
	unsigned fp = walk->abi->fp;

	if (walk->interrupted || !lb_register_known(registers, walk->abi->sp) ||
	    !lb_walk_peek(walk, sp + 8, &return_address) ||
	    !lies_between_interpreter_frames(walk, return_address))
		return false;
	if (lb_register_known(registers, fp) && registers->values[fp] == sp)
		lb_walk_peek(walk, sp, &registers->values[fp]);
	lb_walk_return(walk, return_address, sp + 16);
	return true;
}
