/* A process that exists only for the unwinder: one binary with given rules, a JIT area, a stack. */
#pragma once

#include <elf.h>
#include <sys/mman.h>

#include "base/io/file.h"
#include "binary/unwind/unwind.h"
#include "check.h"
#include "elf/open.h"

/* The file's offsets, its link-time addresses and the process's addresses all differ. */
#define CODE_OFFSET 0x1000
#define TABLE_OFFSET 0x2000
#define LINKED_AT 0x30000
#define CODE ((uint64_t)0x5500001000)
#define JIT ((uint64_t)0x6600000000)
#define STACK ((uint64_t)0x7f00000000)

#define FUNCTION_SIZE 0x100
#define AT(function, offset) (CODE + (function)*FUNCTION_SIZE + (offset))
#define WORD(index) (STACK + 8 * (uint64_t)(index))

struct bytes {
	const char *bytes; /* NULL for a function that has no unwind entry */
	size_t size;
};

#define BYTES(literal)                                                                             \
	{                                                                                          \
		literal, sizeof(literal) - 1                                                       \
	}

struct process {
	struct lb_code_finder finder;
	enum lb_arch arch;
	struct lb_binary *binary;
	uint64_t pc;
	uint64_t registers[LB_REGISTER_COUNT]; /* by DWARF number */
	uint64_t stack[128];
	size_t copied_words; /* 0 for all */
	bool chain_only;
	uint64_t frames[32];
	size_t frame_count;
};

static inline void put_u32(struct lb_buffer *out, uint32_t value)
{
	lb_buffer_put(out, &value, sizeof(value));
}

/* An .eh_frame_hdr, and the .eh_frame after it. */
static inline void put_tables(struct lb_buffer *out, enum lb_arch arch, const struct bytes *rules,
			      size_t count)
{
	static const struct bytes x86 = BYTES("\0\0\0\0\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1");
	static const struct bytes arm64 = BYTES("\0\0\0\0\1zR\0\4\x78\x1e\1\x1b\x0c\x1f\0");
	const struct bytes *common = arch == LB_ARCH_ARM64 ? &arm64 : &x86;

	lb_buffer_put(out, "\1\x1b\xff\xff\4\0\0\0", 8);
	put_u32(out, common->size);
	lb_buffer_put(out, common->bytes, common->size);
	for (size_t i = 0; i < count; i++) {
		if (!rules[i].bytes)
			continue;
		put_u32(out, 13 + rules[i].size);
		put_u32(out, out->size - 8);
		put_u32(out, CODE_OFFSET + i * FUNCTION_SIZE - (TABLE_OFFSET + out->size));
		put_u32(out, FUNCTION_SIZE);
		lb_buffer_put(out, "", 1);
		lb_buffer_put(out, rules[i].bytes, rules[i].size);
	}
	put_u32(out, 0);
}

/* It has no section headers. */
static inline struct lb_binary *open_made_up(enum lb_arch arch, const struct lb_buffer *tables)
{
	size_t size = TABLE_OFFSET + tables->size;
	Elf64_Ehdr header = {
		.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
		.e_type = ET_DYN,
		.e_machine = arch == LB_ARCH_ARM64 ? EM_AARCH64 : EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(header),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 2,
	};
	Elf64_Phdr segments[] = {
		{PT_LOAD, PF_R | PF_X, 0, LINKED_AT, 0, size, size},
		{PT_GNU_EH_FRAME, PF_R, TABLE_OFFSET, LINKED_AT + TABLE_OFFSET, 0, 8, 8},
	};
	LB_AUTOCLOSE int fd = memfd_create("binary", 0);
	struct lb_binary *binary;

	assert_true(lb_write_all(fd, &header, sizeof(header)));
	assert_true(lb_write_all(fd, segments, sizeof(segments)));
	assert_true(lb_write_all_at(fd, tables->bytes, tables->size, TABLE_OFFSET));
	assert_ok(lb_binary_open_with_debug_file(fd, -1, &binary));
	return binary;
}

static inline bool find_made_up(struct lb_code_finder *finder, uint64_t address,
				struct lb_code_region *region)
{
	struct process *process = LB_CONTAINER_OF(finder, struct process, finder);

	if (address >= JIT)
		*region = (struct lb_code_region){JIT, JIT + 0x1000, .anonymous = true};
	else
		*region =
			(struct lb_code_region){CODE, CODE + 0x1000, CODE_OFFSET, process->binary};
	return address >= region->start && address < region->end;
}

static inline void start_process(struct process *process, enum lb_arch arch,
				 const struct bytes *rules, size_t count)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer tables = {0};

	put_tables(&tables, arch, rules, count);
	*process = (struct process){{find_made_up}, arch, open_made_up(arch, &tables)};
}

static inline void end_process(struct process *process)
{
	lb_binary_free(process->binary);
}

/* As the kernel walks it: over the whole stack, believing every word. */
static inline size_t follow_frame_pointers(const struct process *process, uint64_t *chain,
					   size_t capacity)
{
	uint64_t fp = process->registers[lb_abi_of(process->arch)->fp];
	size_t length = 0;

	chain[length++] = process->pc;
	for (; length < capacity && fp >= STACK && fp < WORD(LB_COUNT(process->stack) - 1);
	     fp = process->stack[(fp - STACK) / 8])
		chain[length++] = process->stack[(fp - STACK) / 8 + 1];
	return length;
}

static inline enum lb_stack_end unwind_process(struct process *process)
{
	static const int x86_order[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
	struct lb_user_frames frames = {process->frames, LB_COUNT(process->frames)};
	uint64_t registers[33], chain[32];
	struct lb_user_state state = {
		.arch = process->arch,
		.register_mask = lb_unwind_register_mask(process->arch),
		.registers = registers,
		.chain = chain,
		.chain_length = follow_frame_pointers(process, chain, LB_COUNT(chain)),
	};
	enum lb_stack_end end;

	if (!process->chain_only) {
		state.stack = process->stack;
		state.stack_size =
			process->copied_words ? 8 * process->copied_words : sizeof(process->stack);
	}
	process->registers[lb_abi_of(process->arch)->sp] = STACK;
	memcpy(registers, process->registers, sizeof(process->registers));
	for (size_t i = 0; process->arch == LB_ARCH_X86_64 && i < LB_COUNT(x86_order); i++)
		registers[i] = process->registers[x86_order[i]];
	registers[process->arch == LB_ARCH_X86_64 ? 8 : 32] = process->pc;
	end = lb_unwind(&state, &process->finder, &frames);
	process->frame_count = frames.count;
	return end;
}

#define assert_stack(process, end, ...)                                                            \
	do {                                                                                       \
		const uint64_t wanted_[] = {__VA_ARGS__};                                          \
		assert_int_equal(unwind_process(process), end);                                    \
		assert_int_equal((process)->frame_count, LB_COUNT(wanted_));                       \
		assert_memory_equal((process)->frames, wanted_, sizeof(wanted_));                  \
	} while (0)

#define set_words(process, first, ...)                                                             \
	memcpy(&(process)->stack[first], (uint64_t[]){__VA_ARGS__},                                \
	       sizeof((uint64_t[]){__VA_ARGS__}))
