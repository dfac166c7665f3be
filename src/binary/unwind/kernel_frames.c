/* Two frames that the kernel makes, and that tables often leave out: a signal's, a new thread's. */
#include "binary/unwind/walk.h"

/* Offsets into the kernel's struct rt_sigframe, from the stack pointer after the handler. */
struct signal_layout {
	size_t registers; /* followed by the pc */
	const uint8_t *numbers;
	size_t count;
	size_t signature_offset;
	uint64_t signature;
};

static const uint8_t x86_order[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7};

static const struct signal_layout x86_signal = {
	.registers = 40,
	.numbers = x86_order,
	.count = LB_COUNT(x86_order),
	.signature_offset = 184,
	.signature = 0x002b000000000033, /* the user's ss, fs, gs and cs */
};

static const struct signal_layout arm64_signal = {
	.registers = 312,
	.count = 32, /* x0 to x30 and sp, in DWARF's order */
	.signature_offset = 592,
	.signature = 0x0000021046508001, /* the size and FPSIMD_MAGIC of the first extension */
};

bool lb_step_out_of_signal(struct lb_walk *walk)
{
	const struct signal_layout *layout =
		walk->abi->arch == LB_ARCH_X86_64 ? &x86_signal : &arm64_signal;
	struct lb_registers *registers = &walk->registers;
	uint64_t slot = walk->floor + layout->registers, value;

	if (!lb_register_known(registers, walk->abi->sp) ||
	    !lb_walk_peek(walk, walk->floor + layout->signature_offset, &value) ||
	    value != layout->signature || !lb_walk_peek(walk, slot, &value))
		return false;
	for (size_t i = 0; i < layout->count; i++, slot += 8) {
		lb_walk_peek(walk, slot, &value);
		lb_register_set(registers, layout->numbers ? layout->numbers[i] : i, value);
	}
	lb_walk_peek(walk, slot, &registers->pc);
	walk->floor = registers->values[walk->abi->sp];
	walk->interrupted = true;
	return true;
}

#define ARM64_CLONE 220
#define ARM64_CLONE3 435

static bool holds(const struct lb_registers *registers, unsigned number, uint64_t value)
{
	return lb_register_known(registers, number) && registers->values[number] == value;
}

static bool just_made_system_call(const struct lb_walk *walk)
{
	const struct lb_registers *registers = &walk->registers;

	if (walk->abi->arch == LB_ARCH_ARM64)
		return holds(registers, LB_ARM_X8, ARM64_CLONE) ||
		       holds(registers, LB_ARM_X8, ARM64_CLONE3);
	/* The instruction leaves its return address in rcx. */
	return lb_register_known(registers, LB_X86_CX) &&
	       registers->pc + 2 - registers->values[LB_X86_CX] <= LB_MAX_CLONE_TAIL;
}

static bool precedes_thread_start(struct lb_walk *walk)
{
	const struct lb_piece *piece = lb_walk_piece(walk, LB_PIECE_CLONE_TAIL);

	return piece && piece->is_clone_tail;
}

/*
 * Parent and child both come back from clone to the same few instructions, on different
 * stacks. No rule can be right for both: glibc on x86-64 has none there, and elsewhere we have the
 * parent's.
 */
bool lb_step_out_of_clone(struct lb_walk *walk, enum lb_stack_end *end)
{
	bool is_child = holds(&walk->registers,
			      walk->abi->arch == LB_ARCH_ARM64 ? LB_ARM_X0 : LB_X86_AX, 0);
	uint64_t return_address;

	if ((!is_child && walk->rule.kind != LB_RULE_NONE) || !just_made_system_call(walk) ||
	    !precedes_thread_start(walk))
		return false;
	if (is_child) {
		*end = LB_END_ROOT;
		return true;
	}
	*end = LB_END_STACK_COPY;
	if (lb_walk_read(walk, walk->floor, &return_address)) {
		walk->registers.known &= walk->abi->callee_saved;
		lb_walk_return(walk, return_address, walk->floor + 8);
		*end = LB_STEPPED;
	}
	return true;
}
