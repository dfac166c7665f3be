/* A JIT's perf map, which must read the same whole as while it grows. Then as kallsyms. */
#include "base/io/file.h"
#include "binary/lines.h"
#include "elf/jit_text.h"
#include "fuzz.h"
#include "languages/perf_map/map.h"
#include "resolve/kernel/kallsyms.h"

#define PIECES 3
#define MAX_LOOKUPS 64

static void grow(struct lb_jit_map *map, const uint8_t *data, size_t size)
{
	LB_AUTOCLOSE int fd = fuzz_file(NULL, 0);

	for (size_t piece = 1; piece <= PIECES; piece++) {
		REQUIRE(lb_write_all_at(fd, data, size * piece / PIECES, 0));
		lb_jit_map_update(map, &lb_jit_text_parser, fd, NULL, 0);
	}
	REQUIRE(!lb_jit_map_update(map, &lb_jit_text_parser, fd, NULL, 0));
}

/* A name is the text of a line, or the start of a long one. */
static void check_name(const char *name, const uint8_t *data, size_t size)
{
	REQUIRE(*name && !strchr(name, '\n') && strlen(name) < LB_MAX_LINE_SIZE);
	REQUIRE(memmem(data, size, name, strlen(name)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	LB_AUTOCLOSE int fd = fuzz_file(data, size);
	LB_AUTOFREE char *text = strndup((const char *)data, size);
	LB_OWNED(lb_jit_map) whole = NULL;
	LB_OWNED(lb_jit_map) grown = NULL;
	LB_OWNED(lb_kernel_symbols) kernel = NULL;
	char *rest = text;

	REQUIRE_OK(lb_jit_map_new(&whole));
	REQUIRE_OK(lb_jit_map_new(&grown));
	REQUIRE_OK(lb_kernel_symbols_read_unpacked(fd, &kernel));
	lb_jit_map_update(whole, &lb_jit_text_parser, fd, NULL, 0);
	grow(grown, data, size);
	REQUIRE(lb_jit_map_memory(whole) == lb_jit_map_memory(grown));
	for (size_t i = 0; rest && i < MAX_LOOKUPS; i++) {
		uint64_t address = strtoull(strsep(&rest, "\n"), NULL, 16) + i % 2;
		const char *name = lb_jit_map_name(whole, address, 0, &(bool){0}), *module;
		const char *same = lb_jit_map_name(grown, address, 0, &(bool){0});

		REQUIRE(name ? same && strcmp(name, same) == 0 : !same);
		if (name)
			check_name(name, data, size);
		if (lb_kernel_symbols_find(kernel, address, &name, &module))
			REQUIRE(strlen(name) + strlen(module ?: "") < LB_MAX_LINE_SIZE);
	}
	return 0;
}
