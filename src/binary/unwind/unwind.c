#include "binary/unwind/unwind.h"

#include "binary/unwind/walk.h"

/* Real stacks take a few thousand steps when nothing is cached. This many take a millisecond. */
#define MAX_WORK 300000

static inline bool find_region(struct lb_walk *walk)
{
	struct lb_code_region *region = &walk->region;

	if (walk->address - region->start < region->end - region->start ||
	    walk->code->find(walk->code, walk->address, region))
		return true;
	*region = (struct lb_code_region){0};
	return false;
}

/* Kernels with a smaller address space than 48 bits leave a signature more room. */
static bool find_region_in_fewer_bits(struct lb_walk *walk)
{
	static const unsigned widths[] = {47, 42, 39};

	for (size_t i = 0; i < LB_COUNT(widths); i++) {
		walk->address &= ((uint64_t)1 << widths[i]) - 1;
		if (find_region(walk))
			return true;
	}
	return false;
}

/* Finds the code and the rule of the current frame. False outside every executable mapping. */
static bool locate(struct lb_walk *walk)
{
	uint64_t pc = walk->registers.pc;
	bool is_signed = lb_walk_strip(walk, pc) != pc;

	walk->callee_address = walk->address;
	/* A call that never returns can be the last instruction of its function. */
	walk->address = walk->interrupted ? pc : lb_walk_strip(walk, pc) - 1;
	if (!find_region(walk) && !(is_signed && find_region_in_fewer_bits(walk)))
		return false;

	const struct lb_piece *piece = lb_walk_piece(walk, LB_PIECE_RULE);

	walk->rule = piece ? piece->rule : (struct lb_rule){.kind = LB_RULE_NONE};
	return true;
}

static bool add_frame(struct lb_user_frames *frames, uint64_t address)
{
	if (frames->count == frames->capacity)
		return false;
	frames->addresses[frames->count++] = address;
	return true;
}

/* A signal handler returns to the first instruction of a function that has called nothing. */
static bool add_located_frame(const struct lb_walk *walk, struct lb_user_frames *frames)
{
	bool in_trampoline = walk->rule.kind == LB_RULE_SIGNAL && !walk->interrupted;

	return add_frame(frames, walk->address + in_trampoline);
}

static bool leave_unmarked_trampoline(struct lb_walk *walk, uint64_t *frame)
{
	uint64_t pc = lb_walk_strip(walk, walk->registers.pc);

	if (!lb_step_out_of_signal(walk))
		return false;
	*frame = pc;
	return true;
}

static enum lb_stack_end step(struct lb_walk *walk, uint64_t *frame)
{
	enum lb_stack_end end;

	if (walk->interrupted && lb_step_out_of_clone(walk, &end))
		return end;
	switch (walk->rule.kind) {
	case LB_RULE_OFFSETS:
		return lb_step_by_offsets(walk);
	case LB_RULE_GENERAL:
		return lb_step_by_row(walk);
	case LB_RULE_SIGNAL:
		return lb_step_out_of_signal(walk) ? LB_STEPPED : lb_step_by_row(walk);
	case LB_RULE_ROOT:
		return LB_END_ROOT;
	case LB_RULE_GO:
		return leave_unmarked_trampoline(walk, frame) ? LB_STEPPED : lb_step_in_go(walk);
	default:
		if (lb_walk_is_at_coroutine_start(walk)) {
			++*frame; /* it has called nothing */
			return LB_END_ROOT;
		}
		return leave_unmarked_trampoline(walk, frame) ? LB_STEPPED
							      : lb_step_without_rule(walk);
	}
}

/* An interrupted pc is a fact even outside the known mappings. A return address there is not. */
static enum lb_stack_end leave_unmapped(struct lb_walk *walk, struct lb_user_frames *frames)
{
	uint64_t pc = walk->registers.pc;

	if (walk->interrupted) {
		add_frame(frames, pc);
		return LB_END_UNMAPPED;
	}
	if (leave_unmarked_trampoline(walk, &pc)) /* at the very start of its mapping */
		return add_frame(frames, pc) ? LB_STEPPED : LB_END_TOO_DEEP;
	return pc < 4 * LB_KIB ? LB_END_BAD_FRAME : LB_END_UNMAPPED;
}

/*
 * In a file's code that has no rules, the frame pointer could point at a local variable that holds
 * an old return address. That shows only later, when the frames that follow from it lead nowhere.
 */
struct guess {
	size_t sure_frames; /* 0 while all are */
	enum lb_stack_end end;
};

static void note_guess(struct guess *guess, const struct lb_walk *walk, size_t count)
{
	if (walk->region.anonymous)
		guess->sure_frames = 0;
	else if (walk->rule.kind == LB_RULE_NONE && !guess->sure_frames)
		*guess = (struct guess){count, walk->region.binary ? LB_END_NO_UNWIND_INFO
								   : LB_END_NO_BINARY};
}

