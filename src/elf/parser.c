#include "binary/binary.h"

#include <sys/auxv.h>

#include "elf/debug/debug_file.h"
#include "elf/symbols/go_table.h"
#include "elf/symbols/symbol_sources.h"
#include "elf/unwind/sections.h"
#include "elf/unwind/table.h"
#include "elf/unwind/uncovered.h"

/* About what libelf keeps for each section header. */
#define LIBELF_SECTION_SIZE 320

struct lb_binary {
	struct lb_elf_file *file; /* its headers only, once the binary is open */
	void *image;		  /* the vdso's copy */
	struct lb_symbol_table symbols;
	struct lb_go_frames go_frames;
	struct lb_unwind_table *unwind_table;
	char build_id[LB_ELF_BUILD_ID_SIZE];
	uint16_t layout_hash;
	bool has_debug_file;
};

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

static struct lb_error *load_debug_file(struct lb_binary *binary, int fd)
{
	LB_OWNED(lb_elf_file) debug = lb_elf_file_open_optional(fd);

	if (!debug)
		return NULL;
	lb_add_elf_symbols(&binary->symbols, debug, lb_elf_section_of_type(debug, SHT_SYMTAB));
	binary->has_debug_file = true;
	binary->file->left_out = binary->file->left_out ?: find_oversized_table(debug);
	return lb_unwind_table_add_debug_file(binary->unwind_table, debug);
}

/* A whole .symtab repeats .dynsym, so a smaller one has been partly stripped. */
static bool is_stripped(const struct lb_elf_file *file)
{
	const struct lb_elf_section *all = lb_elf_section_of_type(file, SHT_SYMTAB);
	const struct lb_elf_section *exported = lb_elf_section_of_type(file, SHT_DYNSYM);

	return !all || (exported && exported->header.sh_size > all->header.sh_size);
}

static struct lb_error *load_symbols(struct lb_binary *binary, int debug_fd)
{
	struct lb_elf_file *file = binary->file;
	struct lb_symbol_table *table = &binary->symbols;

	lb_add_elf_symbols(table, file, lb_elf_section_of_type(file, SHT_SYMTAB));
	if (is_stripped(file) || !table->symbols.count) {
		LB_TRY(load_debug_file(binary, debug_fd));
		if (!binary->has_debug_file)
			lb_add_mini_debug_symbols(table, file);
		lb_add_elf_symbols(table, file, lb_elf_section_of_type(file, SHT_DYNSYM));
	}
	lb_read_go_table(file, table, &binary->go_frames);
	lb_add_plt_symbols(table, file);
	if (table->symbols.count == LB_MAX_SYMBOLS)
		file->left_out = "its functions are past the limit of 2,000,000";
	LB_TRY(lb_symbol_table_finish(&binary->go_frames.functions));
	return lb_symbol_table_finish(table);
}

static struct lb_error *load(struct lb_binary *binary, int debug_fd)
{
	struct lb_elf_file *file = binary->file;

	file->left_out = find_oversized_table(file);
	lb_elf_build_id(file, binary->build_id);
	binary->layout_hash = lb_elf_layout_hash(file);
	LB_TRY(lb_unwind_table_new(file, &binary->unwind_table));
	LB_TRY(load_symbols(binary, debug_fd));
	elf_cntl(file->elf, ELF_C_FDDONE);
	file->fd = -1;
	return lb_elf_file_check(file);
}

int lb_binary_find_debug_file(int fd, const struct lb_debug_search *search)
{
	LB_OWNED(lb_elf_file) file = lb_elf_file_open_optional(fd);

	return file && is_stripped(file) ? lb_find_debug_file(file, search) : -1;
}

static struct lb_error *open_files(int fd, int debug_fd, bool unpacked, struct lb_binary **result)
{
	LB_OWNED(lb_binary) binary = calloc(1, sizeof(*binary));

	if (!binary)
		return lb_error_no_memory();
	binary->symbols.names.unpacked = binary->go_frames.functions.names.unpacked = unpacked;
	LB_TRY(lb_elf_file_open(fd, &binary->file));
	LB_TRY(load(binary, debug_fd));
	*result = LB_STEAL(binary);
	return NULL;
}

struct lb_error *lb_binary_open_with_debug_file(int fd, int debug_fd, struct lb_binary **binary)
{
	return open_files(fd, debug_fd, false, binary);
}

struct lb_error *lb_binary_open_unpacked(int fd, int debug_fd, struct lb_binary **binary)
{
	return open_files(fd, debug_fd, true, binary);
}

struct lb_error *lb_binary_open(int fd, const struct lb_debug_search *search,
				struct lb_binary **binary)
{
	LB_AUTOCLOSE int debug_fd = search ? lb_binary_find_debug_file(fd, search) : -1;

