/* Rules worked out from instructions alone, against the tables that the compiler wrote for them. */
#include <fcntl.h>

#include "binary/x86_decode.h"
#include "check.h"
#include "elf/unwind/bare_code.h"
#include "elf/unwind/table.h"

#define X86_LIBC "/lib/x86_64-linux-gnu/libc.so.6"

struct score {
	size_t right, wrong, unknown;
};

/* A frame that has a frame pointer can be described through either register. */
static bool rows_agree(const struct lb_row *ours, const struct lb_row *theirs)
{
	if (ours->cfa.number == theirs->cfa.number && ours->cfa.offset != theirs->cfa.offset)
		return false;
	for (unsigned number = 0; number < LB_REGISTER_COUNT; number++)
		if (lb_row_kind(ours, number) && lb_row_kind(theirs, number) &&
		    ours->places[number].offset != theirs->places[number].offset)
			return false;
	return true;
}

static void score_address(const struct lb_bare_code *code, const struct lb_cfi_entry *entry,
			  uint64_t pc, bool is_return_address, struct score *score)
{
	struct lb_row ours, theirs;
	size_t work = 0;

	assert_true(lb_row_at(entry, &(struct lb_lookup){pc - is_return_address}, &theirs, &work));
	if (theirs.cfa.kind != LB_PLACE_REGISTER)
		return;
	if (!lb_bare_code_row(code, pc, is_return_address, &ours, &work))
		score->unknown++;
	else if (rows_agree(&ours, &theirs))
		score->right++;
	else
		score->wrong++;
}

static bool is_padding(const struct lb_x86_instruction *instruction)
{
	return instruction->opcode == 0x90 || instruction->opcode == LB_X86_TWO_BYTE + 0x1f;
}

static void score_function(const struct lb_bare_code *code, const struct lb_cfi_entry *entry,
			   struct score *interrupted, struct score *calls)
{
	struct lb_cursor rest = lb_bare_code_at(code, entry->start);
	struct lb_cursor bytes = lb_cursor_split(&rest, entry->end - entry->start);
	struct lb_x86_instruction instruction;

	while (lb_cursor_left(&bytes) && !entry->signal_frame) {
		uint64_t pc = entry->end - lb_cursor_left(&bytes);

		assert_true(lb_x86_decode(&bytes, &instruction));
		if (!is_padding(&instruction) && pc % 7 == 0)
			score_address(code, entry, pc, false, interrupted);
		if (instruction.opcode == 0xe8)
			score_address(code, entry, entry->end - lb_cursor_left(&bytes), true,
				      calls);
	}
}

static void assert_good(const char *what, const struct score *score)
{
	print_message("%s: %zu right, %zu wrong, %zu unknown\n", what, score->right, score->wrong,
		      score->unknown);
	assert_true(score->right > 5 * score->unknown);
	/* The tables are wrong themselves in a few assembly functions. */
	assert_true(score->right > 500 * score->wrong);
}

static void agrees_with_the_tables_of_libc(void **unused)
{
	LB_CLEANUP(lb_bare_code_release) struct lb_bare_code code = {0};
	LB_AUTOCLOSE int fd = open(X86_LIBC, O_RDONLY);
	struct score interrupted = {0}, calls = {0};
	struct lb_cfi_entry entry = {0};
	LB_CLEANUP(lb_unwind_table_release) struct lb_unwind_table table = {0};
	LB_OWNED(lb_elf_file) file = NULL;

	if (fd < 0) {
		print_message("needs " X86_LIBC "\n");
		skip();
	}
	assert_ok(lb_elf_file_open(fd, &file));
	assert_ok(lb_unwind_table_load(&table, file));

	GElf_Shdr text = lb_elf_find_section(file, ".text")->header;

	assert_true(lb_bare_code_add(
		&code, (struct lb_code_span){text.sh_addr, lb_elf_keep_loaded(file, text.sh_addr,
									      text.sh_size)}));
	assert_true(lb_bare_code_finish(&code));
	while (lb_cfi_find_next(&table.eh_frame, entry.start, &entry))
		score_function(&code, &entry, &interrupted, &calls);
	assert_good("interrupted", &interrupted);
	assert_good("return addresses", &calls);
}

static void survives_random_code(void **unused)
{
	LB_CLEANUP(lb_bare_code_release) struct lb_bare_code code = {0};
	static uint8_t noise[20000];
	uint64_t seed = 1;
	size_t found = 0;

	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = next_random(&seed);
	assert_true(lb_bare_code_add(
		&code, (struct lb_code_span){0x1000, lb_cursor_over(noise, sizeof(noise))}));
	assert_true(lb_bare_code_finish(&code));
	for (uint64_t pc = 0xff0; pc < 0x1010 + sizeof(noise); pc++) {
		struct lb_row row;
		size_t work = 0;

		found += lb_bare_code_row(&code, pc, pc % 2, &row, &work);
		assert_true(work < 40000);
	}
	assert_true(found > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_the_tables_of_libc),
		cmocka_unit_test(survives_random_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