static enum lb_stack_end drop_wrong_guess(const struct guess *guess, enum lb_stack_end end,
					  struct lb_user_frames *frames)
{
	if (!guess->sure_frames ||
	    (end != LB_END_BAD_FRAME && end != LB_END_UNMAPPED && end != LB_END_NO_UNWIND_INFO))
		return end;
	frames->count = guess->sure_frames;
	return guess->end;
}

static bool step_by_guide(struct lb_walk *walk, const struct lb_user_frames *frames,
			  enum lb_stack_end *end)
{
	struct lb_registers *registers = &walk->registers;
	struct lb_offered_frame frame = {
		frames->count - 1, frames->addresses[frames->count - 1], walk->interrupted,
		walk->rule.kind != LB_RULE_NONE && walk->rule.kind != LB_RULE_NO_RECORD};

	if (!frames->guide->offer(frames->guide, &frame, registers, end))
		return false;
	if (*end == LB_STEPPED) {
		lb_walk_return(walk, registers->pc, registers->values[walk->abi->sp]);
		walk->chain_position = 0;
	}
	return true;
}

static enum lb_stack_end walk_stack(struct lb_walk *walk, struct lb_user_frames *frames)
{
	const struct lb_registers *registers = &walk->registers;
	enum lb_stack_end end = LB_STEPPED;
	struct guess guess = {0};

	walk->floor = registers->values[walk->abi->sp];
	walk->copy =
		(struct lb_stack_copy){walk->floor, walk->state->stack, walk->state->stack_size};
	if (lb_register_known(registers, walk->abi->fp))
		walk->sampled_fp = registers->values[walk->abi->fp];
	while (end == LB_STEPPED) {
		if (!locate(walk)) {
			end = leave_unmapped(walk, frames);
		} else if (!add_located_frame(walk, frames) || walk->work > MAX_WORK) {
			end = LB_END_TOO_DEEP;
		} else if (frames->guide && step_by_guide(walk, frames, &end)) {
			guess.sure_frames = 0;
		} else {
			note_guess(&guess, walk, frames->count);
			end = step(walk, &frames->addresses[frames->count - 1]);
			/* A signal frame proves the way to it. */
			if (walk->interrupted && end == LB_STEPPED)
				guess.sure_frames = 0;
		}
	}
	return drop_wrong_guess(&guess, end, frames);
}

/*
 * Innermost addresses seldom repeat, so their rules would be most of those parsed. A chain needs
 * that one only where the caller may be in a link register.
 */
static bool locate_start_of_chain(struct lb_walk *walk)
{
	if (walk->state->arch == LB_ARCH_ARM64 || !walk->state->in_a_hurry)
		return locate(walk);
	walk->address = walk->registers.pc;
	return find_region(walk);
}

/* The kernel follows whatever the register holds. From the first address that is no code on, the
 * chain is garbage. */
static enum lb_stack_end walk_chain(struct lb_walk *walk, struct lb_user_frames *frames)
{
	size_t position = 0;

	walk->registers.pc = lb_walk_chain_entry(walk, position++);
	if (!locate_start_of_chain(walk)) {
		add_frame(frames, walk->registers.pc);
		return LB_END_UNMAPPED;
	}
	do {
		bool has_next = position < walk->state->chain_length;

		if (!add_located_frame(walk, frames) || walk->work > MAX_WORK)
			return LB_END_TOO_DEEP;
		if (walk->rule.kind == LB_RULE_ROOT)
			return LB_END_ROOT;
		if (lb_walk_caller_is_in_link_register(
			    walk, has_next ? lb_walk_chain_entry(walk, position) : 0))
			walk->registers.pc = walk->registers.values[LB_ARM_LR];
		else if (has_next)
			walk->registers.pc = lb_walk_chain_entry(walk, position++);
		else
			break;
		walk->interrupted = false;
	} while (locate(walk));
	return LB_END_FRAME_POINTERS;
}

enum lb_stack_end lb_unwind(const struct lb_user_state *state, struct lb_code_finder *code,
			    struct lb_user_frames *frames)
{
	struct lb_walk walk = {
		.state = state,
		.abi = lb_abi_of(state->arch),
		.code = code,
		.interrupted = true,
	};
	enum lb_stack_end end = LB_END_NO_USER_STACK;
	bool has_registers;

	frames->count = 0;
	lb_registers_load(&walk.registers, state);
	has_registers =
		walk.abi && walk.registers.pc && lb_register_known(&walk.registers, walk.abi->sp);
	if (has_registers && (state->stack || !state->chain_length))
		return walk_stack(&walk, frames);
	if (state->chain_length)
		end = walk_chain(&walk, frames);
	return !walk.abi && state->stack_size ? LB_END_UNSUPPORTED : end;
}