	return lb_binary_open_with_debug_file(fd, debug_fd, binary);
}

struct lb_error *lb_binary_open_vdso(struct lb_binary **result)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return lb_error_new("the kernel provides no vdso");

	/* The section headers come last. */
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	LB_OWNED(lb_binary) binary = calloc(1, sizeof(*binary));

	if (binary)
		binary->image = malloc(size);
	if (!binary || !binary->image)
		return lb_error_no_memory();
	memcpy(binary->image, header, size);
	LB_TRY(lb_elf_file_open_image(binary->image, size, &binary->file));
	LB_TRY(load(binary, -1));
	*result = LB_STEAL(binary);
	return NULL;
}

void lb_binary_free(struct lb_binary *binary)
{
	if (!binary)
		return;
	lb_unwind_table_free(binary->unwind_table);
	lb_symbol_table_release(&binary->symbols);
	lb_symbol_table_release(&binary->go_frames.functions);
	lb_elf_file_free(binary->file);
	free(binary->image);
	free(binary);
}

const char *lb_binary_build_id(const struct lb_binary *binary)
{
	return binary->build_id;
}

uint16_t lb_binary_layout_hash(const struct lb_binary *binary)
{
	return binary->layout_hash;
}

const char *lb_binary_left_out(const struct lb_binary *binary)
{
	return binary->file->left_out;
}

size_t lb_binary_memory(const struct lb_binary *binary)
{
	return sizeof(*binary) + binary->file->sections.count * LIBELF_SECTION_SIZE +
	       lb_symbol_table_memory(&binary->symbols) +
	       lb_symbol_table_memory(&binary->go_frames.functions) +
	       lb_unwind_table_memory(binary->unwind_table);
}

bool lb_binary_address(const struct lb_binary *binary, uint64_t offset, uint64_t *address)
{
	lb_vector_for_each(segment, &binary->file->segments)
		if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	return false;
}

/* Where it has had to find the address's unwind entry, it sets *entry_start. */
static const struct lb_symbol *find_symbol(struct lb_binary *binary, uint64_t address,
					   uint64_t *entry_start)
{
	struct lb_extent entry_code = lb_unwind_table_uncovered(binary->unwind_table)->entry_code;
	const struct lb_symbol *symbol = lb_symbol_table_find(&binary->symbols, address);
	uint64_t start = entry_code.address;

	if (symbol && !symbol->size_is_limit)
		return symbol;
	if (lb_unwind_table_function_start(binary->unwind_table, address, &start))
		*entry_start = start;
	else if (address - entry_code.address >= entry_code.size)
		return symbol;
	if (symbol && symbol->start >= start)
		return symbol;
	/* A symbol that has no size borrows the extent that the unwinder knows for its code. */
	symbol = lb_symbol_table_at(&binary->symbols, start);
	return symbol && (!symbol->size || symbol->size_is_limit) ? symbol : NULL;
}

const char *lb_binary_name(struct lb_binary *binary, uint64_t offset)
{
	uint64_t address, start;
	const struct lb_symbol *symbol = lb_binary_address(binary, offset, &address)
						 ? find_symbol(binary, address, &start)
						 : NULL;

	return symbol ? lb_symbol_table_name(&binary->symbols, symbol) : NULL;
}

static uint64_t offset_of_start(uint64_t offset, uint64_t address, uint64_t start)
{
	return address - start > offset ? offset : offset - (address - start);
}

uint64_t lb_binary_function_start(struct lb_binary *binary, uint64_t offset)
{
	uint64_t address, start;

	if (!lb_binary_address(binary, offset, &address) ||
	    !lb_unwind_table_function_start(binary->unwind_table, address, &start))
		return offset;
	return offset_of_start(offset, address, start);
}

uint64_t lb_binary_function_key(struct lb_binary *binary, uint64_t offset)
{
	uint64_t address;

	if (!lb_binary_address(binary, offset, &address))
		return offset * 2;

	uint64_t start = address;
	const struct lb_symbol *symbol = find_symbol(binary, address, &start);

	return symbol ? (uint64_t)(symbol - binary->symbols.symbols.items) * 2 + 1
		      : offset_of_start(offset, address, start) * 2;
}

struct lb_unwind_table *lb_binary_unwind_table(struct lb_binary *binary)
{
	return binary->unwind_table;
}

bool lb_binary_go_frame_size(struct lb_binary *binary, uint64_t offset, uint32_t *size)
{
	uint64_t address;

	return lb_binary_address(binary, offset, &address) &&
	       lb_go_frame_size(&binary->go_frames, address, size);
}
