#include "elf/parser.h"

#include <sys/auxv.h>

#include "elf/symbols/named_symbols.h"
#include "elf/symbols/symbol_sources.h"

/* About what libelf keeps for each section header. */
#define LIBELF_SECTION_SIZE 320

static const char *find_oversized_table(struct lb_elf_file *file)
{
	lb_vector_for_each(section, &file->sections) {
		uint32_t type = section->header.sh_type;
		bool names = type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_STRTAB;
		bool unwinds = !strcmp(section->name, ".eh_frame") ||
			       !strcmp(section->name, ".debug_frame");

		if (names && section->header.sh_size > LB_ELF_MAX_SECTION_SIZE)
			return "a table of its symbols is past the limit of 256 MiB";
		if (unwinds && type != SHT_NOBITS &&
		    lb_elf_unpacked_size(file, section) > LB_MAX_UNWIND_SECTION)
			return "its unwind table is past the limit of 32 MiB";
	}
	return NULL;
}

static struct lb_error *load_stripped_symbols(struct lb_parser *parser, int debug_fd)
{
	LB_OWNED(lb_elf_file) debug = lb_elf_file_open_optional(debug_fd);
	struct lb_elf_file *file = parser->file;

	if (debug) {
		lb_add_elf_symbols(&parser->symbols, debug, SHT_SYMTAB);
		file->left_out = file->left_out ?: find_oversized_table(debug);
		LB_TRY(lb_unwind_table_add_debug_file(&parser->unwind, debug));
	} else {
		lb_add_mini_debug_symbols(&parser->symbols, file);
	}
	lb_add_elf_symbols(&parser->symbols, file, SHT_DYNSYM);
	return NULL;
}

static struct lb_error *load_symbols(struct lb_parser *parser, int debug_fd)
{
	struct lb_elf_file *file = parser->file;
	struct lb_symbol_table *table = &parser->symbols;

	lb_add_elf_symbols(table, file, SHT_SYMTAB);
	if (lb_elf_is_stripped(file) || !table->symbols.count)
		LB_TRY(load_stripped_symbols(parser, debug_fd));
	lb_read_go_table(file, table, &parser->go_frames);
	lb_add_plt_symbols(table, file);
	if (table->symbols.count == LB_MAX_SYMBOLS)
		file->left_out = "its functions are past the limit of 2,000,000";
	if (table->names.packed_size >= LB_NAME_STORE_MAX_MEMORY)
		file->left_out = "its names are past the limit of 32 MiB";
	LB_TRY(lb_symbol_table_finish(&parser->go_frames.functions));
	return lb_symbol_table_finish(table);
}

static struct lb_error *load(struct lb_parser *parser, int debug_fd)
{
	struct lb_elf_file *file = parser->file;

	file->left_out = find_oversized_table(file);
	lb_elf_build_id(file, parser->build_id);
	LB_TRY(lb_unwind_table_load(&parser->unwind, file));
	LB_TRY(load_symbols(parser, debug_fd));
	/* Go's code has rules of its own. */
	if (!parser->unwind.is_go &&
	    !lb_uncovered_load_assembly(&parser->unwind.uncovered, file, &parser->unwind.eh_frame,
					&parser->symbols))
		return lb_error_no_memory();
	elf_cntl(file->elf, ELF_C_FDDONE);
	file->fd = -1;
	return lb_elf_file_check(file);
}

struct lb_error *lb_parser_new(int fd, int debug_fd, bool unpacked, struct lb_parser **result)
{
	LB_OWNED(lb_parser) parser = calloc(1, sizeof(*parser));

	if (!parser)
		return lb_error_no_memory();
	parser->symbols.names.unpacked = parser->go_frames.functions.names.unpacked = unpacked;
	LB_TRY(lb_elf_file_open(fd, &parser->file));
	LB_TRY(load(parser, debug_fd));
	*result = LB_STEAL(parser);
	return NULL;
}

struct lb_error *lb_parser_new_for_vdso(struct lb_parser **result)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return lb_error_new("the kernel provides no vdso");

	/* The section headers come last. */
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	LB_OWNED(lb_parser) parser = calloc(1, sizeof(*parser));

	if (parser)
		parser->image = malloc(size);
	if (!parser || !parser->image)
		return lb_error_no_memory();
	memcpy(parser->image, header, size);
	LB_TRY(lb_elf_file_open_image(parser->image, size, &parser->file));
	LB_TRY(load(parser, -1));
	*result = LB_STEAL(parser);
	return NULL;
}

struct lb_error *lb_parser_find_names(struct lb_parser *parser, int fd, const char *wanted)
{
	parser->file->fd = fd;
	lb_find_named_symbols(parser->file, wanted, &parser->named_symbols);
	parser->file->fd = -1;
	return parser->named_symbols.failed ? lb_error_no_memory()
					    : lb_elf_file_check(parser->file);
}

void lb_parser_free(struct lb_parser *parser)
{
	if (!parser)
		return;
	lb_unwind_table_release(&parser->unwind);
	lb_symbol_table_release(&parser->symbols);
	lb_symbol_table_release(&parser->go_frames.functions);
	lb_elf_file_free(parser->file);
	lb_buffer_release(&parser->named_symbols);
	free(parser->image);
	free(parser);
}

size_t lb_parser_memory(const struct lb_parser *parser)
{
	return sizeof(*parser) + parser->file->sections.count * LIBELF_SECTION_SIZE +
	       parser->named_symbols.capacity + lb_symbol_table_memory(&parser->symbols) +
	       lb_symbol_table_memory(&parser->go_frames.functions) +
	       lb_unwind_table_memory(&parser->unwind);
}
