/*
 * Go's pclntab: a header, the names, and a sorted list of (entry point, position of a record that
 * holds the name's offset), closed by the end of the last function. Since Go 1.18 entry points are
 * 32-bit distances from the start of Go's code, which with cgo is not the start of .text.
 */
#include "elf/symbols/go_table.h"

#include "elf/relocations.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define PREAMBLE_SIZE 8
#define HEADER_WORDS 8
#define HEADER_ALIGNMENT 8
#define MAX_DEPTHS_SIZE 1024
/* In Go's moduledata, which starts with the table's address. */
#define MODULE_TEXT_WORD 22

struct go_table {
	struct lb_elf_file *file;
	struct lb_symbol_table *frames;
	struct lb_map stored_depths; /* functions share them; one more than the stored position */
	uint8_t instruction_size;
	bool wide;
	bool relative; /* entry points are distances from `text` */
	uint64_t address;
	uint64_t offset;
	uint64_t size; /* at most */
	uint64_t function_count;
	uint64_t text;
	/* Counted from the header. */
	uint64_t names;
	uint64_t names_end;
	uint64_t depths;
	uint64_t functions;
};

static size_t word_size(const struct go_table *go)
{
	return go->wide ? 8 : 4;
}

static bool parse_header(struct go_table *go, struct lb_cursor cursor)
{
	uint32_t magic = lb_cursor_u32(&cursor);

	if (magic != MAGIC_1_16 && magic != MAGIC_1_18 && magic != MAGIC_1_20)
		return false;

	uint16_t padding = lb_cursor_u16(&cursor);
	uint8_t instruction_size = lb_cursor_u8(&cursor), pointer_size = lb_cursor_u8(&cursor);

	go->instruction_size = instruction_size;
	go->relative = magic != MAGIC_1_16;
	go->function_count = lb_cursor_word(&cursor, go->wide);
	lb_cursor_word(&cursor, go->wide); /* the number of source files */
	go->text = go->relative ? lb_cursor_word(&cursor, go->wide) : 0;
	go->names = lb_cursor_word(&cursor, go->wide);
	go->names_end = lb_cursor_word(&cursor, go->wide);
	lb_cursor_word(&cursor, go->wide); /* the source files */
	go->depths = lb_cursor_word(&cursor, go->wide);
	go->functions = lb_cursor_word(&cursor, go->wide);
	return !cursor.failed && !padding && instruction_size <= 4 &&
	       pointer_size == word_size(go) && go->function_count <= LB_MAX_SYMBOLS &&
	       go->names < go->names_end && go->names_end <= go->functions &&
	       go->functions < go->size;
}

static bool find_in_section(struct go_table *go, const struct lb_elf_section *section)
{
	size_t header_size = PREAMBLE_SIZE + HEADER_WORDS * word_size(go);
	struct lb_elf_window window;

	if (!section)
		return false;
	lb_elf_window_init(&window, go->file, section->header.sh_offset, section->header.sh_size);
	for (uint64_t position = 0; position < window.size; position += HEADER_ALIGNMENT) {
		go->address = section->header.sh_addr + position;
		go->offset = window.start + position;
		go->size = window.size - position;
		if (parse_header(go, lb_elf_window_at(&window, position, header_size)))
			return true;
	}
	return false;
}

static bool find_table(struct go_table *go)
{
	/* A C linker that makes a position-independent program merges the table into its data. */
	return find_in_section(go, lb_elf_section_named(go->file, ".gopclntab")) ||
	       find_in_section(go, lb_elf_section_named(go->file, ".data.rel.ro.gopclntab")) ||
	       (lb_elf_section_named(go->file, ".go.buildinfo") &&
		find_in_section(go, lb_elf_section_named(go->file, ".data.rel.ro")));
}

static bool apply_relocation(void *value, const GElf_Rela *relocation)
{
	if (GELF_R_SYM(relocation->r_info))
		return true;
	*(uint64_t *)value = relocation->r_addend;
	return false;
}

/* Some linkers leave zero where the loader is going to put a pointer. */
static uint64_t read_pointer(const struct go_table *go, uint64_t address)
{
	uint64_t offset, value = 0;

	if (lb_elf_offset_of(go->file, address, &offset) &&
	    lb_elf_read(go->file, offset, &value, word_size(go)) && !value)
		lb_elf_visit_relocations(go->file, address, address, apply_relocation, &value);
	return value;
}

static uint64_t find_text(const struct go_table *go)
{
	/* Go 1.26 took the address out of the header, and gave moduledata a section. */
	const struct lb_elf_section *module = lb_elf_section_named(go->file, ".go.module");

	if (module && read_pointer(go, module->header.sh_addr) == go->address)
		return read_pointer(go, module->header.sh_addr + MODULE_TEXT_WORD * word_size(go));
	return read_pointer(go, go->address + PREAMBLE_SIZE + 2 * word_size(go));
}

