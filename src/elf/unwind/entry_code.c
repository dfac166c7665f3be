#include "elf/unwind/entry_code.h"

#define MUSL_X86_START "\x48\x31\xed\x48\x89\xe7"

struct x86_shape {
	const char *first;
	const char *last;
	size_t operand_size; /* of the last instruction */
};

static const struct x86_shape x86_shapes[] = {
	/* glibc's loader: mov %rsp,%rdi; call ... jmp *%r12 */
	{"\x48\x89\xe7\xe8", "\x41\xff\xe4", 0},
	{"\xf3\x0f\x1e\xfa\x48\x89\xe7\xe8", "\x41\xff\xe4", 0},
	/* musl: xor %rbp,%rbp; mov %rsp,%rdi ... and $-16,%rsp; call */
	{MUSL_X86_START, "\x48\x83\xe4\xf0\xe8", 4},
};

static size_t x86_size(const uint8_t *code, size_t size)
{
	for (const struct x86_shape *shape = x86_shapes; shape < x86_shapes + LB_COUNT(x86_shapes);
	     shape++) {
		const uint8_t *last = memmem(code, size, shape->last, strlen(shape->last));

		if (last && memmem(code, size, shape->first, strlen(shape->first)) == code)
			return last - code + strlen(shape->last) + shape->operand_size;
	}
	return 0;
}

bool lb_entry_code_is_x86_musl(struct lb_cursor code)
{
	const void *first = lb_cursor_take(&code, strlen(MUSL_X86_START));

	return first && memcmp(first, MUSL_X86_START, strlen(MUSL_X86_START)) == 0;
}

/* It hands the kernel's stack pointer to C, and ends with a jump. */
static size_t arm64_size(struct lb_cursor code)
{
	bool passes_stack = false;

	for (size_t size = 4; lb_cursor_left(&code); size += 4) {
		uint32_t instruction = lb_cursor_u32(&code);

		if (size <= 16 && instruction == 0x910003e0) /* mov x0, sp */
			passes_stack = true;
		if (instruction >> 26 == 0x05 || (instruction & 0xffbffc1f) == 0xd61f0000)
			return passes_stack ? size : 0; /* b, br or ret */
	}
	return 0;
}

size_t lb_entry_code_size(enum lb_arch arch, struct lb_cursor code)
{
	return arch == LB_ARCH_ARM64 ? arm64_size(code)
				     : x86_size(code.next, lb_cursor_left(&code));
}
