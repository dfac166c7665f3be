/* What the unwinder knows of each processor. Registers go by their DWARF numbers. */
#pragma once

#include "binary/unwind/unwind.h"

#define LB_REGISTER_COUNT 32
#define LB_REGISTER_BIT(number) ((uint32_t)1 << (number))

enum {
	LB_X86_AX = 0,
	LB_X86_CX = 2,
	LB_X86_BP = 6,
	LB_X86_SP = 7,
	LB_X86_IP = 16,
	LB_ARM_X0 = 0,
	LB_ARM_X8 = 8,
	LB_ARM_FP = 29,
	LB_ARM_LR = 30,
	LB_ARM_SP = 31,
};

struct lb_abi {
	enum lb_arch arch;
	uint8_t sp;
	uint8_t fp;
	uint8_t return_address; /* the column that unwind tables use for it */
	uint32_t callee_saved;
};

struct lb_registers {
	uint64_t pc; /* 0 where it is unknown */
	uint32_t known;
	uint64_t values[LB_REGISTER_COUNT];
};

/* NULL for an architecture that cannot be unwound. */
const struct lb_abi *lb_abi_of(enum lb_arch arch);
void lb_registers_load(struct lb_registers *registers, const struct lb_user_state *state);

static inline bool lb_register_known(const struct lb_registers *registers, uint64_t number)
{
	return number < LB_REGISTER_COUNT && registers->known & LB_REGISTER_BIT(number);
}

static inline void lb_register_set(struct lb_registers *registers, unsigned number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= LB_REGISTER_BIT(number);
}
