/* Made-up stacks for both processors, hostile tables, and real tables checked against libdw. */
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>

#include "elf/unwind/table.h"
#include "made_up_process.h"

enum {
	START,
	LEAF,
	FRAMED,
	FRAMELESS,
	BARE,
	BY_RBX,
	CLOBBERS_RBX,
	THREAD_START = BARE + 1
};

static const struct bytes x86_rules[] = {
	[START] = BYTES("\x07\x10"),	      [LEAF] = BYTES(""),
	[FRAMED] = BYTES("\x0c\6\x10\x86\2"), /* cfa = rbp + 16, rbp at cfa - 16 */
	[FRAMELESS] = BYTES("\x0e\x20"),      /* cfa = rsp + 32 */
	[BY_RBX] = BYTES("\x0c\3\x08"),	      [CLOBBERS_RBX] = BYTES("\x0e\x10\x83\2"),
};

static const struct bytes arm64_rules[] = {
	[START] = BYTES("\x07\x1e"),
	[LEAF] = BYTES(""),
	/* Signs x30, then: cfa = sp + 32, with x29 and x30 at the bottom of the frame. */
	[FRAMED] = BYTES("\x41\x2d\x41\x0e\x20\x9d\4\x9e\3"),
};

#define X86_PROCESS(name)                                                                          \
	LB_CLEANUP(end_process) struct process name;                                               \
	start_process(&name, LB_ARCH_X86_64, x86_rules, LB_COUNT(x86_rules))
#define ARM64_PROCESS(name)                                                                        \
	LB_CLEANUP(end_process) struct process name;                                               \
	start_process(&name, LB_ARCH_ARM64, arm64_rules, LB_COUNT(arm64_rules))
#define SIGNED(address) ((address) | (uint64_t)0x5d << 48)

static void looks_up_the_call_and_not_what_follows_it(void **unused)
{
	X86_PROCESS(process);

	process.pc = AT(LEAF, 0);
	set_words(&process, 0, AT(START, FUNCTION_SIZE));
	assert_stack(&process, LB_END_ROOT, AT(LEAF, 0), AT(START, FUNCTION_SIZE - 1));
}

static void restores_a_register_that_a_later_frame_needs(void **unused)
{
	X86_PROCESS(process);

	process.pc = AT(LEAF, 0);
	process.registers[3] = WORD(50);
	set_words(&process, 0, AT(CLOBBERS_RBX, 9), WORD(20), AT(FRAMELESS, 9), 0, 0, 0,
		  AT(BY_RBX, 9));
	set_words(&process, 20, AT(START, 9));
	assert_stack(&process, LB_END_ROOT, AT(LEAF, 0), AT(CLOBBERS_RBX, 8), AT(FRAMELESS, 8),
		     AT(BY_RBX, 8), AT(START, 8));
}

static void says_what_is_wrong_with_a_caller(void **unused)
{
	X86_PROCESS(process);

	process.pc = AT(LEAF, 0);
	assert_stack(&process, LB_END_BAD_FRAME, AT(LEAF, 0));
	set_words(&process, 0, 0x123456);
	assert_stack(&process, LB_END_UNMAPPED, AT(LEAF, 0));
	set_words(&process, 0, AT(BY_RBX, 9));
	process.registers[3] = WORD(0); /* a frame that is its own caller */
	assert_stack(&process, LB_END_BAD_FRAME, AT(LEAF, 0), AT(BY_RBX, 8));
	set_words(&process, 0, AT(BARE, 9));
	assert_stack(&process, LB_END_NO_UNWIND_INFO, AT(LEAF, 0), AT(BARE, 8));
	lb_binary_free(LB_STEAL(process.binary));
	assert_stack(&process, LB_END_NO_BINARY, AT(LEAF, 0));
}

static void joins_the_chain_only_at_frames_that_are_in_it(void **unused)
{
	X86_PROCESS(process);

	process.pc = AT(LEAF, 0);
	process.registers[LB_X86_BP] = WORD(2);
	process.copied_words = 8;
	set_words(&process, 0, AT(FRAMED, 2), 0, WORD(20), AT(FRAMED, 3));
	set_words(&process, 20, WORD(40), AT(FRAMED, 4));
	set_words(&process, 40, 0, AT(START, 5));
	assert_stack(&process, LB_END_ROOT, AT(LEAF, 0), AT(FRAMED, 1), AT(FRAMED, 2),
		     AT(FRAMED, 3), AT(START, 4));

	/* The chain would go from here straight to START, without the frameless one's caller. */
	set_words(&process, 21, AT(FRAMELESS, 4), 0, 0, 0, AT(FRAMED, 9));
	assert_stack(&process, LB_END_STACK_COPY, AT(LEAF, 0), AT(FRAMED, 1), AT(FRAMED, 2),
		     AT(FRAMELESS, 3));
}

