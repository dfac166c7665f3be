#include "binary/arch.h"

#include <string.h>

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
	uint64_t wanted = lb_unwind_register_mask(state->arch), pc = 0;
	const char *next = state->registers;
	bool x86 = state->arch == LB_ARCH_X86_64;
	unsigned pc_number = x86 ? PERF_X86_IP : PERF_ARM_PC;
	uint32_t known = 0;

	for (uint64_t left = next ? state->register_mask : 0; left & wanted;
	     left &= left - 1, next += sizeof(uint64_t)) {
		unsigned number = __builtin_ctzll(left);

		if (!(wanted >> number & 1))
			continue;
		if (number == pc_number)
			memcpy(&pc, next, sizeof(pc));
		if (x86)
			number = x86_numbers[number];
		if (number < LB_REGISTER_COUNT) {
			memcpy(&registers->values[number], next, sizeof(uint64_t));
			known |= LB_REGISTER_BIT(number);
		}
	}
	registers->pc = pc;
	registers->known = known;
}
