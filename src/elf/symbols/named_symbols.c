#include "elf/symbols/named_symbols.h"

#include "base/collections/map.h"

#define MAX_NAME 256
#define MAX_MATCHES 16384
/* A file could hold nothing but near misses. Node.js takes a twentieth of this. */
#define MAX_COMPARISONS 200000000
#define FILTER_BITS 13

struct pattern {
	const char *text;
	size_t length;
	bool is_prefix;
};

struct search {
	struct lb_elf_file *file;
	struct lb_buffer *found;
	LB_VECTOR(struct pattern) patterns;
	bool may_start[1 << FILTER_BITS]; /* by a hash of four bytes */
	uint64_t comparisons;
	struct lb_map matches; /* positions in the table of strings */
	struct lb_elf_window window;
};

static size_t filter_slot(const void *text)
{
	uint32_t start;

	memcpy(&start, text, sizeof(start));
	return start * 0x9e3779b1 >> (32 - FILTER_BITS);
}

static void add_pattern(struct search *search, const char *text, size_t length)
{
	bool is_prefix = text[length - 1] == '*';

	if (!lb_vector_push(&search->patterns,
			    (struct pattern){text, length - is_prefix, is_prefix}))
		search->found->failed = true;
	search->may_start[filter_slot(text)] = true;
}

/* `text` has `size` bytes. */
static bool is_wanted(struct search *search, const char *text, size_t size)
{
	search->comparisons += search->patterns.count;
	lb_vector_for_each(pattern, &search->patterns)
		if (pattern->length < size && (pattern->is_prefix || !text[pattern->length]) &&
		    !memcmp(text, pattern->text, pattern->length))
			return true;
	return false;
}

static void put(struct search *search, const char *name, uint64_t value, uint64_t size,
		bool is_offset)
{
	if (search->found->size + MAX_NAME + 3 * sizeof(value) > LB_MAX_NAMED_SYMBOLS_SIZE)
		return;
	lb_buffer_put_string(search->found, name);
	lb_buffer_put(search->found, &value, sizeof(value));
	lb_buffer_put(search->found, &size, sizeof(size));
	lb_buffer_put(search->found, &(uint8_t){is_offset}, 1);
}

/* At every byte, since a linker lets a name be the tail of a longer one. */
static void match_strings(struct search *search, const GElf_Shdr *strings)
{
	const size_t stride = LB_ELF_WINDOW_SIZE - MAX_NAME;

	lb_elf_window_init(&search->window, search->file, strings->sh_offset, strings->sh_size);
	for (uint64_t start = 0; start < strings->sh_size && search->comparisons < MAX_COMPARISONS;
	     start += stride) {
		struct lb_cursor part =
			lb_elf_window_at(&search->window, start,
					 LB_MIN(strings->sh_size - start, LB_ELF_WINDOW_SIZE));
		const char *text = (const char *)part.next;
		size_t size = lb_cursor_left(&part);

		for (size_t i = 0; i < stride && i + sizeof(uint32_t) <= size; i++)
			if (search->may_start[filter_slot(text + i)] &&
			    search->matches.count < MAX_MATCHES &&
			    is_wanted(search, text + i, size - i) &&
			    !lb_map_put(&search->matches, start + i, true))
				search->found->failed = true;
	}
}

static void search_table(struct search *search, uint32_t type)
{
	struct lb_elf_file *file = search->file;
	const struct lb_elf_section *table = lb_elf_section_of_type(file, type);
	const struct lb_elf_section *strings =
		table ? lb_elf_section_at(file, table->header.sh_link) : NULL;

	if (!strings)
		return;
	lb_map_clear(&search->matches);
	match_strings(search, &strings->header);
	lb_elf_window_init(&search->window, file, table->header.sh_offset, table->header.sh_size);
	for (uint64_t at = 0; search->matches.count; at += sizeof(Elf64_Sym)) {
		struct lb_cursor cursor = lb_elf_window_at(&search->window, at, sizeof(Elf64_Sym));
		char name[MAX_NAME];
		Elf64_Sym symbol;

		if (cursor.failed)
			break;
		memcpy(&symbol, cursor.next, sizeof(symbol));
		if (symbol.st_shndx == SHN_UNDEF || !lb_map_get(&search->matches, symbol.st_name))
			continue;
		lb_map_remove(&search->matches, symbol.st_name);

		size_t size = LB_MIN(sizeof(name), strings->header.sh_size - symbol.st_name);

		if (lb_elf_read(file, strings->header.sh_offset + symbol.st_name, name, size) &&
		    name[0] && memchr(name, '\0', size))
			put(search, name, symbol.st_value, symbol.st_size,
			    ELF64_ST_TYPE(symbol.st_info) == STT_TLS);
	}
}

void lb_find_named_symbols(struct lb_elf_file *file, const char *wanted, struct lb_buffer *found)
{
	struct search search = {file, found};

	/* No reader knows a 32-bit layout. */
	if (!lb_elf_is_64_bit(file) || !*wanted)
		return;
	for (size_t length; *wanted; wanted += length + !!wanted[length])
		if ((length = strcspn(wanted, "\n")) >= sizeof(uint32_t))
			add_pattern(&search, wanted, length);
	lb_vector_for_each(section, &file->sections)
		if (section->name[0] == '.' && section->header.sh_flags & SHF_ALLOC &&
		    strlen(section->name) < MAX_NAME &&
		    is_wanted(&search, section->name, strlen(section->name) + 1))
			put(&search, section->name, section->header.sh_addr,
			    section->header.sh_size, false);
	search_table(&search, SHT_DYNSYM);
	search_table(&search, SHT_SYMTAB);
	lb_vector_release(&search.patterns);
	lb_map_release(&search.matches);
}
