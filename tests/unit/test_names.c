#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "binary/elf_file.h"
#include "binary/jit_map.h"
#include "binary/kernel_symbols.h"
#include "binary/name_store.h"
#include "check.h"

static void append(int fd, const char *text)
{
	assert_true(lb_write_all_at(fd, text, strlen(text), lseek(fd, 0, SEEK_END)));
}

static int file_with(const char *text)
{
	int fd = memfd_create("names", MFD_CLOEXEC);

	append(fd, text);
	lseek(fd, 0, SEEK_SET);
	return fd;
}

static const char *demangled(const char *symbol)
{
	static char name[LB_MAX_DEMANGLED_SIZE];

	return lb_demangle(symbol, name) ? name : "-";
}

static void demangles_without_parameters_or_hashes(void **state)
{
	assert_string_equal(demangled("_ZNK4shop4CartIiE5totalEv"), "shop::Cart<int>::total");
	assert_string_equal(demangled("_ZN4core3fmt5write17h0123456789abcdefE"),
			    "core::fmt::write");
	assert_string_equal(demangled("_RNvNtCs1234_4shop4cart5total"), "shop::cart::total");
	assert_string_equal(demangled("_RNvC4shopu8gdel_5qa"), "shop::g\xc3\xb6"
							       "del");
	assert_string_equal(demangled("main"), "-");
	assert_string_equal(demangled("_ZN4shop"), "-");
}

/* Each of 35 template arguments is a pair of the one before. */
static void put_doubling_types(struct lb_buffer *symbol)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

	lb_buffer_printf(symbol, "1PIiiE");
	for (int i = 1; i < 35; i++)
		lb_buffer_printf(symbol, "S0_IS%c_S%c_E", digits[i], digits[i]);
}

static void survives_symbols_that_stand_for_gigabytes(void **state)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer symbol = {0};

	lb_buffer_printf(&symbol, "_Z1fI");
	put_doubling_types(&symbol);
	lb_buffer_printf(&symbol, "Evv");
	assert_true(lb_starts_with(demangled(lb_buffer_text(&symbol)), "f<P<int, int>, P<P<int"));
	assert_true(lb_ends_with(demangled(lb_buffer_text(&symbol)), "..."));

	lb_buffer_clear(&symbol);
	lb_buffer_printf(&symbol, "_Z1fIDpFv");
	put_doubling_types(&symbol);
	lb_buffer_printf(&symbol, "EEvv");
	assert_string_equal(demangled(lb_buffer_text(&symbol)), "-");
	assert_string_equal(demangled("_RNvC1a1bINvC1a1bFGzzzzzzzzzz_EuE"), "-");
}

static void stores_names_across_blocks(void **state)
{
	LB_CLEANUP(lb_name_store_release) struct lb_name_store store = {0};
	static uint32_t positions[20000];
	char name[LB_MAX_SYMBOL_SIZE], expected[64];

	for (size_t i = 0; i < LB_COUNT(positions); i++) {
		snprintf(expected, sizeof(expected), "a_rather_long_function_name_%zu", i);
		positions[i] = lb_name_store_add(&store, expected);
	}
	lb_name_store_trim(&store);
	assert_true(lb_name_store_memory(&store) < lb_name_store_end(&store) / 4);
	for (size_t i = 0; i < LB_COUNT(positions); i++) {
		snprintf(expected, sizeof(expected), "a_rather_long_function_name_%zu", i);
		lb_name_store_get(&store, positions[i], name);
		assert_string_equal(name, expected);
	}
	lb_name_store_get(&store, lb_name_store_end(&store), name);
	assert_string_equal(name, "");
}

static const char *kernel_name(struct lb_kernel_symbols *symbols, uint64_t address)
{
	static char text[128];
	const char *name, *module;

	if (!lb_kernel_symbols_find(symbols, address, &name, &module))
		return "-";
	snprintf(text, sizeof(text), "%s/%s", module ? module : "", name);
	return text;
}

