/*
 * A binary's unwind rules, and the instructions that stand in for missing ones. The input is a
 * thread and then an ELF file; the thread is unwound from places all over the file's code.
 */
#include "base/shortage.h"
#include "binary/unwind/unwind.h"
#include "binary/x86_decode.h"
#include "elf/elf_file.h"
#include "elf/open.h"
#include "fuzz.h"
#include "mutation.h"

#define FILE_START 0x5500000000
#define JIT_START 0x6600000000
#define STACK_START 0x7f00000000
#define STACK_WORDS 92
#define REGISTERS 33
#define PLACES 24
#define MAX_FRAMES 16

/* Each register and word is one of word_from()'s, as random ones would lead nowhere. */
struct thread {
	uint16_t flags;
	uint16_t first_place;
	uint16_t spacing;
	uint16_t registers[REGISTERS];
	uint16_t stack[STACK_WORDS];
};

enum {
	CHAIN_ONLY = 1,
	NO_CHAIN = 2,
	IN_A_HURRY = 4,
	FOREIGN = 8
};

struct process {
	struct lb_code_finder finder;
	struct lb_code_region file;
	uint64_t text;
	uint64_t text_size;
	enum lb_arch arch;
};

static uint64_t word_from(const struct process *process, uint16_t choice)
{
	uint64_t number = choice >> 3;

	switch (choice & 7) {
	case 0:
		return number;
	case 1:
		return -number << 48 | (process->text + number % process->text_size);
	case 2:
		return JIT_START + number;
	case 3:
	case 4:
		return STACK_START + number % (2 * STACK_WORDS) * sizeof(uint64_t);
	default:
		return process->text + number % process->text_size;
	}
}

static bool find_code(struct lb_code_finder *finder, uint64_t address,
		      struct lb_code_region *region)
{
	*region = address < JIT_START ? LB_CONTAINER_OF(finder, struct process, finder)->file
				      : (struct lb_code_region){JIT_START, JIT_START + LB_MIB,
								.anonymous = true};
	return address >= region->start && address < region->end;
}

/* The second time, the rules come from the cache. */
static void unwind_twice(struct process *process, const struct lb_user_state *state, uint64_t pc)
{
	uint64_t first[MAX_FRAMES], second[MAX_FRAMES];
	struct lb_user_frames frames = {first, MAX_FRAMES}, again = {second, MAX_FRAMES};
	enum lb_stack_end end = lb_unwind(state, &process->finder, &frames);

	REQUIRE(end != LB_END_UNKNOWN && end <= LB_END_UNSUPPORTED);
	REQUIRE(frames.count >= 1 && frames.count <= MAX_FRAMES && first[0] == pc);
	if (end == LB_END_TOO_DEEP)
		return;
	REQUIRE(lb_unwind(state, &process->finder, &again) == end && again.count == frames.count);
	REQUIRE(memcmp(first, second, frames.count * sizeof(*first)) == 0);
}

static void unwind_thread(struct process *process, const struct thread *thread)
{
	bool x86 = process->arch == LB_ARCH_X86_64;
	uint64_t registers[REGISTERS], stack[STACK_WORDS], chain[4];
	struct lb_user_state state = {
		.arch = process->arch,
		.register_mask = lb_unwind_register_mask(process->arch),
		.registers = registers,
		.stack = thread->flags & CHAIN_ONLY ? NULL : stack,
		.stack_size = thread->flags & CHAIN_ONLY ? 0 : sizeof(stack),
		.chain = chain,
		.chain_length = thread->flags & NO_CHAIN ? 0 : LB_COUNT(chain),
		.in_a_hurry = thread->flags & IN_A_HURRY,
	};

	for (size_t i = 0; i < REGISTERS; i++)
		registers[i] = word_from(process, thread->registers[i]);
	for (size_t i = 0; i < STACK_WORDS; i++)
		stack[i] = word_from(process, thread->stack[i]);
	memcpy(chain, stack + STACK_WORDS - LB_COUNT(chain), sizeof(chain));
	registers[x86 ? LB_X86_SP : LB_ARM_SP] = STACK_START;
	for (uint64_t i = 0; i < PLACES; i++) {
		uint64_t pc = process->text +
			      (thread->first_place + i * thread->spacing) % process->text_size;

		chain[0] = registers[x86 ? 8 : 32] = pc;
		unwind_twice(process, &state, pc);
	}
}

static void decode_instructions(struct lb_cursor code)
{
	struct lb_x86_instruction instruction;
	const uint8_t *start = code.next;

	for (; lb_x86_decode(&code, &instruction); start = code.next)
		REQUIRE(!code.failed && code.next > start && instruction.reg < 16 &&
			instruction.base <= LB_X86_RIP_BASE);
}

static void find_text(int fd, size_t size, struct process *process)
{
	LB_OWNED(lb_elf_file) file = NULL;

	REQUIRE_OK(lb_elf_file_open(fd, &file));

	const struct lb_elf_section *text = lb_elf_section_named(file, ".text");
	bool usable = text && text->header.sh_size;

	process->text = FILE_START + (usable ? text->header.sh_offset : 0);
	process->text_size = usable ? text->header.sh_size : size;
	process->arch = file->header.e_machine == EM_AARCH64 ? LB_ARCH_ARM64 : LB_ARCH_X86_64;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lb_cursor in = lb_cursor_over(data, size);
	LB_OWNED(lb_binary) binary = NULL;
	struct thread thread;

	fuzz_take(&in, &thread, sizeof(thread));
	decode_instructions(lb_cursor_over(thread.stack, sizeof(thread.stack)));
	size = lb_cursor_left(&in);

	LB_AUTOCLOSE int fd = fuzz_file(in.next, size);

	if (fuzz_refused(lb_binary_open_unpacked(fd, -1, &binary)))
		return 0;

	struct process process = {{find_code}, {FILE_START, FILE_START + size, 0, binary}};

	find_text(fd, size, &process);
	if (thread.flags & FOREIGN)
		process.arch = process.arch == LB_ARCH_ARM64 ? LB_ARCH_X86_64 : LB_ARCH_ARM64;
	unwind_thread(&process, &thread);
	REQUIRE(lb_take_shortage() != EBADMSG); /* whatever the file, its pieces pass the check */
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	static const char *const sections[] = {".eh_frame", ".debug_frame", ".text", NULL};
	size_t start = sizeof(struct thread);

	if (size <= start)
		return LLVMFuzzerMutate(data, size, max_size);
	if (!one_in(&seed, 4))
		return start +
		       mutate_elf(data + start, size - start, max_size - start, sections, seed);
	mutate_in_place(data, one_in(&seed, 3) ? offsetof(struct thread, registers) : start, &seed);
	return size;
}