static void ignores_a_chain_that_holds_no_code(void **unused)
{
	X86_PROCESS(process);

	process.pc = AT(FRAMED, 0);
	process.registers[LB_X86_BP] = WORD(0);
	process.copied_words = 8;
	set_words(&process, 0, WORD(20), AT(FRAMED, 3));
	set_words(&process, 20, 0, 0x123456);
	assert_stack(&process, LB_END_STACK_COPY, AT(FRAMED, 0), AT(FRAMED, 2));
}

static void follows_frame_pointers_through_a_jit(void **unused)
{
	X86_PROCESS(process);

	process.pc = AT(LEAF, 0);
	process.registers[LB_X86_BP] = WORD(4);
	set_words(&process, 0, JIT + 9, 0, 0, 0, WORD(8), JIT + 17, 0, 0, 0, AT(FRAMELESS, 9), 0, 0,
		  0, AT(START, 9));
	assert_stack(&process, LB_END_ROOT, AT(LEAF, 0), JIT + 8, JIT + 16, AT(FRAMELESS, 8),
		     AT(START, 8));
	process.registers[LB_X86_BP] = 1;
	assert_stack(&process, LB_END_FRAME_POINTERS, AT(LEAF, 0), JIT + 8);
}

static void never_skips_a_caller_of_code_without_rules(void **unused)
{
	X86_PROCESS(process);

	process.pc = AT(BARE, 0);
	process.registers[LB_X86_BP] = WORD(4);
	set_words(&process, 4, 0, AT(START, 9));
	assert_stack(&process, LB_END_ROOT, AT(BARE, 0), AT(START, 8));
	set_words(&process, 5, AT(FRAMELESS, 9)); /* an old address, which leads nowhere */
	assert_stack(&process, LB_END_NO_UNWIND_INFO, AT(BARE, 0));
	set_words(&process, 5, AT(START, 9));
	set_words(&process, 2, AT(FRAMED, 9)); /* so the record is that function's */
	assert_stack(&process, LB_END_NO_UNWIND_INFO, AT(BARE, 0));
}

static void cuts_garbage_off_a_chain(void **unused)
{
	X86_PROCESS(process);

	process.chain_only = true;
	process.pc = AT(FRAMED, 0);
	process.registers[LB_X86_BP] = WORD(0);
	set_words(&process, 0, WORD(2), AT(FRAMED, 9), WORD(4), 0x123456, 0, AT(START, 9));
	assert_stack(&process, LB_END_FRAME_POINTERS, AT(FRAMED, 0), AT(FRAMED, 8));
	set_words(&process, 3, AT(START, 5));
	assert_stack(&process, LB_END_ROOT, AT(FRAMED, 0), AT(FRAMED, 8), AT(START, 4));
}

static void tells_a_new_thread_from_its_parent(void **unused)
{
	static const struct bytes rules[] = {
		[START] = BYTES("\x07\x10"),
		[THREAD_START] = BYTES("\x07\x10"),
	};
	LB_CLEANUP(end_process) struct process process;
	uint64_t after_syscall = AT(THREAD_START, -8);

	start_process(&process, LB_ARCH_X86_64, rules, LB_COUNT(rules));
	process.pc = process.registers[LB_X86_CX] = after_syscall;
	set_words(&process, 0, AT(START, 9));
	assert_stack(&process, LB_END_ROOT, after_syscall);
	process.registers[LB_X86_AX] = -ENOSYS;
	assert_stack(&process, LB_END_ROOT, after_syscall, AT(START, 8));
}

static void arm64_uses_the_link_register_and_strips_signatures(void **unused)
{
	ARM64_PROCESS(process);

	process.pc = AT(LEAF, 0);
	process.registers[LB_ARM_LR] = AT(FRAMED, 16);
	process.registers[LB_ARM_FP] = WORD(0);
	set_words(&process, 0, WORD(4), SIGNED(AT(FRAMED, 20)), 0, 0, 0, SIGNED(AT(START, 4)));
	for (int chain_only = 0; chain_only < 2; chain_only++) {
		process.chain_only = chain_only;
		assert_stack(&process, LB_END_ROOT, AT(LEAF, 0), AT(FRAMED, 15), AT(FRAMED, 19),
			     AT(START, 3));
	}
	process.chain_only = false;
	process.copied_words = 2;
	assert_stack(&process, LB_END_ROOT, AT(LEAF, 0), AT(FRAMED, 15), AT(FRAMED, 19),
		     AT(START, 3));

	/* Between the signing and the store. */
	process.pc = AT(FRAMED, 4);
	process.registers[LB_ARM_LR] = SIGNED(AT(START, 8));
	assert_stack(&process, LB_END_ROOT, AT(FRAMED, 4), AT(START, 7));
	/* A caller cannot be a leaf: the register has been overwritten. */
	process.registers[LB_ARM_LR] = AT(LEAF, 8);
	assert_stack(&process, LB_END_NO_UNWIND_INFO, AT(FRAMED, 4), AT(LEAF, 7));
}

