/*
 * Leaving a frame by its record: the saved frame pointer, and above it the return address.
 *
 * The register may just as well hold some caller's record, or a number. Following it then would
 * skip frames or invent them, so each use below first says why the record is this frame's own.
 */
#include "binary/binary.h"
#include "binary/unwind/walk.h"

#define RECORD_SIZE 16
#define MAX_SEARCHED_FRAME (16 * LB_KIB)

static bool is_code(struct lb_walk *walk, uint64_t return_address, struct lb_code_region *region)
{
	return_address = lb_walk_strip(walk, return_address);
	return return_address > 4 * LB_KIB &&
	       walk->code->find(walk->code, return_address - 1, region);
}

/*
 * Replays the kernel's walk inside the copy. If it comes to the record at `fp`, then the kernel's
 * chain goes on from there with the very words that we can no longer read. 0 if it does not.
 */
static size_t find_in_chain(const struct lb_walk *walk, uint64_t fp)
{
	uint64_t record = walk->sampled_fp, return_address;

	for (size_t position = 1; position < walk->state->chain_length; position++) {
		if (record == fp)
			return position;
		if (lb_walk_peek(walk, record + 8, &return_address) &&
		    lb_walk_strip(walk, return_address) !=
			    lb_walk_strip(walk, lb_walk_chain_entry(walk, position)))
			return 0;
		if (!lb_walk_peek(walk, record, &record))
			return 0;
	}
	return 0;
}

static enum lb_stack_end follow_chain(struct lb_walk *walk)
{
	struct lb_registers *registers = &walk->registers;
	size_t position = walk->chain_position;
	struct lb_code_region region;

	if (lb_register_known(registers, walk->abi->fp))
		position = find_in_chain(walk, registers->values[walk->abi->fp]);
	if (!position || position >= walk->state->chain_length ||
	    !is_code(walk, lb_walk_chain_entry(walk, position), &region))
		return LB_END_STACK_COPY;
	registers->pc = lb_walk_chain_entry(walk, position);
	registers->known = 0;
	walk->chain_position = position + 1;
	walk->interrupted = false;
	walk->left_copy = true;
	return LB_STEPPED;
}

enum lb_stack_end lb_step_by_record(struct lb_walk *walk, enum lb_stack_end if_broken)
{
	struct lb_registers *registers = &walk->registers;
	uint64_t fp, caller_fp, return_address;
	struct lb_code_region region;

	if (!lb_register_known(registers, walk->abi->fp))
		return walk->left_copy ? follow_chain(walk) : if_broken;
	fp = registers->values[walk->abi->fp];
	if (!fp || fp % 8)
		return if_broken;
	if (!lb_walk_peek(walk, fp, &caller_fp) || !lb_walk_peek(walk, fp + 8, &return_address))
		return follow_chain(walk);
	if (fp < walk->floor || !is_code(walk, return_address, &region))
		return if_broken;

	registers->known = 0;
	lb_register_set(registers, walk->abi->fp, caller_fp);
	lb_walk_return(walk, return_address, fp + RECORD_SIZE);
	if (walk->abi->arch == LB_ARCH_ARM64) /* where the record can be anywhere in its frame */
		registers->known &= ~LB_REGISTER_BIT(LB_ARM_SP);
	return LB_STEPPED;
}

static bool rule_has_record(const struct lb_abi *abi, const struct lb_rule *rule)
{
	uint32_t both = LB_REGISTER_BIT(abi->fp) | LB_REGISTER_BIT(abi->return_address);

	if ((rule->saved & both) != both ||
	    lb_rule_slot(rule, abi->return_address) != lb_rule_slot(rule, abi->fp) + 8)
		return false;
	if (rule->cfa_register == abi->fp)
		return rule->cfa_offset + lb_rule_slot(rule, abi->fp) == 0;
	/* GCC's arm64 rules count from the stack pointer even where there is a record. */
	return abi->arch == LB_ARCH_ARM64;
}

enum lb_stack_end lb_step_past_copy(struct lb_walk *walk)
{
	/* Such an arm64 rule also holds in a prologue, before x29 points to the record. */
	bool may_be_unlinked = walk->interrupted && walk->rule.cfa_register != walk->abi->fp;

	if (may_be_unlinked || !rule_has_record(walk->abi, &walk->rule))
		return LB_END_STACK_COPY;
	return follow_chain(walk);
}

