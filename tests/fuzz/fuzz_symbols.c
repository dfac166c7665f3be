/* An ELF file's names: symbol tables, the PLT, MiniDebugInfo, notes and the debuglink. */
#include "base/shortage.h"
#include "elf/debug/debug_file.h"
#include "elf/fingerprint.h"
#include "elf/open.h"
#include "fuzz.h"
#include "mutation.h"

#define MAX_LOOKUPS 400

/* The recorder packs names and a reader of perf.data does not. They must agree. */
static void compare_names(struct lb_binary *packed, struct lb_binary *unpacked, size_t size)
{
	for (uint64_t offset = 0; offset < size; offset += size / MAX_LOOKUPS + 1) {
		const char *name = lb_binary_name(packed, offset);
		const char *same = lb_binary_name(unpacked, offset);

		REQUIRE(name ? same && *name && strcmp(name, same) == 0 : !same);
		REQUIRE(lb_binary_function_start(packed, offset) <= offset);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	LB_AUTOCLOSE int fd = fuzz_file(data, size);
	LB_OWNED(lb_binary) packed = NULL;
	LB_OWNED(lb_binary) unpacked = NULL;
	struct lb_fingerprint fingerprint;

	fuzz_refused(lb_binary_fingerprint(fd, &fingerprint));
	/* With no root to search, the debuglink is parsed and leads nowhere. */
	REQUIRE(lb_binary_find_debug_file(fd, &(struct lb_debug_search){"/bin/app"}) < 0);
	if (fuzz_refused(lb_binary_open_with_debug_file(fd, -1, &packed)))
		return 0;
	REQUIRE_OK(lb_binary_open_unpacked(fd, -1, &unpacked));
	REQUIRE(strspn(lb_binary_build_id(packed), "0123456789abcdef") ==
		strlen(lb_binary_build_id(packed)));
	compare_names(packed, unpacked, size);
	REQUIRE(lb_take_shortage() != EBADMSG); /* whatever the file, its pieces pass the check */
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	static const char *const sections[] = {
		".symtab",	  ".strtab",   ".dynsym",
		".dynstr",	  ".plt",      ".plt.sec",
		".plt.got",	  ".rela.plt", ".rela.dyn",
		".gnu_debuglink", ".shstrtab", ".note.gnu.build-id",
		".gnu_debugdata", NULL,
	};

	return one_in(&seed, 3) ? mutate_laid_out(data, size, max_size, seed)
				: mutate_elf(data, size, max_size, sections, seed);
}
