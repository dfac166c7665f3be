/* Leaving a frame as its unwind table says. */
#include "binary/unwind/walk.h"

static enum lb_stack_end missing_value(struct lb_walk *walk)
{
	return walk->left_copy ? LB_END_STACK_COPY : lb_step_by_scratch_register(walk);
}

/*
 * After an epilogue has popped a register, compilers go on saying that it is on the stack, now
 * below the stack pointer and so outside the copy. It is back in the register.
 */
static bool was_popped(const struct lb_walk *walk, uint64_t slot)
{
	return walk->interrupted && slot < walk->floor && walk->floor - slot <= 128;
}

/* Stacks grow down. Only a frame that has called nothing can be empty. */
static bool is_above(const struct lb_walk *walk, uint64_t caller_sp)
{
	return caller_sp > walk->floor || (walk->interrupted && caller_sp == walk->floor);
}

static bool find_cfa(const struct lb_walk *walk, uint64_t *cfa)
{
	const struct lb_registers *registers = &walk->registers;
	const struct lb_rule *rule = &walk->rule;
	unsigned fp = walk->abi->fp;

	if (lb_register_known(registers, rule->cfa_register)) {
		*cfa = registers->values[rule->cfa_register] + (uint64_t)rule->cfa_offset;
		return true;
	}
	/* On arm64 a step by frame pointer loses the stack pointer, until the next record. */
	if (rule->cfa_register != LB_ARM_SP || !lb_register_known(registers, fp) ||
	    !(rule->saved & LB_REGISTER_BIT(fp)))
		return false;
	*cfa = registers->values[fp] - (uint64_t)lb_rule_slot(rule, fp);
	return true;
}

static bool find_return_address(struct lb_walk *walk, uint64_t cfa, uint64_t *address)
{
	const struct lb_rule *rule = &walk->rule;
	unsigned column = walk->abi->return_address;

	if (rule->saved & LB_REGISTER_BIT(column))
		return lb_walk_read(walk, cfa + (uint64_t)lb_rule_slot(rule, column), address);
	if (column != LB_ARM_LR || !lb_register_known(&walk->registers, LB_ARM_LR))
		return false;
	*address = walk->registers.values[LB_ARM_LR];
	return true;
}

static void restore_saved(struct lb_walk *walk, uint64_t cfa)
{
	struct lb_registers *registers = &walk->registers;
	const struct lb_rule *rule = &walk->rule;
	uint64_t lowest = cfa - rule->depth * sizeof(uint64_t);
	uint32_t known = registers->known;
	const uint8_t *slot = rule->slots;

	for (uint32_t left = rule->saved; left; left &= left - 1) {
		uint64_t address = lowest + *slot++ * sizeof(uint64_t);
		unsigned number = __builtin_ctz(left);

		if (lb_walk_peek(walk, address, &registers->values[number])) {
			known |= LB_REGISTER_BIT(number);
		} else if (!was_popped(walk, address)) {
			known &= ~LB_REGISTER_BIT(number);
			walk->left_copy = true;
		}
	}
	registers->known = known & walk->abi->callee_saved;
}

/* Nearly every step: the frame holds its return address, and all of it is in the copy. */
static bool step_within_copy(struct lb_walk *walk, uint64_t cfa)
{
	const struct lb_rule *rule = &walk->rule;
	const struct lb_abi *abi = walk->abi;
	struct lb_registers *registers = &walk->registers;
	uint64_t below = rule->depth * sizeof(uint64_t), top = cfa - walk->copy.start;
	const uint8_t *slot = rule->slots;

	if (!(rule->saved & LB_REGISTER_BIT(abi->return_address)) || top < below ||
	    top >= lb_sub_or_zero(walk->copy.size, sizeof(uint64_t)) || !is_above(walk, cfa))
		return false;

	const char *lowest = walk->copy.bytes + (top - below);

	for (uint32_t left = rule->saved; left; left &= left - 1)
		memcpy(&registers->values[__builtin_ctz(left)], lowest + *slot++ * sizeof(uint64_t),
		       sizeof(uint64_t));
	registers->known = (registers->known | rule->saved) & abi->callee_saved;
	lb_walk_return(walk, registers->values[abi->return_address], cfa);
	return true;
}

enum lb_stack_end lb_step_by_offsets(struct lb_walk *walk)
{
	uint64_t cfa, return_address;
	bool has_cfa = find_cfa(walk, &cfa);

