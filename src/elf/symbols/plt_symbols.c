/*
 * Linkers order and shape PLT entries as they please, so counting entries gives wrong names. But
 * every entry jumps through a slot of the GOT, and the slot's relocation says where to.
 */
#include "elf/relocations.h"
#include "elf/symbols/symbol_sources.h"

#define MAX_PLT_SIZE (2 * LB_MIB)
#define MAX_STUBS 100000
#define STUB_SIZE 16
#define USUAL_NAME_SIZE 128
#define MAX_COPY_SIZE (512 * LB_KIB)
#define SUFFIX "@plt"

struct stub {
	uint64_t start;
	uint64_t size;
	uint64_t slot;
	uint32_t name;
	bool named;
};

struct section_copy {
	const struct lb_elf_section *section;
	uint8_t *bytes; /* NULL where it is read chunk by chunk */
};

struct plt_reader {
	struct section_copy symbols, strings;
	struct lb_symbol_table *table;
	struct lb_elf_file *file;
	LB_VECTOR(struct stub) stubs;
	struct lb_map by_slot; /* one more than the stub's index */
	uint64_t lowest_slot, highest_slot;
	bool sorted;
};

/* Says whether a stub starts at the cursor, and fills in its slot and its greatest size. */
typedef bool stub_decoder(struct lb_cursor code, struct stub *stub);

static inline bool skip(struct lb_cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);

	return lb_cursor_left(code) >= size && memcmp(code->next, bytes, size) == 0 &&
	       lb_cursor_take(code, size);
}