/*
 * A function's depths are pairs of varints, a change and the number of instructions that it holds
 * for, closed by the only zero byte among them. So they can be stored as if they were a name.
 */
static void add_depths(struct go_table *go, struct lb_symbol function, uint32_t position)
{
	uint64_t stored = lb_map_get(&go->stored_depths, position);
	char depths[MAX_DEPTHS_SIZE];
	size_t size = LB_MIN(sizeof(depths), lb_sub_or_zero(go->functions, go->depths + position));

	if (!stored) {
		if (!position ||
		    !lb_elf_read(go->file, go->offset + go->depths + position, depths, size) ||
		    !memchr(depths, '\0', size))
			return;
		stored = 1 + (uint64_t)lb_name_store_add(&go->frames->names, depths);
		lb_map_put(&go->stored_depths, position, stored);
	}
	function.name = stored - 1;
	lb_symbol_table_add(go->frames, function);
}

/* False as soon as the table contradicts itself. */
static bool add_functions(struct go_table *go, struct lb_symbol_table *symbols, uint32_t names)
{
	bool wide = go->wide && !go->relative;
	size_t field_size = wide ? 8 : 4;
	struct lb_elf_window list, records;
	uint64_t previous_record = 0;

	lb_elf_window_init(&list, go->file, go->offset + go->functions, go->size - go->functions);
	lb_elf_window_init(&records, go->file, list.start, list.size);
	for (uint64_t i = 0; i < go->function_count; i++) {
		struct lb_cursor row = lb_elf_window_at(&list, 2 * i * field_size, 3 * field_size);
		uint64_t entry = lb_cursor_word(&row, wide), position = lb_cursor_word(&row, wide);
		uint64_t size = lb_cursor_word(&row, wide) - entry;
		struct lb_cursor record = lb_elf_window_at(&records, position, field_size + 16);
		uint64_t recorded_entry = lb_cursor_word(&record, wide);
		uint32_t name = lb_cursor_u32(&record);
		struct lb_symbol function = {go->text + entry, names + name, size,
					     LB_RANK_LANGUAGE};

		if (row.failed || record.failed || recorded_entry != entry ||
		    position <= previous_record || size > LB_MAX_FUNCTION_SIZE ||
		    name >= go->names_end - go->names)
			return false;
		previous_record = position;
		lb_symbol_table_add(symbols, function);
		/* The arguments' size, and where to resume after a panic. */
		lb_cursor_take(&record, 8);
		add_depths(go, function, lb_cursor_u32(&record));
	}
	return true;
}

void lb_read_go_table(struct lb_elf_file *file, struct lb_symbol_table *symbols,
		      struct lb_go_frames *frames)
{
	struct go_table go = {
		.file = file,
		.wide = lb_elf_is_64_bit(file),
		.frames = &frames->functions,
	};
	uint32_t names = lb_name_store_end(&symbols->names);
	size_t count = symbols->symbols.count;

	if (!find_table(&go))
		return;
	if (go.relative && !go.text)
		go.text = find_text(&go);
	if ((go.relative && !go.text) ||
	    !lb_elf_stream(file, go.offset + go.names, go.names_end - go.names,
			   lb_name_store_append, &symbols->names))
		return;
	lb_name_store_add(&symbols->names, "");
	frames->instruction_size = go.instruction_size;
	if (!add_functions(&go, symbols, names)) {
		symbols->symbols.count = count;
		lb_symbol_table_release(&frames->functions);
	}
	lb_map_release(&go.stored_depths);
}

bool lb_go_frame_size(const struct lb_go_frames *frames, struct lb_lookup *lookup, uint32_t *size)
{
	const struct lb_symbol *function = lb_symbol_table_look_up(&frames->functions, lookup);
	char depths[LB_MAX_SYMBOL_SIZE];
	uint32_t depth = -1;

	if (!function)
		return false;
	lb_name_store_get(&frames->functions.names, function->name, depths);

	struct lb_cursor cursor = lb_cursor_over(depths, strlen(depths));

	for (uint64_t end = function->start; lb_lookup_reaches(lookup, end) && !cursor.failed;) {
		uint32_t zigzag = lb_cursor_varint(&cursor);

		depth += zigzag >> 1 ^ -(zigzag & 1);
		end += lb_cursor_varint(&cursor) * frames->instruction_size;
	}
	*size = depth;
	return !cursor.failed && depth <= INT32_MAX;
}
