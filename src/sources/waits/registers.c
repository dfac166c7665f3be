#include "sources/waits/registers.h"

#include <sys/user.h>

#include "binary/unwind/unwind.h"

/* The kernel's struct pt_regs begins as struct user_regs_struct does. */
#define INDEX(name) (offsetof(struct user_regs_struct, name) / sizeof(uint64_t))

#ifdef __x86_64__
#define SP INDEX(rsp)
#define PC INDEX(rip)
#define COUNT (INDEX(ss) + 1)
#define PERF_SP 7
#define PERF_PC 8

static uint64_t perf_register(const uint64_t *pt_regs, unsigned number)
{
	static const uint8_t indexes[] = {
		INDEX(rax), INDEX(rbx), INDEX(rcx), INDEX(rdx),	      INDEX(rsi), INDEX(rdi),
		INDEX(rbp), INDEX(rsp), INDEX(rip), [16] = INDEX(r8), INDEX(r9),  INDEX(r10),
		INDEX(r11), INDEX(r12), INDEX(r13), INDEX(r14),	      INDEX(r15),
	};

	return pt_regs[indexes[number]];
}

static bool is_32_bit(const uint64_t *pt_regs)
{
	return (uint16_t)pt_regs[INDEX(cs)] == 0x23;
}
#else
#define SP INDEX(sp)
#define PC INDEX(pc)
#define COUNT (INDEX(pstate) + 1)
#define PERF_SP SP
#define PERF_PC PC

static uint64_t perf_register(const uint64_t *pt_regs, unsigned number)
{
	return pt_regs[number];
}

static bool is_32_bit(const uint64_t *pt_regs)
{
	return pt_regs[INDEX(pstate)] & 0x10;
}
#endif

void lb_waits_describe_registers(struct lb_waits_config *config)
{
	config->pc_index = PC;
	config->sp_index = SP;
	config->register_count = COUNT;
}

struct lb_waits_registers lb_waits_registers_from_kernel(const uint64_t *pt_regs)
{
	struct lb_waits_registers registers = {
		.abi = is_32_bit(pt_regs) ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64,
		.mask = lb_unwind_register_mask(LB_ARCH_NATIVE),
		.sp = pt_regs[SP],
	};
	size_t count = 0;

	/* A thread that the kernel made, such as one of io_uring's, has never run user code. */
	if (!pt_regs[PC])
		return (struct lb_waits_registers){0};
	for (uint64_t left = registers.mask; left; left &= left - 1)
		registers.values[count++] = perf_register(pt_regs, __builtin_ctzll(left));
	return registers;
}

struct lb_waits_registers lb_waits_registers_from_proc(uint64_t sp, uint64_t pc)
{
	return (struct lb_waits_registers){
		.abi = (sp | pc) >> 32 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32,
		.mask = (uint64_t)1 << PERF_SP | (uint64_t)1 << PERF_PC,
		.values = {sp, pc},
		.sp = sp,
	};
}

void lb_waits_set_user_state(struct lb_sample *sample, const struct lb_waits_registers *registers,
			     const void *stack, size_t stack_size)
{
	sample->register_abi = registers->abi;
	sample->register_mask = registers->mask;
	sample->registers = registers->values;
	sample->stack = stack;
	sample->stack_size = sample->stack_space = stack_size;
}
