#include "elf/debug/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/collections/intern.h"
#include "elf/debug/dwarf_scopes.h"
#include "elf/symbols/symbol_sources.h"
#include "symbols/demangle.h"

/* libdw holds every debug section in memory, inflated. */
#define MAX_DWARF_SIZE (4 * LB_GIB)
/* Compression makes real DWARF three to ten times smaller. */
#define MAX_EXPANSION 50
#define FREE_EXPANSION (16 * LB_MIB)

struct debug_file {
	int fd;
	struct lb_elf_file *file;
	Dwarf *dwarf;
};

struct lb_source_lines {
	struct debug_file main;
	struct debug_file supplement;
	char supplement_id[LB_ELF_BUILD_ID_SIZE];
	const char *problem;
	struct lb_symbol_table symbols;
	struct lb_dwarf_scopes scopes;
	struct lb_strings names;
};

static struct lb_error *open_debug_file(struct debug_file *debug, int fd)
{
	debug->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (debug->fd < 0)
		return lb_error_os(errno, "cannot keep the file open");
	LB_TRY(lb_elf_file_open(debug->fd, &debug->file));
	debug->file->is_optional = true;
	return NULL;
}

static void close_debug_file(struct debug_file *debug)
{
	dwarf_end(debug->dwarf);
	lb_elf_file_free(debug->file);
	lb_close(&debug->fd);
}

/* libdw also inflates sections without "debug" in their names, such as .gdb_index. */
static uint64_t dwarf_size(struct lb_elf_file *file)
{
	uint64_t total = 0;

	lb_vector_for_each(section, &file->sections)
		if (strstr(section->name, "debug") || strstr(section->name, "gdb_index"))
			total += LB_MIN(lb_elf_unpacked_size(file, section), MAX_DWARF_SIZE + 1);
	return total;
}

/* Gives the reason for a failure. */
static const char *begin_dwarf(struct debug_file *debug)
{
	uint64_t size = dwarf_size(debug->file);

	if (size > MAX_DWARF_SIZE)
		return "more than 4 GiB of DWARF";
	if (size > FREE_EXPANSION && size / MAX_EXPANSION > debug->file->size)
		return "its DWARF unpacks to over 50 times the size of the file";
	debug->dwarf = dwarf_begin_elf(debug->file->elf, DWARF_C_READ, NULL);
	return debug->dwarf ? NULL : dwarf_errmsg(-1);
}

static void read_supplement_id(struct lb_source_lines *lines)
{
	const char *path;
	const void *id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(lines->main.dwarf, &path, &id);

	for (ssize_t i = 0; i < LB_MIN(size, LB_ELF_BUILD_ID_SIZE / 2); i++)
		snprintf(lines->supplement_id + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);
}

struct lb_error *lb_source_lines_open(int fd, struct lb_source_lines **result)
{
	LB_OWNED(lb_source_lines) lines = calloc(1, sizeof(*lines));

	if (!lines)
		return lb_error_no_memory();
	lines->supplement.fd = -1;
	LB_TRY(open_debug_file(&lines->main, fd));

	struct lb_elf_file *file = lines->main.file;

	lb_add_elf_symbols(&lines->symbols, file, SHT_SYMTAB);
	LB_TRY(lb_symbol_table_finish(&lines->symbols));
	lines->problem = begin_dwarf(&lines->main);
	if (lines->main.dwarf) {
		read_supplement_id(lines);
		lb_dwarf_scopes_init(&lines->scopes, lines->main.dwarf);
		if (!lines->scopes.unit_ranges.count)
			lines->problem = "its DWARF is corrupt, or describes no code";
	}
	*result = LB_STEAL(lines);
	return NULL;
}

void lb_source_lines_free(struct lb_source_lines *lines)
{
	if (!lines)
		return;
	lb_dwarf_scopes_release(&lines->scopes);
	lb_symbol_table_release(&lines->symbols);
	lb_strings_release(&lines->names);
	close_debug_file(&lines->main);
	close_debug_file(&lines->supplement);
	free(lines);
}

const char *lb_source_lines_problem(const struct lb_source_lines *lines)
{
	return lines->problem;
}

const char *lb_source_lines_supplement_id(const struct lb_source_lines *lines)
{
	return lines->supplement_id;
}

void lb_source_lines_supplement(struct lb_source_lines *lines, int fd)
{
	LB_OWNED(lb_error) error = open_debug_file(&lines->supplement, fd);

	if (!error && !begin_dwarf(&lines->supplement))
		dwarf_setalt(lines->main.dwarf, lines->supplement.dwarf);
}

static const char *keep(struct lb_source_lines *lines, const char *name)
{
	lb_id id = name ? lb_strings_add(&lines->names, name, strlen(name)) : 0;

	return id ? lb_strings_get(&lines->names, id) : NULL;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *function_name(struct lb_source_lines *lines, Dwarf_Die *function)
{
	const char *symbol = text_of(function, DW_AT_linkage_name);
	char demangled[LB_MAX_DEMANGLED_SIZE];

	if (!symbol)
		symbol = text_of(function, DW_AT_MIPS_linkage_name);
	if (symbol && lb_demangle(symbol, demangled))
		return keep(lines, demangled);
	return text_of(function, DW_AT_name);
}

static struct lb_source_frame place_of(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int line;

	if (!row || dwarf_lineno(row, &line) != 0 || line <= 0)
		return (struct lb_source_frame){0};
	return (struct lb_source_frame){.file = dwarf_linesrc(row, NULL, NULL), .line = line};
}

static struct lb_source_frame place_of_call(Dwarf_Die *unit, Dwarf_Die *inlined)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word file, line;

	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
	    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
	    dwarf_getsrcfiles(unit, &files, NULL) != 0)
		return (struct lb_source_frame){0};
	return (struct lb_source_frame){.file = dwarf_filesrc(files, file, NULL, NULL),
					.line = line};
}

size_t lb_source_lines_find(struct lb_source_lines *lines, uint64_t address,
			    struct lb_source_frame frames[LB_MAX_INLINE_DEPTH])
{
	struct lb_dwarf_range *unit = lb_dwarf_find_unit(&lines->scopes, address);
	const struct lb_symbol *symbol = lb_symbol_table_find(&lines->symbols, address);
	/* Left to itself, libdw would take any file at the supplement's path, of any build. */
	bool complete = !lines->supplement_id[0] || lines->supplement.dwarf;
	Dwarf_Die functions[LB_MAX_INLINE_DEPTH];
	size_t depth = 0, count = 0;

	frames[0] = unit ? place_of(&unit->die, address) : (struct lb_source_frame){0};
	if (unit && complete)
		depth = lb_dwarf_find_functions(&lines->scopes, unit, address, functions,
						LB_COUNT(functions));
	for (; depth > 1; depth--) {
		frames[count].function = function_name(lines, &functions[depth - 1]);
		count += frames[count].function != NULL;
		frames[count] = place_of_call(&unit->die, &functions[depth - 1]);
	}
	if (symbol)
		frames[count].function = keep(lines, lb_symbol_table_name(&lines->symbols, symbol));
	else if (depth)
		frames[count].function = function_name(lines, &functions[0]);
	return count + 1;
}