	if (has_cfa && step_within_copy(walk, cfa))
		return LB_STEPPED;
	if (!has_cfa || !find_return_address(walk, cfa, &return_address))
		return walk->left_copy ? lb_step_past_copy(walk)
				       : lb_step_by_scratch_register(walk);
	if (!is_above(walk, cfa))
		return LB_END_BAD_FRAME;
	restore_saved(walk, cfa);
	lb_walk_return(walk, return_address, cfa);
	return LB_STEPPED;
}

static bool read_register(const struct lb_walk *walk, unsigned number, uint64_t *value)
{
	if (!lb_register_known(&walk->registers, number))
		return false;
	*value = walk->registers.values[number];
	return true;
}

/* `cfa` is NULL for the place that defines it. */
static bool compute(struct lb_walk *walk, const struct lb_place *place, const uint64_t *cfa,
		    uint64_t *result)
{
	switch (place->kind) {
	case LB_PLACE_AT_OFFSET:
	case LB_PLACE_IS_OFFSET:
		*result = (cfa ? *cfa : 0) + (uint64_t)place->offset;
		return cfa;
	case LB_PLACE_REGISTER:
		if (!read_register(walk, place->number, result))
			return false;
		*result += (uint64_t)place->offset;
		return true;
	case LB_PLACE_AT_EXPRESSION:
	case LB_PLACE_IS_EXPRESSION:
		return lb_walk_evaluate(walk, place, cfa, result);
	default:
		return false;
	}
}

static bool recover(struct lb_walk *walk, const struct lb_row *row, unsigned number, uint64_t cfa,
		    uint64_t *value)
{
	const struct lb_place *place = &row->places[number];

	if (!compute(walk, place, &cfa, value))
		return false;
	if (place->kind != LB_PLACE_AT_OFFSET && place->kind != LB_PLACE_AT_EXPRESSION)
		return true;
	if (lb_walk_peek(walk, *value, value))
		return true;
	if (was_popped(walk, *value) && walk->abi->callee_saved & LB_REGISTER_BIT(number))
		return read_register(walk, number, value);
	walk->left_copy = true;
	return false;
}

/*
 * A frame holds its own return address. glibc 2.36's lazy binder on arm64 puts that above the CFA,
 * having left out what the PLT pushed.
 */
static uint64_t caller_stack_pointer(const struct lb_walk *walk, const struct lb_row *row,
				     uint64_t cfa)
{
	unsigned column = walk->abi->return_address;

	if (lb_row_kind(row, column) == LB_PLACE_AT_OFFSET && row->places[column].offset > 0)
		return cfa + (uint64_t)row->places[column].offset + 8;
	return cfa;
}

static void recover_all(struct lb_walk *walk, const struct lb_row *row, uint64_t cfa,
			struct lb_registers *caller)
{
	*caller = walk->registers;
	caller->known &= ~row->changed & ~LB_REGISTER_BIT(LB_X86_IP);
	lb_register_set(caller, walk->abi->sp, caller_stack_pointer(walk, row, cfa));
	for (uint32_t left = row->changed; left; left &= left - 1) {
		unsigned number = __builtin_ctz(left);
		uint64_t value;

		if (recover(walk, row, number, cfa, &value))
			lb_register_set(caller, number, value);
	}
}

enum lb_stack_end lb_step_by_row(struct lb_walk *walk)
{
	const struct lb_piece *piece = lb_walk_piece(walk, LB_PIECE_RULE);
	struct lb_registers caller;
	struct lb_row row;
	uint64_t cfa, sp;

	if (!piece || !lb_piece_row(piece, &row))
		return LB_END_NO_UNWIND_INFO;
	if (!compute(walk, &row.cfa, NULL, &cfa))
		return missing_value(walk);
	recover_all(walk, &row, cfa, &caller);
	if (!lb_register_known(&caller, row.return_column))
		return missing_value(walk);

	/* A signal handler may have a stack of its own, and longjmp names the one it goes to. */
	sp = caller.values[walk->abi->sp];
	if (!row.signal_frame && !lb_row_kind(&row, walk->abi->sp) && !is_above(walk, sp))
		return LB_END_BAD_FRAME;
	if (!row.signal_frame)
		caller.known &= walk->abi->callee_saved;
	walk->registers = caller;
	lb_walk_return(walk, caller.values[row.return_column], sp);
	walk->interrupted = row.signal_frame;
	walk->chain_position = 0;
	return LB_STEPPED;
}