/* Compiled callers have rules. A pointer to a function's first byte is no return address. */
static bool may_return_to_compiled_code(struct lb_walk *walk, uint64_t word)
{
	uint64_t address = lb_walk_strip(walk, word), offset;
	struct lb_code_region region;

	if (!is_code(walk, address, &region) || region.anonymous)
		return false;
	if (!region.binary)
		return true;
	offset = lb_region_offset(&region, address);
	return lb_binary_function_start(region.binary, offset) != offset;
}

/* If the record were a caller's, this frame's return address would lie below it. */
static bool may_skip_a_caller(struct lb_walk *walk, uint64_t fp)
{
	const struct lb_registers *registers = &walk->registers;
	struct lb_code_region region;
	uint64_t word;

	if (fp - walk->floor > MAX_SEARCHED_FRAME)
		return true;
	if (walk->interrupted && walk->abi->arch == LB_ARCH_X86_64 && fp != walk->floor &&
	    lb_walk_peek(walk, walk->floor, &word) && is_code(walk, word, &region))
		return true;
	if (walk->abi->arch == LB_ARCH_ARM64 && lb_register_known(registers, LB_ARM_LR) &&
	    may_return_to_compiled_code(walk, registers->values[LB_ARM_LR]) &&
	    (!lb_walk_peek(walk, fp + 8, &word) || word != registers->values[LB_ARM_LR]))
		return true;
	for (uint64_t slot = walk->floor; slot < fp; slot += 8, walk->work += 8)
		if (!lb_walk_peek(walk, slot, &word) || may_return_to_compiled_code(walk, word))
			return true;
	return false;
}

bool lb_walk_caller_is_in_link_register(struct lb_walk *walk, uint64_t next_return_address)
{
	struct lb_code_region region;
	uint64_t link;

	if (!walk->interrupted || walk->state->arch != LB_ARCH_ARM64 ||
	    !lb_register_known(&walk->registers, LB_ARM_LR))
		return false;
	if (walk->rule.kind == LB_RULE_OFFSETS)
		return !(walk->rule.saved & LB_REGISTER_BIT(LB_ARM_LR));
	if (walk->rule.kind == LB_RULE_GO)
		return walk->rule.cfa_offset == 0;
	/* As in the vdso, which has no rules: any call of its own would have left a nearby address.
	 */
	link = lb_walk_strip(walk, walk->registers.values[LB_ARM_LR]);
	return walk->rule.kind == LB_RULE_NONE && !walk->region.anonymous &&
	       link != lb_walk_strip(walk, next_return_address) && is_code(walk, link, &region) &&
	       region.start != walk->region.start;
}

static bool step_by_link_register(struct lb_walk *walk)
{
	struct lb_registers *registers = &walk->registers;
	uint64_t recorded;

	if (walk->abi->arch != LB_ARCH_ARM64)
		return false;
	if (!lb_walk_peek(walk, registers->values[LB_ARM_FP] + 8, &recorded))
		recorded = 0;
	if (!lb_walk_caller_is_in_link_register(walk, recorded))
		return false;
	registers->pc = registers->values[LB_ARM_LR];
	registers->known = LB_REGISTER_BIT(LB_ARM_FP); /* it may have moved the stack pointer */
	walk->interrupted = false;
	return true;
}

static enum lb_stack_end step_by_own_record(struct lb_walk *walk, enum lb_stack_end end)
{
	unsigned fp = walk->abi->fp;

	if (!lb_register_known(&walk->registers, fp))
		return walk->left_copy ? LB_END_STACK_COPY : end;
	if (step_by_link_register(walk))
		return LB_STEPPED;
	if (may_skip_a_caller(walk, walk->registers.values[fp]))
		return end;
	return lb_step_by_record(walk, end);
}

enum lb_stack_end lb_step_without_rule(struct lb_walk *walk)
{
	enum lb_stack_end end = walk->region.binary ? LB_END_NO_UNWIND_INFO : LB_END_NO_BINARY;

	/* JIT compilers keep frame pointers for the sake of profilers, or have a flag for it. */
	if (walk->region.anonymous)
		return lb_step_out_of_python(walk) ? LB_STEPPED
						   : lb_step_by_record(walk, LB_END_FRAME_POINTERS);
	if (walk->rule.kind == LB_RULE_NO_RECORD)
		return end;
	end = step_by_own_record(walk, end);
	return end == LB_END_NO_UNWIND_INFO ? lb_step_by_inference(walk) : end;
}