static void arm64_finds_the_stack_pointer_again_after_a_jit(void **unused)
{
	ARM64_PROCESS(process);

	process.pc = JIT;
	process.registers[LB_ARM_FP] = WORD(2);
	set_words(&process, 2, WORD(10), AT(FRAMED, 16));
	set_words(&process, 10, 0, AT(START, 4));
	assert_stack(&process, LB_END_ROOT, JIT, AT(FRAMED, 15), AT(START, 3));
}

static void arm64_leaves_a_leaf_without_rules_for_another_mapping(void **unused)
{
	ARM64_PROCESS(process);

	process.pc = AT(BARE, 0);
	process.registers[LB_ARM_LR] = SIGNED(JIT + 8);
	process.registers[LB_ARM_FP] = WORD(2);
	set_words(&process, 2, 0, AT(START, 4));
	for (int chain_only = 0; chain_only < 2; chain_only++) {
		process.chain_only = chain_only;
		assert_stack(&process, LB_END_ROOT, AT(BARE, 0), JIT + 7, AT(START, 3));
	}
}

static void arm64_corrects_the_rule_of_the_lazy_binder(void **unused)
{
	const struct bytes rules[] = {
		[START] = arm64_rules[START],
		[LEAF] = BYTES("\x0e\x10\x11\x1e\x7f"), /* cfa = sp + 16, x30 at cfa + 8 */
		[FRAMED] = arm64_rules[FRAMED],
	};
	LB_CLEANUP(end_process) struct process process;

	start_process(&process, LB_ARCH_ARM64, rules, LB_COUNT(rules));
	process.pc = AT(LEAF, 0);
	set_words(&process, 3, AT(FRAMED, 16), 0, AT(START, 4));
	assert_stack(&process, LB_END_ROOT, AT(LEAF, 0), AT(FRAMED, 15), AT(START, 3));
}

static void arm64_passes_a_trampoline_without_rules(void **unused)
{
	ARM64_PROCESS(process);

	process.pc = AT(LEAF, 0);
	process.registers[LB_ARM_LR] = AT(BARE, 4);
	set_words(&process, 39 + LB_ARM_LR, AT(START, 4), WORD(100), AT(LEAF, 0));
	set_words(&process, 74, 0x21046508001);
	assert_stack(&process, LB_END_ROOT, AT(LEAF, 0), AT(BARE, 4), AT(LEAF, 0), AT(START, 3));
}

static void refuses_rules_that_would_exhaust_it(void **unused)
{
	static char endless[LB_MIB];
	const struct bytes hostile[] = {
		BYTES("\x0f\3\x2f\xfd\xff"),	     /* an expression that loops */
		BYTES("\x0f\4\x30\x2f\xfc\xff"),     /* and pushes as it does */
		BYTES("\x0f\1\x22"),		     /* adds what is not there */
		BYTES("\x0f\xff\xff\xff\xff\x0f"),   /* is longer than the file */
		BYTES("\n\n\n\n\n\n\n\n\n\n\n\n\n"), /* remembers for ever */
		BYTES("\x0b"),			     /* recalls what it never remembered */
		BYTES("\x0c\xff\xff\xff\x7f\x08"),   /* a register that does not exist */
		{endless, sizeof(endless)},
	};
	LB_CLEANUP(end_process) struct process process;

	start_process(&process, LB_ARCH_X86_64, hostile, LB_COUNT(hostile));
	for (size_t i = 0; i < LB_COUNT(hostile); i++) {
		process.pc = AT(i, 0);
		assert_stack(&process, LB_END_NO_UNWIND_INFO, AT(i, 0));
	}
}

static void survives_corrupt_tables_and_stacks(void **unused)
{
	uint64_t seed = 1, deep = 0;

	for (int round = 0; round < 2000; round++) {
		LB_CLEANUP(lb_buffer_release) struct lb_buffer tables = {0};
		enum lb_arch arch = round % 2 ? LB_ARCH_ARM64 : LB_ARCH_X86_64;
		LB_CLEANUP(end_process) struct process process = {{find_made_up}, arch};
		char noise[12];
		struct bytes rules[] = {
			x86_rules[FRAMED], arm64_rules[FRAMED], BYTES(""), {noise, sizeof(noise)}};

		for (size_t i = 0; i < sizeof(noise); i++)
			noise[i] = (char)random_below(&seed, 0x30);
		memcpy(noise, "\x0f\x0a\x77\x08", random_below(&seed, 5));
		put_tables(&tables, arch, rules, LB_COUNT(rules));
		tables.bytes[random_below(&seed, tables.size)] = next_random(&seed);
		process.binary = open_made_up(arch, &tables);
		for (size_t i = 0; i < LB_COUNT(process.stack); i++)
			process.registers[i % LB_REGISTER_COUNT] = process.stack[i] =
				random_below(&seed, 2) ? CODE + random_below(&seed, 0x500)
						       : WORD(random_below(&seed, 128));
		process.pc = CODE + random_below(&seed, 0x500);
		assert_int_not_equal(unwind_process(&process), LB_END_UNKNOWN);
		for (size_t i = 0; i < process.frame_count; i++)
			assert_in_range(process.frames[i], CODE, CODE + 0x500);
		deep += process.frame_count > 2;
	}
	assert_true(deep > 50);
}