static struct lb_kernel_symbols *kernel_from(const char *kallsyms)
{
	LB_AUTOCLOSE int fd = file_with(kallsyms);
	struct lb_kernel_symbols *symbols;

	assert_ok(lb_kernel_symbols_read(fd, &symbols));
	return symbols;
}

static const char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
			       "ffffffff81000000 T _stext\n"
			       "ffffffff81000000 T startup_64\n"
			       "ffffffff81000ff0 t __pfx_schedule\n"
			       "ffffffff81001000 T schedule\n"
			       "ffffffff81004000 T _etext\n"
			       "ffffffff82000000 D jiffies\n"
			       "ffffffffc0002100 t last.llvm.123\t[ext4]\n"
			       "ffffffffc0000000 t first\t[ext4]\n"
			       "ffffffffc0005000 d table\t[ext4]\n"
			       "ffffffffc0009000 t xfs_read\t[xfs]\n"
			       "ffffffffc0100000 t bpf_prog_1_one\t[bpf]\n"
			       "ffffffffc0100400 t bpf_prog_2_two\t[bpf]\n";

static void names_kernel_text_and_nothing_beyond(void **state)
{
	LB_OWNED(lb_kernel_symbols) symbols = kernel_from(kallsyms);

	assert_string_equal(kernel_name(symbols, 0xffffffff80ffffff), "-");
	assert_string_equal(kernel_name(symbols, 0xffffffff81000010), "/startup_64");
	assert_string_equal(kernel_name(symbols, 0xffffffff81003fff), "/schedule");
	assert_string_equal(kernel_name(symbols, 0xffffffff81004000), "-");
	assert_string_equal(kernel_name(symbols, 0xffffffff82000000), "-");
	assert_string_equal(kernel_name(symbols, 0xffffffffc00020ff), "ext4/first");
	assert_string_equal(kernel_name(symbols, 0xffffffffc0002fff), "ext4/last");
	assert_string_equal(kernel_name(symbols, 0xffffffffc0003000), "-");
	assert_string_equal(kernel_name(symbols, 0xffffffffc0005000), "-");
	assert_string_equal(kernel_name(symbols, 0xffffffffc0009010), "xfs/xfs_read");
	assert_string_equal(kernel_name(symbols, 0xffffffffc0200000), "-");
}

static void follows_bpf_programs(void **state)
{
	LB_OWNED(lb_kernel_symbols) symbols = kernel_from(kallsyms);

	lb_kernel_symbols_add(symbols, 0xffffffffc0100200, 0x40, "bpf_prog_3_new", "bpf");
	assert_string_equal(kernel_name(symbols, 0xffffffffc01001ff), "bpf/bpf_prog_1_one");
	assert_string_equal(kernel_name(symbols, 0xffffffffc0100200), "bpf/bpf_prog_3_new");
	assert_string_equal(kernel_name(symbols, 0xffffffffc0100240), "-");
	lb_kernel_symbols_remove(symbols, 0xffffffffc0100200);
	lb_kernel_symbols_remove(symbols, 0xffffffffc0100400);
	assert_string_equal(kernel_name(symbols, 0xffffffffc0100200), "-");
	assert_string_equal(kernel_name(symbols, 0xffffffffc0100410), "-");
}

static void hidden_kernel_addresses_give_no_names(void **state)
{
	LB_OWNED(lb_kernel_symbols)
	symbols = kernel_from("0000000000000000 T _stext\n0000000000000000 T schedule\n");

	assert_int_equal(lb_kernel_symbols_count(symbols), 0);
	assert_string_equal(kernel_name(symbols, 0xffffffff81000000), "-");
}

static const char *jit_name(const struct lb_jit_map *map, uint64_t address)
{
	return lb_jit_map_name(map, address) ?: "-";
}

