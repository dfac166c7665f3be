#include "elf/symbols/named_symbols.h"

#define MAX_NAME 256
#define MAX_MATCHES 16384
/* A file could hold nothing but near misses. */
#define MAX_COMPARISONS 200000000
#define FILTER_BITS 13
#define WORD_BITS 64

struct pattern {
	const char *text;
	size_t length;
	bool is_prefix;
	uint16_t next; /* in its slot of `first` */
};

struct search {
	struct lb_elf_file *file;
	struct lb_buffer *found;
	LB_VECTOR(struct pattern) patterns;
	uint16_t first[1 << FILTER_BITS]; /* a pattern's number from 1, by a hash of four bytes */
	uint64_t comparisons;
	const GElf_Shdr *strings;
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
	uint16_t *first = &search->first[filter_slot(text)];

	if (lb_vector_push(&search->patterns,
			   (struct pattern){text, length - is_prefix, is_prefix, *first}))
		*first = search->patterns.count;
	else
		search->found->failed = true;
}

/* `text` has `size` bytes. Names in C++ start alike, so a pattern's last byte is tried first. */
static bool is_wanted(struct search *search, const char *text, size_t size)
{
	for (size_t number = size < sizeof(uint32_t) ? 0 : search->first[filter_slot(text)]; number;
	     search->comparisons++) {
		const struct pattern *pattern = &search->patterns.items[number - 1];
		size_t length = pattern->length;

		if (length < size && text[length - 1] == pattern->text[length - 1] &&
		    (pattern->is_prefix || !text[length]) && !memcmp(text, pattern->text, length))
			return true;
		number = pattern->next;
	}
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

static bool next_defined(struct search *search, uint64_t *at, Elf64_Sym *symbol)
{
	do {
		struct lb_cursor cursor = lb_elf_window_at(&search->window, *at, sizeof(*symbol));

		if (cursor.failed)
			return false;
		memcpy(symbol, cursor.next, sizeof(*symbol));
		*at += sizeof(*symbol);
	} while (symbol->st_shndx == SHN_UNDEF || symbol->st_name >= search->strings->sh_size);
	return true;
}

static uint64_t bit_of(uint64_t position)
{
	return (uint64_t)1 << position % WORD_BITS;
}

static bool is_match(struct search *search, uint64_t position)
{
	struct lb_cursor text = lb_elf_window_at(
		&search->window, position, LB_MIN(search->strings->sh_size - position, MAX_NAME));

	return !text.failed && is_wanted(search, (const char *)text.next, lb_cursor_left(&text));
}

/* Clears the bits of the other names, and gives the number that are left. */
static size_t keep_matches(struct search *search, uint64_t *starts, size_t words)
{
	size_t count = 0;

	lb_elf_window_init(&search->window, search->file, search->strings->sh_offset,
			   search->strings->sh_size);
	for (size_t i = 0; i < words; i++) {
		for (uint64_t left = starts[i]; left; left &= left - 1) {
			uint64_t position = i * WORD_BITS + __builtin_ctzll(left);

			if (count < MAX_MATCHES && search->comparisons < MAX_COMPARISONS &&
			    is_match(search, position))
				count++;
			else
				starts[i] &= ~bit_of(position);
		}
	}
	return count;
}

static void put_symbol(struct search *search, const Elf64_Sym *symbol)
{
	char name[MAX_NAME];
	size_t size = LB_MIN(sizeof(name), search->strings->sh_size - symbol->st_name);

	if (lb_elf_read(search->file, search->strings->sh_offset + symbol->st_name, name, size) &&
	    name[0] && memchr(name, '\0', size))
		put(search, name, symbol->st_value, symbol->st_size,
		    ELF64_ST_TYPE(symbol->st_info) == STT_TLS);
}

/* Only the symbols tell where names start, since a linker lets one be the tail of a longer one. */
static void search_table(struct search *search, uint32_t type)
{
	struct lb_elf_file *file = search->file;
	const struct lb_elf_section *table = lb_elf_section_of_type(file, type);
	const struct lb_elf_section *strings =
		table ? lb_elf_section_at(file, table->header.sh_link) : NULL;

	if (!strings || strings->header.sh_size > LB_ELF_MAX_SECTION_SIZE ||
	    table->header.sh_size > LB_ELF_MAX_SECTION_SIZE)
		return;

	size_t words = strings->header.sh_size / WORD_BITS + 1;
	LB_AUTOFREE uint64_t *starts = calloc(words, sizeof(*starts));
	Elf64_Sym symbol;

	if (!starts) {
		search->found->failed = true;
		return;
	}
	search->strings = &strings->header;
	lb_elf_window_init(&search->window, file, table->header.sh_offset, table->header.sh_size);
	for (uint64_t at = 0; next_defined(search, &at, &symbol);)
		starts[symbol.st_name / WORD_BITS] |= bit_of(symbol.st_name);

	size_t left = keep_matches(search, starts, words);

	lb_elf_window_init(&search->window, file, table->header.sh_offset, table->header.sh_size);
	for (uint64_t at = 0; left && next_defined(search, &at, &symbol);) {
		uint64_t *word = &starts[symbol.st_name / WORD_BITS];

		if (!(*word & bit_of(symbol.st_name)))
			continue;
		*word &= ~bit_of(symbol.st_name);
		left--;
		put_symbol(search, &symbol);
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
	if (!search.patterns.items)
		return;
	lb_vector_for_each(section, &file->sections)
		if (section->name[0] == '.' && section->header.sh_flags & SHF_ALLOC &&
		    strlen(section->name) < MAX_NAME &&
		    is_wanted(&search, section->name, strlen(section->name) + 1))
			put(&search, section->name, section->header.sh_addr,
			    section->header.sh_size, false);
	search_table(&search, SHT_DYNSYM);
	search_table(&search, SHT_SYMTAB);
	lb_vector_release(&search.patterns);
}
