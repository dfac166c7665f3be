/* Turns a thread's registers and a copy of its stack into the addresses of its frames. */
#pragma once

#include "model/event.h"

struct lb_binary;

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
	/* The kernel's walk along frame pointers, the program counter first. May be empty. */
	const void *chain; /* 8 bytes each */
	size_t chain_length;
	/* A chain may say that it ended early where its first entry is a thread's first frame. */
	bool in_a_hurry;
};

/* A stretch of executable memory. */
struct lb_code_region {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;	  /* of `start` */
	struct lb_binary *binary; /* NULL where it is anonymous, or the file cannot be read */
	bool anonymous;
};

/* The code of one process. The binaries that it hands out stay valid for a whole unwind. */
struct lb_code_finder {
	bool (*find)(struct lb_code_finder *finder, uint64_t address,
		     struct lb_code_region *region);
};

struct lb_user_frames {
	/* Innermost first, ready to be named: return addresses have had one taken off. */
	uint64_t *addresses;
	size_t capacity;
	size_t count;
};

/* Without registers and a stack it follows the chain alone. Says why the stack ended. */
enum lb_stack_end lb_unwind(const struct lb_user_state *state, struct lb_code_finder *code,
			    struct lb_user_frames *frames);
