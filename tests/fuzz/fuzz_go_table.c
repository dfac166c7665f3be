/* An ELF file with Go's table of functions. */
#include "elf/symbols/go_table.h"
#include "fuzz.h"
#include "mutation.h"

#define MAX_LOOKUPS 32

static void look_up(struct lb_symbol_table *symbols, const struct lb_go_frames *frames,
		    uint64_t address)
{
	const struct lb_symbol *symbol = lb_symbol_table_find(symbols, address);
	const char *name = symbol ? lb_symbol_table_name(symbols, symbol) : NULL;
	uint32_t size;

	REQUIRE(!symbol || address - symbol->start < symbol->size);
	REQUIRE(!name || strlen(name) < LB_MAX_SYMBOL_SIZE);
	REQUIRE(!lb_go_frame_size(frames, &(struct lb_lookup){address}, &size) ||
		size <= INT32_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	LB_AUTOCLOSE int fd = fuzz_file(data, size);
	LB_OWNED(lb_elf_file) file = NULL;
	LB_CLEANUP(lb_symbol_table_release) struct lb_symbol_table symbols = {0};
	struct lb_go_frames frames = {0};

	if (fuzz_refused(lb_elf_file_open(fd, &file)))
		return 0;
	symbols.names.unpacked = frames.functions.names.unpacked = size % 16;
	lb_read_go_table(file, &symbols, &frames);
	/* Each function takes a row and a record. */
	REQUIRE(symbols.symbols.count <= size / 8);
	REQUIRE(frames.functions.symbols.count <= symbols.symbols.count);
	REQUIRE_OK(lb_symbol_table_finish(&symbols));
	REQUIRE_OK(lb_symbol_table_finish(&frames.functions));
	for (size_t i = 0; i < LB_MIN(symbols.symbols.count, MAX_LOOKUPS); i++) {
		struct lb_symbol symbol = symbols.symbols.items[i];

		look_up(&symbols, &frames, symbol.start);
		look_up(&symbols, &frames, symbol.start + symbol.size - 1);
	}
	lb_symbol_table_release(&frames.functions);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	static const char *const sections[] = {".gopclntab", ".data.rel.ro", ".go.module", NULL};

	return mutate_elf(data, size, max_size, sections, seed);
}
