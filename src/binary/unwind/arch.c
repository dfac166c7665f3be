#include "binary/unwind/arch.h"

#include "base/cursor.h"

#define NONE 0xff /* flags and segments, which no rule uses */
#define PERF_X86_IP 8
#define PERF_ARM_PC 32

/* By perf's numbers: ax bx cx dx si di bp sp ip, flags and six segments, r8 to r15. */
static const uint8_t x86_numbers[] = {
	0,    3,    2,	  1,	4, 5, 6,  7,  16, NONE, NONE, NONE,
	NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13,	14,   15,
};

static const struct lb_abi x86_64 = {
	.arch = LB_ARCH_X86_64,
	.sp = LB_X86_SP,
	.fp = LB_X86_BP,
	.return_address = LB_X86_IP,
	.callee_saved = 0xf048, /* bx, bp, r12 to r15 */
};

static const struct lb_abi arm64 = {
	.arch = LB_ARCH_ARM64,
	.sp = LB_ARM_SP,
	.fp = LB_ARM_FP,
	.return_address = LB_ARM_LR,
	.callee_saved = 0x3ff80000, /* x19 to x29 */
};

const struct lb_abi *lb_abi_of(enum lb_arch arch)
{
	return arch == LB_ARCH_X86_64 ? &x86_64 : arch == LB_ARCH_ARM64 ? &arm64 : NULL;
}

uint64_t lb_unwind_register_mask(enum lb_arch arch)
{
	return arch == LB_ARCH_X86_64 ? 0xff01ff : arch == LB_ARCH_ARM64 ? 0x1ffffffff : 0;
}

uint64_t lb_unwind_chain_register_mask(enum lb_arch arch)
{
	return arch == LB_ARCH_ARM64 ? LB_REGISTER_BIT(LB_ARM_LR) : 0;
}

void lb_registers_load(struct lb_registers *registers, const struct lb_user_state *state)
{
	uint64_t wanted = lb_unwind_register_mask(state->arch);
	struct lb_cursor values = lb_cursor_over(
		state->registers, __builtin_popcountll(state->register_mask) * sizeof(uint64_t));
	bool x86 = state->arch == LB_ARCH_X86_64;

	registers->pc = 0;
	registers->known = 0;
	for (uint64_t left = state->register_mask; left; left &= left - 1) {
		unsigned number = __builtin_ctzll(left);
		uint64_t value = lb_cursor_u64(&values);

		if (values.failed || !(wanted >> number & 1))
			continue;
		if (number == (x86 ? PERF_X86_IP : PERF_ARM_PC))
			registers->pc = value;
		if (x86 || number < LB_REGISTER_COUNT)
			lb_register_set(registers, x86 ? x86_numbers[number] : number, value);
	}
}