static bool decode_x86_64(struct lb_cursor code, struct stub *stub)
{
	const uint8_t *start = code.next;

	skip(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
	if (skip(&code, "\x41\xbb"))	 /* mov $index, %r11d, from mold */
		lb_cursor_u32(&code);
	skip(&code, "\xf2");	      /* bnd */
	if (!skip(&code, "\xff\x25")) /* jmp *distance(%rip) */
		return false;

	int32_t distance = lb_cursor_u32(&code);

	stub->slot = stub->start + (code.next - start) + distance;
	stub->size = STUB_SIZE;
	return !code.failed;
}

static bool decode_arm64(struct lb_cursor code, struct stub *stub)
{
	uint64_t landing_pad = skip(&code, "\x5f\x24\x03\xd5") ? 4 : 0; /* bti c */
	uint32_t page = lb_cursor_u32(&code), load = lb_cursor_u32(&code);

	/* adrp x16, PAGE; ldr x17, [x16, OFFSET] */
	if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return false;

	uint64_t pages = (page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3);

	pages -= (pages & 1 << 20) << 1;
	stub->slot = ((stub->start + landing_pad) & ~0xfffUL) + (pages << 12) +
		     (load >> 10 & 0xfff) * sizeof(uint64_t);
	stub->size = STUB_SIZE + landing_pad;
	return true;
}

static void add_stub(struct plt_reader *reader, struct stub stub)
{
	size_t count = reader->stubs.count;
	struct stub *previous = count ? &reader->stubs.items[count - 1] : NULL;

	if (previous && stub.start - previous->start < previous->size) {
		if (previous->slot == stub.slot)
			return;
		previous->size = stub.start - previous->start;
	}
	reader->lowest_slot = LB_MIN(reader->lowest_slot, stub.slot);
	reader->highest_slot = LB_MAX(reader->highest_slot, stub.slot);
	if (count < MAX_STUBS && lb_vector_push(&reader->stubs, stub))
		lb_map_put(&reader->by_slot, stub.slot, count + 1);
}

static void find_stubs(struct plt_reader *reader, const GElf_Shdr *section)
{
	bool x86 = reader->file->header.e_machine == EM_X86_64;
	stub_decoder *decode = x86 ? decode_x86_64 : decode_arm64;
	struct lb_elf_window window;

	lb_elf_window_init(&window, reader->file, section->sh_offset, section->sh_size);
	for (uint64_t position = 0; position < section->sh_size; position += x86 ? 8 : 4) {
		uint64_t room = section->sh_size - position;
		struct stub stub = {.start = section->sh_addr + position};

		if (decode(lb_elf_window_at(&window, position, LB_MIN(room, STUB_SIZE)), &stub)) {
			stub.size = LB_MIN(stub.size, room);
			add_stub(reader, stub);
		}
	}
}

/* Two system calls a stub would be most of the cost of opening a binary. */
static void copy_section(struct lb_elf_file *file, struct section_copy *copy,
			 const struct lb_elf_section *section)
{
	copy->section = section;
	if (!section || section->header.sh_size > MAX_COPY_SIZE)
		return;
	copy->bytes = malloc(section->header.sh_size + 1);
	if (copy->bytes &&
	    !lb_elf_read(file, section->header.sh_offset, copy->bytes, section->header.sh_size))
		free(LB_STEAL(copy->bytes));
}

/* Reads as much of `size` bytes as the section has, and gives their number. */
static size_t read_section(struct lb_elf_file *file, const struct section_copy *copy,
			   uint64_t position, void *bytes, size_t size)
{
	size = LB_MIN(size, lb_sub_or_zero(copy->section->header.sh_size, position));
	if (size && copy->bytes)
		memcpy(bytes, copy->bytes + position, size);
	else if (size &&
		 !lb_elf_read(file, copy->section->header.sh_offset + position, bytes, size))
		return 0;
	return size;
}

static bool read_string(struct plt_reader *reader, uint64_t position, char *text, size_t size)
{
	size = read_section(reader->file, &reader->strings, position, text, size);
	return size && memchr(text, '\0', size) && text[0];
}

static bool read_imported_name(struct plt_reader *reader, uint64_t index, char *name, size_t size)
{
	Elf64_Sym symbol;

	return reader->strings.section &&
	       read_section(reader->file, &reader->symbols, index * sizeof(symbol), &symbol,
			    sizeof(symbol)) == sizeof(symbol) &&
	       (read_string(reader, symbol.st_name, name, USUAL_NAME_SIZE) ||
		read_string(reader, symbol.st_name, name, size));
}

static const char *indirect_function_name(struct plt_reader *reader, const GElf_Rela *relocation)
{
	uint32_t type = GELF_R_TYPE(relocation->r_info);

	if (type != R_X86_64_IRELATIVE && type != R_AARCH64_IRELATIVE)
		return NULL;
	if (!reader->sorted)
		lb_symbol_table_sort(reader->table);
	reader->sorted = true;

	const struct lb_symbol *chooser = lb_symbol_table_at(reader->table, relocation->r_addend);

	return chooser ? lb_symbol_table_name(reader->table, chooser) : NULL;
}

static void name_stub(struct plt_reader *reader, const GElf_Rela *relocation)
{
	uint64_t number = lb_map_get(&reader->by_slot, relocation->r_offset);
	uint64_t symbol = GELF_R_SYM(relocation->r_info);
	char imported[LB_MAX_SYMBOL_SIZE - sizeof(SUFFIX)];
	const char *name = NULL;

	if (!number)
		return;
	lb_map_remove(&reader->by_slot, relocation->r_offset);
	if (!symbol)
		name = indirect_function_name(reader, relocation);
	else if (read_imported_name(reader, symbol, imported, sizeof(imported)))
		name = imported;
	if (!name)
		return;
	reader->stubs.items[number - 1].name = lb_name_store_end(&reader->table->names);
	reader->stubs.items[number - 1].named = true;
	lb_name_store_append(&reader->table->names, name, strlen(name));
	lb_name_store_add(&reader->table->names, SUFFIX);
}

static bool take_relocation(void *context, const GElf_Rela *relocation)
{
	struct plt_reader *reader = context;

	name_stub(reader, relocation);
	return reader->by_slot.count > 0;
}

static void name_stubs(struct plt_reader *reader)
{
	struct lb_elf_file *file = reader->file;
	const struct lb_elf_section *symbols = lb_elf_section_of_type(file, SHT_DYNSYM);

	copy_section(file, &reader->symbols, symbols);
	copy_section(file, &reader->strings,
		     symbols ? lb_elf_section_at(file, symbols->header.sh_link) : NULL);
	lb_elf_visit_relocations(file, reader->lowest_slot, reader->highest_slot, take_relocation,
				 reader);
	free(reader->symbols.bytes);
	free(reader->strings.bytes);
}

void lb_add_plt_symbols(struct lb_symbol_table *table, struct lb_elf_file *file)
{
	static const char *const section_names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
	struct plt_reader reader = {.table = table, .file = file, .lowest_slot = UINT64_MAX};

	if (file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_AARCH64)
		return;
	for (size_t i = 0; i < LB_COUNT(section_names); i++) {
		const struct lb_elf_section *section = lb_elf_section_named(file, section_names[i]);

		if (section && section->header.sh_size <= MAX_PLT_SIZE)
			find_stubs(&reader, &section->header);
	}
	if (reader.stubs.count)
		name_stubs(&reader);
	lb_vector_for_each(stub, &reader.stubs)
		if (stub->named)
			lb_symbol_table_add(table, (struct lb_symbol){.start = stub->start,
								      .name = stub->name,
								      .size = stub->size,
								      .rank = LB_RANK_GLOBAL});
	lb_vector_release(&reader.stubs);
	lb_map_release(&reader.by_slot);
}
