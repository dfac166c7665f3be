#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/text.h"
#include "check.h"
#include "elf/elf_file.h"
#include "elf/jit_text.h"
#include "languages/perf_map/map.h"
#include "resolve/kernel/kallsyms.h"
#include "symbols/demangle.h"
#include "symbols/name_store.h"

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
	static uint32_t positions[400000];
	char name[LB_MAX_SYMBOL_SIZE], expected[64];

	for (size_t i = 0; i < LB_COUNT(positions); i++) {
		snprintf(expected, sizeof(expected), "a_rather_long_function_name_%zu", i);
		positions[i] = lb_name_store_add(&store, expected);
	}
	lb_name_store_trim(&store);
	assert_true(lb_name_store_memory(&store) < lb_name_store_end(&store) * 3 / 4);
	for (size_t i = 0; i < LB_COUNT(positions); i += 13) {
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

/* A perf map that is measured after each write, as the recorder does. */
struct watched {
	int fd;
	struct lb_jit_map *map;
	struct lb_jit_growth growth;
};

static void unwatch(struct watched *watched)
{
	lb_close(&watched->fd);
	lb_jit_map_free(watched->map);
	lb_vector_release(&watched->growth.sizes);
}

/* Gives a time at which the file is known to be as it is now. */
static uint64_t measure(struct watched *watched)
{
	struct statx status;
	uint64_t time = 0;

	for (int look = 0; look < 2; look++) {
		time = lb_now();

		uint64_t asked = lb_now();

		assert_int_equal(statx(watched->fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status),
				 0);
		assert_true(lb_jit_growth_add(&watched->growth, &status, asked));
	}
	return time;
}

static uint64_t write_lines(struct watched *watched, const char *text)
{
	append(watched->fd, text);
	return measure(watched);
}

static bool update(struct watched *watched, uint64_t needed_since)
{
	struct lb_jit_growth growth = {0};

	if (!watched->map)
		assert_ok(lb_jit_map_new(&watched->map));
	lb_jit_growth_move(&growth, &watched->growth);

	bool changed = lb_jit_map_update(watched->map, &lb_jit_text_parser, watched->fd, &growth,
					 needed_since);

	lb_vector_release(&growth.sizes);
	return changed;
}

/* "?" where it may have had several. */
static const char *jit_name(const struct lb_jit_map *map, uint64_t address, uint64_t time)
{
	bool ambiguous = false;

	return lb_jit_map_name(map, address, time, &ambiguous) ?: ambiguous ? "?" : "-";
}

static void jit_map_grows_and_skips_rubbish(void **state)
{
	LB_CLEANUP(unwatch) struct watched it = {file_with("")};
	uint64_t time = write_lines(&it, "1000 100 old\n0x2000 0X1A void A.b(int)\r\nrubbish\n"
					 "ffffffffffffffff 10 wraps\n10000000000000000 1 long\n"
					 "3000 0 empty\n4000 10\n1080 10 ne");

	assert_true(update(&it, 0));
	assert_false(update(&it, 0));
	assert_string_equal(jit_name(it.map, 0x1080, time), "old");
	assert_string_equal(jit_name(it.map, 0x1100, time), "-");
	assert_string_equal(jit_name(it.map, 0x2019, time), "void A.b(int)");
	for (uint64_t address = 0; address < 0x5000; address += 0x1000)
		assert_int_equal(*jit_name(it.map, address, time) == '-',
				 address != 0x1000 && address != 0x2000);
	time = write_lines(&it, "w\n");
	assert_true(update(&it, 0));
	assert_string_equal(jit_name(it.map, 0x1080, time), "new");
	assert_string_equal(jit_name(it.map, 0x1000, time), "-");
}

static void jit_map_gives_the_name_of_the_time(void **state)
{
	LB_CLEANUP(unwatch) struct watched it = {file_with("")};
	uint64_t first = write_lines(&it, "1000 100 first\n2000 10 lasting\n"), between = lb_now();
	uint64_t second = write_lines(&it, "1000 10 second\n2000 10 lasting\n");
	uint64_t third = write_lines(&it, "1000 100 third\n");

	assert_true(update(&it, 0));
	assert_string_equal(jit_name(it.map, 0x1000, first), "first");
	assert_string_equal(jit_name(it.map, 0x1000, between), "?");
	assert_string_equal(jit_name(it.map, 0x1080, between), "first");
	assert_string_equal(jit_name(it.map, 0x2000, between), "lasting");
	assert_string_equal(jit_name(it.map, 0x1000, second), "second");
	assert_string_equal(jit_name(it.map, 0x1000, third), "third");

	/* A sample that comes later than any was expected. */
	write_lines(&it, "3000 10 other\n");
	assert_true(update(&it, third));
	assert_string_equal(jit_name(it.map, 0x1000, first), "-");
	assert_string_equal(jit_name(it.map, 0x2000, first), "lasting");
}

static void jit_map_without_times_names_what_it_lists_once(void **state)
{
	LB_AUTOCLOSE int fd = file_with("1000 100 wide\n1000 10 narrow\n1080 10 beside\n"
					"2000 10 same\n2000 20 same\n");
	LB_OWNED(lb_jit_map) map = NULL;

	assert_ok(lb_jit_map_new(&map));
	assert_true(lb_jit_map_update(map, &lb_jit_text_parser, fd, NULL, 0));
	assert_string_equal(jit_name(map, 0x1000, 0), "?");
	assert_string_equal(jit_name(map, 0x1080, 0), "?");
	assert_string_equal(jit_name(map, 0x1040, 0), "wide");
	assert_string_equal(jit_name(map, 0x2000, 0), "same");
}

static void jit_map_starts_again_when_rewritten(void **state)
{
	static const char *const versions[] = {
		"9000 10 kept\n1000 10 first\n8000 10 a\n", "9000 10 kept\n2000 10 b\n8000 10 b\n",
		"9000 10 kept\n3000 10 c\n8000 10 longer than before\n"};
	LB_CLEANUP(unwatch) struct watched it = {file_with("")};

	for (size_t i = 0; i < LB_COUNT(versions); i++) {
		uint64_t before = lb_now();

		assert_int_equal(ftruncate(it.fd, 0), 0);

		uint64_t after = write_lines(&it, versions[i]);

		assert_true(update(&it, 0));
		assert_string_equal(jit_name(it.map, 0x1000 * i, after), "-");
		assert_string_not_equal(jit_name(it.map, 0x1000 * (i + 1), after), "-");
		assert_string_equal(jit_name(it.map, 0x8000, before), i ? "-" : "a");
		assert_string_equal(jit_name(it.map, 0x9000, before), "kept");
	}
}

static void jit_map_reads_only_the_end_of_a_huge_file(void **state)
{
	LB_CLEANUP(unwatch) struct watched it = {file_with("")};
	uint64_t early = write_lines(&it, "1000 10 early\n");

	assert_true(update(&it, 0));
	assert_int_equal(ftruncate(it.fd, 1024 * LB_GIB), 0);

	uint64_t late = write_lines(&it, "\n2000 10 late\n");

	assert_true(update(&it, 0));
	assert_true(lb_jit_map_is_partial(it.map));
	assert_string_equal(jit_name(it.map, 0x1000, late), "-");
	assert_string_equal(jit_name(it.map, 0x2000, late), "late");
	assert_string_equal(jit_name(it.map, 0x2000, early), "-");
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
		cmocka_unit_test(jit_map_grows_and_skips_rubbish),
		cmocka_unit_test(jit_map_gives_the_name_of_the_time),
		cmocka_unit_test(jit_map_without_times_names_what_it_lists_once),
		cmocka_unit_test(jit_map_starts_again_when_rewritten),
		cmocka_unit_test(jit_map_reads_only_the_end_of_a_huge_file),
		cmocka_unit_test(a_file_that_shrinks_is_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