static void jit_map_grows_and_the_newest_entry_wins(void **state)
{
	LB_AUTOCLOSE int fd = file_with("1000 100 old\n0x2000 0X1A void A.b(int)\r\nrubbish\n"
					"ffffffffffffffff 10 wraps\n10000000000000000 1 long\n"
					"3000 0 empty\n4000 10\n1080 10 ne");
	LB_OWNED(lb_jit_map) map = NULL;

	assert_ok(lb_jit_map_new(&map));
	assert_true(lb_jit_map_update(map, fd));
	assert_false(lb_jit_map_update(map, fd));
	assert_string_equal(jit_name(map, 0x1080), "old");
	assert_string_equal(jit_name(map, 0x1100), "-");
	assert_string_equal(jit_name(map, 0x2019), "void A.b(int)");
	for (uint64_t address = 0; address < 0x5000; address += 0x1000)
		assert_int_equal(!lb_jit_map_name(map, address),
				 address != 0x1000 && address != 0x2000);
	append(fd, "w\n");
	assert_true(lb_jit_map_update(map, fd));
	assert_string_equal(jit_name(map, 0x1080), "new");
	assert_string_equal(jit_name(map, 0x1000), "-");
}

static void jit_map_starts_again_when_rewritten(void **state)
{
	static const char *const versions[] = {"1000 10 first\n", "2000 10 b\n",
					       "3000 10 c\n5000 10 longer than before\n"};
	LB_AUTOCLOSE int fd = file_with("");
	LB_OWNED(lb_jit_map) map = NULL;

	assert_ok(lb_jit_map_new(&map));
	for (size_t i = 0; i < LB_COUNT(versions); i++) {
		assert_int_equal(ftruncate(fd, 0), 0);
		append(fd, versions[i]);
		assert_true(lb_jit_map_update(map, fd));
		assert_null(lb_jit_map_name(map, 0x1000 * i));
		assert_non_null(lb_jit_map_name(map, 0x1000 * (i + 1)));
	}
}

static void jit_map_reads_only_the_end_of_a_huge_file(void **state)
{
	LB_AUTOCLOSE int fd = file_with("1000 10 early\n");
	LB_OWNED(lb_jit_map) map = NULL;

	assert_ok(lb_jit_map_new(&map));
	assert_true(lb_jit_map_update(map, fd));
	assert_int_equal(ftruncate(fd, 1024 * LB_GIB), 0);
	append(fd, "\n2000 10 late\n");
	assert_true(lb_jit_map_update(map, fd));
	assert_true(lb_jit_map_is_partial(map));
	assert_string_equal(jit_name(map, 0x1000), "-");
	assert_string_equal(jit_name(map, 0x2000), "late");
}

static void a_file_that_shrinks_is_an_error(void **state)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer program = {0};
	LB_AUTOCLOSE int fd = file_with("");
	LB_OWNED(lb_elf_file) file = NULL;
	char byte;

	assert_true(lb_read_file(AT_FDCWD, "/proc/self/exe", LB_GIB, &program));
	assert_true(lb_write_all(fd, program.bytes, program.size));
	assert_ok(lb_elf_file_open(fd, &file));
	assert_int_equal(ftruncate(fd, 100), 0);
	assert_false(lb_elf_read(file, 200, &byte, 1));
	assert_fails(lb_elf_file_check(file), "shrank");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(demangles_without_parameters_or_hashes),
		cmocka_unit_test(survives_symbols_that_stand_for_gigabytes),
		cmocka_unit_test(stores_names_across_blocks),
		cmocka_unit_test(names_kernel_text_and_nothing_beyond),
		cmocka_unit_test(follows_bpf_programs),
		cmocka_unit_test(hidden_kernel_addresses_give_no_names),
		cmocka_unit_test(jit_map_grows_and_the_newest_entry_wins),
		cmocka_unit_test(jit_map_starts_again_when_rewritten),
		cmocka_unit_test(jit_map_reads_only_the_end_of_a_huge_file),
		cmocka_unit_test(a_file_that_shrinks_is_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
