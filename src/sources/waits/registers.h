/* Dresses up a waiting thread's registers as a perf sample's, for the unwinder. */
#pragma once

#include "perf/record.h"
#include "sources/waits/bpf/abi.h"

struct lb_waits_registers {
	uint64_t abi, mask; /* all zeroes is none */
	uint64_t values[LB_WAITS_MAX_REGISTERS];
	uint64_t sp;
};

/* Says where the BPF program finds things in the kernel's struct pt_regs. */
void lb_waits_describe_registers(struct lb_waits_config *config);
struct lb_waits_registers lb_waits_registers_from_kernel(const uint64_t *pt_regs);
/* All that /proc tells. Unwinding stops at a frame that needs any other register. */
struct lb_waits_registers lb_waits_registers_from_proc(uint64_t sp, uint64_t pc);
/* The sample borrows both. */
void lb_waits_set_user_state(struct lb_sample *sample, const struct lb_waits_registers *registers,
			     const void *stack, size_t stack_size);