static void assert_same_places(Dwarf_Frame *frame, const struct lb_row *row)
{
	Dwarf_Op storage[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	assert_int_equal(row->cfa.kind == LB_PLACE_REGISTER, ops[0].atom == DW_OP_bregx);
	if (row->cfa.kind == LB_PLACE_REGISTER) {
		assert_int_equal(row->cfa.number, ops[0].number);
		assert_int_equal(row->cfa.offset, ops[0].number2);
	}
	for (unsigned number = 0; number < LB_REGISTER_COUNT; number++) {
		bool at_offset = dwarf_frame_register(frame, number, storage, &ops, &count) == 0 &&
				 count && ops == storage && ops[0].atom == DW_OP_call_frame_cfa &&
				 ops[count - 1].atom != DW_OP_stack_value;

		assert_int_equal(lb_row_kind(row, number) == LB_PLACE_AT_OFFSET, at_offset);
		if (at_offset)
			assert_int_equal(row->places[number].offset, count > 1 ? ops[1].number : 0);
	}
}

static size_t compare_entry(Dwarf_CFI *theirs, const struct lb_cfi_entry *entry)
{
	size_t rows = 0, work = 0;

	for (Dwarf_Addr address = entry->start, end; address < entry->end; address = end, rows++) {
		LB_AUTOFREE Dwarf_Frame *frame = NULL;
		struct lb_row row;

		assert_int_equal(dwarf_cfi_addrframe(theirs, address, &frame), 0);
		dwarf_frame_info(frame, NULL, &end, NULL);
		assert_true(lb_row_at(entry, &(struct lb_lookup){address}, &row, &work));
		assert_same_places(frame, &row);
		assert_true(lb_row_at(entry, &(struct lb_lookup){end - 1}, &row, &work));
		assert_same_places(frame, &row);
	}
	return rows;
}

static void agrees_with_libdw_on_every_row_of_libc(void **unused)
{
	LB_CLEANUP(lb_unwind_table_release) struct lb_unwind_table table = {0};
	struct lb_cfi_entry entry = {0};
	Dl_info libc;
	size_t rows = 0;

	assert_true(dladdr(dlsym(RTLD_NEXT, "gnu_get_libc_version"), &libc));

	LB_AUTOCLOSE int fd = open(libc.dli_fname, O_RDONLY);
	LB_OWNED(lb_elf_file) file = NULL;

	assert_ok(lb_elf_file_open(fd, &file));
	assert_ok(lb_unwind_table_load(&table, file));

	Dwarf_CFI *theirs = dwarf_getcfi_elf(file->elf);

	while (lb_cfi_find_next(&table.eh_frame, entry.start, &entry))
		rows += compare_entry(theirs, &entry);
	assert_true(rows > 10000);
	dwarf_cfi_end(theirs);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(looks_up_the_call_and_not_what_follows_it),
		cmocka_unit_test(restores_a_register_that_a_later_frame_needs),
		cmocka_unit_test(says_what_is_wrong_with_a_caller),
		cmocka_unit_test(joins_the_chain_only_at_frames_that_are_in_it),
		cmocka_unit_test(ignores_a_chain_that_holds_no_code),
		cmocka_unit_test(follows_frame_pointers_through_a_jit),
		cmocka_unit_test(never_skips_a_caller_of_code_without_rules),
		cmocka_unit_test(cuts_garbage_off_a_chain),
		cmocka_unit_test(tells_a_new_thread_from_its_parent),
		cmocka_unit_test(arm64_uses_the_link_register_and_strips_signatures),
		cmocka_unit_test(arm64_finds_the_stack_pointer_again_after_a_jit),
		cmocka_unit_test(arm64_leaves_a_leaf_without_rules_for_another_mapping),
		cmocka_unit_test(arm64_corrects_the_rule_of_the_lazy_binder),
		cmocka_unit_test(arm64_passes_a_trampoline_without_rules),
		cmocka_unit_test(refuses_rules_that_would_exhaust_it),
		cmocka_unit_test(survives_corrupt_tables_and_stacks),
		cmocka_unit_test(agrees_with_libdw_on_every_row_of_libc),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
