#include <lzma.h>

#include "elf/symbols/symbol_sources.h"

/* Assembly routines often have no size. None that is believed runs longer than this. */
#define MAX_UNSIZED_FUNCTION (4 * LB_KIB)
#define MAX_MINI_DEBUG_SIZE (32 * LB_MIB)
/* What `xz -9` needs. Only as much of it as the data fills is ever touched. */
#define MAX_XZ_MEMORY (80 * LB_MIB)

static bool read_symbol(struct lb_elf_window *window, size_t index, GElf_Sym *symbol)
{
	bool wide = lb_elf_is_64_bit(window->file);
	size_t size = wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
	struct lb_cursor cursor = lb_elf_window_at(window, index * size, size);

	symbol->st_name = lb_cursor_u32(&cursor);
	if (!wide) {
		symbol->st_value = lb_cursor_u32(&cursor);
		symbol->st_size = lb_cursor_u32(&cursor);
	}
	symbol->st_info = lb_cursor_u8(&cursor);
	symbol->st_other = lb_cursor_u8(&cursor);
	symbol->st_shndx = lb_cursor_u16(&cursor);
	if (wide) {
		symbol->st_value = lb_cursor_u64(&cursor);
		symbol->st_size = lb_cursor_u64(&cursor);
	}
	/* The lowest bit of a 32-bit Arm function's address selects the instruction set. */
	if (window->file->header.e_machine == EM_ARM)
		symbol->st_value &= ~1UL;
	return !cursor.failed;
}

/* The bytes of code from the symbol to the end of its section; 0 if it is not in code. */
static uint64_t room_for(const struct lb_elf_file *file, const GElf_Sym *symbol)
{
	if (symbol->st_shndx >= file->sections.count)
		return 0;

	const GElf_Shdr *section = &file->sections.items[symbol->st_shndx].header;

	if (!(section->sh_flags & SHF_EXECINSTR))
		return 0;
	return lb_sub_or_zero(section->sh_size, symbol->st_value - section->sh_addr);
}

static enum lb_symbol_rank rank_of(const GElf_Sym *symbol)
{
	switch (GELF_ST_BIND(symbol->st_info)) {
	case STB_LOCAL:
		return LB_RANK_LOCAL;
	case STB_WEAK:
		return LB_RANK_WEAK;
	default:
		return LB_RANK_GLOBAL;
	}
}

/* Gives the position of the strings in the store. */
static bool add_strings(struct lb_symbol_table *table, struct lb_elf_file *file,
			const GElf_Shdr *strings, uint32_t *position)
{
	char last;

	*position = lb_name_store_end(&table->names);
	lb_name_store_expect(&table->names, strings->sh_size);
	return strings->sh_type == SHT_STRTAB && !(strings->sh_flags & SHF_COMPRESSED) &&
	       strings->sh_size &&
	       lb_elf_read(file, strings->sh_offset + strings->sh_size - 1, &last, 1) && !last &&
	       lb_elf_stream(file, strings->sh_offset, strings->sh_size, lb_name_store_append,
			     &table->names);
}

void lb_add_elf_symbols(struct lb_symbol_table *table, struct lb_elf_file *file,
			uint32_t section_type)
{
	const struct lb_elf_section *section = lb_elf_section_of_type(file, section_type);
	const struct lb_elf_section *strings =
		section ? lb_elf_section_at(file, section->header.sh_link) : NULL;
	/* Where static functions are listed too, the next symbol is the next function. */
	bool lists_static_functions = false;
	struct lb_elf_window window;
	uint32_t names;
	GElf_Sym entry = {0};

	if (!strings || section->header.sh_flags & SHF_COMPRESSED ||
	    !add_strings(table, file, &strings->header, &names))
		return;
	lb_elf_window_init(&window, file, section->header.sh_offset, section->header.sh_size);
	for (size_t i = 0; read_symbol(&window, i, &entry); i++) {
		unsigned type = GELF_ST_TYPE(entry.st_info);
		bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
		uint64_t room = LB_MIN(room_for(file, &entry), LB_MAX_FUNCTION_SIZE);

		if ((!is_function && type != STT_NOTYPE) || !room || entry.st_size > room ||
		    !entry.st_name || entry.st_name >= strings->header.sh_size)
			continue;

		struct lb_symbol symbol = {
			.start = entry.st_value,
			.name = names + entry.st_name,
			.size = entry.st_size,
			.rank = rank_of(&entry),
		};

		lists_static_functions |= is_function && symbol.rank == LB_RANK_LOCAL;
		if (is_function && !symbol.size && lists_static_functions) {
			symbol.size = LB_MIN(room, MAX_UNSIZED_FUNCTION);
			symbol.size_is_limit = true;
		}
		lb_symbol_table_add(table, symbol);
	}
}

struct inflater {
	lzma_stream stream;
	lzma_ret status;
	struct lb_buffer image;
};

static void inflate_chunk(void *context, const void *bytes, size_t size)
{
	struct inflater *inflater = context;
	lzma_stream *stream = &inflater->stream;

	stream->next_in = bytes;
	stream->avail_in = size;
	while (inflater->status == LZMA_OK && (stream->avail_in || !stream->avail_out)) {
		stream->next_out = lb_buffer_reserve(&inflater->image, LB_ELF_WINDOW_SIZE);
		stream->avail_out = LB_ELF_WINDOW_SIZE;
		if (!stream->next_out)
			inflater->status = LZMA_MEM_ERROR;
		else if (inflater->image.size > MAX_MINI_DEBUG_SIZE)
			inflater->status = LZMA_MEMLIMIT_ERROR;
		else
			inflater->status = lzma_code(stream, LZMA_RUN);
		inflater->image.size = stream->total_out;
	}
}

void lb_add_mini_debug_symbols(struct lb_symbol_table *table, struct lb_elf_file *file)
{
	const struct lb_elf_section *packed = lb_elf_section_named(file, ".gnu_debugdata");
	struct inflater inflater = {.stream = LZMA_STREAM_INIT};
	struct lb_elf_file *inner = NULL;

	if (!packed)
		return;
	inflater.status = lzma_stream_decoder(&inflater.stream, MAX_XZ_MEMORY, 0);
	if (packed->header.sh_size > MAX_MINI_DEBUG_SIZE)
		inflater.status = LZMA_MEMLIMIT_ERROR;
	else
		lb_elf_stream(file, packed->header.sh_offset, packed->header.sh_size, inflate_chunk,
			      &inflater);
	lzma_end(&inflater.stream);
	if (inflater.status == LZMA_MEMLIMIT_ERROR)
		file->left_out = "its .gnu_debugdata unpacks past the limit of 32 MiB";
	if (inflater.status == LZMA_MEM_ERROR)
		lb_elf_file_fail(file, ENOMEM);
	if (inflater.status == LZMA_STREAM_END)
		lb_error_free(
			lb_elf_file_open_image(inflater.image.bytes, inflater.image.size, &inner));
	if (inner)
		lb_add_elf_symbols(table, inner, SHT_SYMTAB);
	lb_elf_file_free(inner);
	lb_buffer_release(&inflater.image);
}
