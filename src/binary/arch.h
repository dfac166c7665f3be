/* What the unwinder knows of each processor. Registers go by their DWARF numbers. */
#pragma once

#include "base/macros.h"

enum lb_arch {
	LB_ARCH_OTHER,
	LB_ARCH_X86_64,
	LB_ARCH_ARM64,
};

#ifdef __x86_64__
#define LB_ARCH_NATIVE LB_ARCH_X86_64
#elif defined(__aarch64__)
#define LB_ARCH_NATIVE LB_ARCH_ARM64
#endif

/* The sample_regs_user mask that the unwinder wants. */
uint64_t lb_unwind_register_mask(enum lb_arch arch);
/* The same where there is only the kernel's chain: arm64's link register, else nothing. */
uint64_t lb_unwind_chain_register_mask(enum lb_arch arch);

/* A thread's user state, as perf samples it. Nothing here need be aligned. */
struct lb_user_state {
	enum lb_arch arch;
	uint64_t register_mask; /* in perf's numbering; 0 where no registers were taken */
	const void *registers;	/* 8 bytes for each bit of the mask */
	const void *stack;	/* from the stack pointer up */
	size_t stack_size;
	const void *language; /* what the sampling program added: see unwind/go_abi.h */
	size_t language_size;
	/* The kernel's walk along frame pointers, the program counter first. May be empty. */
	const void *chain; /* 8 bytes each */
	size_t chain_length;
	/* A chain may say that it ended early where its first entry is a thread's first frame. */
	bool in_a_hurry;
};

#define LB_REGISTER_COUNT 32
#define LB_REGISTER_BIT(number) ((uint32_t)1 << (number))

enum {
	LB_X86_AX = 0,
	LB_X86_CX = 2,
	LB_X86_BX = 3,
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
