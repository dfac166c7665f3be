#include "languages/v8/positions.h"

#include "languages/v8/heap.h"
#include "languages/v8/scripts.h"

#define MAX_TABLE (256 * LB_KIB)
#define MAX_INLININGS 1024
#define MAX_EXITS 8192

/* Deoptimization data has these after its serial number. */
enum {
	DEOPT_FUNCTION = 1,
	DEOPT_INLININGS,
	DEOPT_EXIT_START,
	DEOPT_EAGER_COUNT,
	DEOPT_LAZY_COUNT
};

enum {
	INLINING_SIZE = 16,
	JUMP_SIZE = 6,
	EXIT_SIZE = 4,
	EXIT_RELOCATIONS_SIZE = 21,
	SAFEPOINTS_HEADER = 16
};

/* A place in the script of the function, or of one that is inlined into it. */
struct place {
	uint32_t position; /* UINT32_MAX where unknown */
	uint32_t inlining;
};

static const struct place nowhere = {UINT32_MAX, LB_V8_NOT_INLINED};

struct decoder {
	struct lb_vm *vm;
	struct lb_v8_positions table;
	const struct lb_vm_code *script;
	const struct lb_vm_code **inlined_scripts;
};

/* Both are stored one higher, so that 0 is none. */
static struct place unpack(uint64_t bits)
{
	return (struct place){(bits >> 1 & 0x3fffffff) - 1, (bits >> 31 & 0xffff) - 1};
}

static uint32_t line_at(const struct decoder *decoder, struct place place)
{
	if (place.inlining == LB_V8_NOT_INLINED)
		return lb_v8_line(decoder->script, place.position);
	if (place.inlining < decoder->table.inlining_count)
		return lb_v8_line(decoder->inlined_scripts[place.inlining], place.position);
	return 0;
}

static void reserve(struct lb_vm *vm, struct lb_v8_positions *table, size_t capacity)
{
	table->items = lb_vm_scratch(vm, (capacity + 1) * sizeof(*table->items));
	table->capacity = table->items ? capacity : 0;
}

static void append(struct lb_v8_positions *table, struct lb_v8_position position)
{
	while (table->count && table->items[table->count - 1].offset >= position.offset)
		table->count--;

	const struct lb_v8_position *last = table->count ? &table->items[table->count - 1] : NULL;

	if (table->count < table->capacity &&
	    (!last || last->line != position.line || last->inlining != position.inlining))
		table->items[table->count++] = position;
}

static void add_place(struct decoder *decoder, uint32_t offset, struct place place)
{
	append(&decoder->table,
	       (struct lb_v8_position){offset, line_at(decoder, place), place.inlining});
}

static uint64_t read_zigzag(struct lb_cursor *cursor)
{
	uint64_t bits = lb_cursor_varint(cursor);

	return bits >> 1 ^ -(bits & 1);
}

/* Pairs of steps. The first is complemented where it is no statement's; offsets count from -1. */
static void decode_steps(struct decoder *decoder, struct lb_cursor steps)
{
	bool is_cut = lb_cursor_left(&steps) == MAX_TABLE;
	uint64_t bits = 0;
	uint32_t offset = -1;

	while (lb_cursor_left(&steps)) {
		int64_t step = read_zigzag(&steps);

		offset += step < 0 ? ~step : step;
		bits += read_zigzag(&steps);
		add_place(decoder, offset == UINT32_MAX ? 0 : offset, unpack(bits));
	}
	if (is_cut)
		add_place(decoder, offset, nowhere);
}

struct lb_v8_positions lb_v8_bytecode_positions(struct lb_vm *vm, uint64_t table,
						struct lb_v8_function_id function)
{
	struct lb_cursor steps = lb_v8_bytes(vm, table, MAX_TABLE);
	struct decoder decoder = {.vm = vm, .script = lb_v8_script_of(vm, function)};

	reserve(vm, &decoder.table, lb_cursor_left(&steps) / 2 + 1);
	decode_steps(&decoder, steps);
	return decoder.table;
}

/* The first four opcodes are prefixes, which double or quadruple the width of operands. */
static void skip_bytecode(const struct lb_v8_layout *layout, struct lb_cursor *bytecode)
{
	unsigned opcode = lb_cursor_u8(bytecode), row = 0;

	if (opcode < 4) {
		row = 1 + opcode % 2;
		opcode = lb_cursor_u8(bytecode);
	}
	if (opcode < layout->opcode_count)
		lb_cursor_take(bytecode,
			       layout->bytecode_sizes[row * layout->opcode_count + opcode] - 1);
	else
		lb_cursor_fail(bytecode);
}

/* The table has the size of the prologue, and then of each bytecode's instructions. */
struct lb_v8_positions lb_v8_baseline_positions(struct lb_vm *vm,
						const struct lb_v8_code_header *code)
{
	const struct lb_v8_layout *layout = lb_v8_layout(vm);
	uint64_t array = lb_v8_bytecode_in(vm, code->data);
	uint32_t length = lb_v8_integer(vm, array, LB_V8_ARRAY_LENGTH);
	size_t size = LB_MIN(length, MAX_TABLE);
	struct lb_cursor sizes = lb_v8_bytes(vm, code->positions, MAX_TABLE);
	struct lb_cursor bytecode = lb_cursor_over(
		size ? lb_vm_copy(vm, array - 1 + layout->at.bytecode_data, size) : NULL, size);
	struct lb_v8_positions table = {0};

	reserve(vm, &table, lb_cursor_left(&sizes));
	for (uint32_t offset = 0; lb_cursor_left(&sizes);) {
		uint32_t at = size - lb_cursor_left(&bytecode);

		offset += lb_cursor_varint(&sizes);
		skip_bytecode(layout, &bytecode);
		append(&table, (struct lb_v8_position){offset, bytecode.failed ? UINT32_MAX : at,
						       LB_V8_NOT_INLINED});
	}
	return table;
}

/* Optimized code */

static uint64_t deopt_field(struct lb_vm *vm, uint64_t data, unsigned index)
{
	return lb_v8_element(vm, data, lb_v8_layout(vm)->at.deopt_serial + index);
}

uint32_t lb_v8_optimization_serial(struct lb_vm *vm, uint64_t data)
{
	return deopt_field(vm, data, 0) >> 32;
}

struct lb_v8_function_id lb_v8_optimized_function(struct lb_vm *vm, uint64_t data)
{
	uint64_t shared = deopt_field(vm, data, DEOPT_FUNCTION);

	/* Later releases wrap it. */
	if (lb_v8_type(vm, shared) != lb_v8_layout(vm)->at.names.shared_type)
		shared = lb_v8_field(vm, shared, 8);
	return lb_v8_identify(vm, shared);
}

static void read_inlinings(struct decoder *decoder, uint64_t data, struct lb_v8_function_id outer)
{
	struct lb_vm *vm = decoder->vm;
	struct lb_v8_positions *table = &decoder->table;
	struct lb_cursor calls = lb_v8_bytes(vm, deopt_field(vm, data, DEOPT_INLININGS),
					     MAX_INLININGS * INLINING_SIZE);
	uint64_t literals = lb_v8_element(vm, data, lb_v8_layout(vm)->at.deopt_literals);
	size_t count = lb_cursor_left(&calls) / INLINING_SIZE;

	if (!count || !(table->inlinings = lb_vm_scratch(vm, count * sizeof(*table->inlinings))) ||
	    !(decoder->inlined_scripts = lb_vm_scratch(vm, count * sizeof(void *))))
		return;
	for (size_t i = 0; i < count; i++) {
		struct place call = unpack(lb_cursor_u64(&calls));
		uint32_t literal = lb_cursor_u64(&calls);
		struct lb_v8_function_id callee =
			literal == UINT32_MAX
				? outer
				: lb_v8_identify(vm, lb_v8_element(vm, literals, literal));

		if (call.inlining != LB_V8_NOT_INLINED && call.inlining >= i)
			return;
		decoder->inlined_scripts[i] = lb_v8_script_of(vm, callee);
		table->inlinings[table->inlining_count++] =
			(struct lb_v8_inlining){callee, line_at(decoder, call), call.inlining};
	}
}

/* The calls to the deoptimizer at the end of the code, with the place that each is for. */
struct exits {
	uint32_t start;
	uint32_t count;
	struct place *places;
};

/* Relocations are written backwards: a value, a step of the pc, and a byte for the kind. */
static uint32_t read_relocation(struct lb_cursor *cursor, size_t size, uint8_t *kind)
{
	uint32_t value = 0;

	while (size--)
		value = value << 8 | lb_cursor_u8(cursor);
	lb_cursor_u8(cursor);
	*kind = lb_cursor_u8(cursor);
	return value;
}

/* Each exit has four relocations. Their kinds are consecutive, though releases renumber them. */
static struct exits read_exits(struct lb_vm *vm, const struct lb_v8_code_header *code)
{
	uint64_t count = (deopt_field(vm, code->data, DEOPT_EAGER_COUNT) >> 32) +
			 (deopt_field(vm, code->data, DEOPT_LAZY_COUNT) >> 32);
	struct exits exits = {deopt_field(vm, code->data, DEOPT_EXIT_START) >> 32};

	if (!count || count > MAX_EXITS ||
	    !(exits.places = lb_vm_scratch(vm, count * sizeof(*exits.places))))
		return exits;
	while (exits.count < count)
		exits.places[exits.count++] = nowhere;

	struct lb_cursor cursor = lb_v8_bytes(vm, code->relocations, count * EXIT_RELOCATIONS_SIZE);

	for (;;) {
		uint8_t kinds[4];
		uint32_t index = read_relocation(&cursor, 4, &kinds[3]);
		struct place place;

		read_relocation(&cursor, 1, &kinds[2]); /* the reason */
		place.inlining = read_relocation(&cursor, 4, &kinds[1]);
		place.position = read_relocation(&cursor, 4, &kinds[0]);
		if (cursor.failed || index >= count || kinds[0] % 4 != 3 ||
		    kinds[1] != kinds[0] + 4 || kinds[2] != kinds[0] + 8 ||
		    kinds[3] != kinds[0] + 12)
			return exits;
		exits.places[index] = place;
	}
}

/*
 * Maglev keeps no positions, but each exit has one, and its calls and checks lead to exits. It lays
 * an inlined function out in one piece. So what lies between two such sites is in the innermost
 * function that holds both.
 */
struct sites {
	struct decoder *decoder;
	const struct exits *exits;
	const uint8_t *code;
	uint32_t size, scanned;
	uint32_t last_offset;
	struct place last;
};

static void add_site(struct sites *sites, uint32_t offset, struct place place)
{
	struct lb_v8_positions *table = &sites->decoder->table;
	struct lb_v8_position between = {sites->last_offset + 1, line_at(sites->decoder, place),
					 place.inlining};
	uint32_t other = sites->last.inlining;

	if (place.inlining != LB_V8_NOT_INLINED && place.inlining >= table->inlining_count)
		return;
	while (between.inlining != other) {
		if (other + 1 > between.inlining + 1) {
			other = table->inlinings[other].caller;
		} else {
			between.line = table->inlinings[between.inlining].line;
			between.inlining = table->inlinings[between.inlining].caller;
		}
	}
	append(table, between);
	add_place(sites->decoder, offset, place);
	sites->last_offset = offset;
	sites->last = place;
}

/* Adds the conditional jumps to exits, and the returns, that come before `end`. */
static void scan_to(struct sites *sites, uint32_t end)
{
	for (; sites->scanned < end && sites->scanned + JUMP_SIZE <= sites->size;
	     sites->scanned++) {
		const uint8_t *bytes = sites->code + sites->scanned;
		uint32_t target;

		memcpy(&target, bytes + 2, sizeof(target));
		target += sites->scanned + JUMP_SIZE - sites->exits->start;
		if (bytes[0] == 0x0f && bytes[1] >> 4 == 8 && target % EXIT_SIZE == 0 &&
		    target / EXIT_SIZE < sites->exits->count)
			add_site(sites, sites->scanned, sites->exits->places[target / EXIT_SIZE]);
		else if (lb_v8_leaves_frame(bytes))
			add_site(sites, sites->scanned, nowhere);
	}
}

static uint32_t read_sized(struct lb_cursor *cursor, unsigned size)
{
	uint64_t value = 0;

	for (unsigned i = 0; i < size; i++)
		value |= (uint64_t)lb_cursor_u8(cursor) << 8 * i;
	return value;
}

/* The table of safepoints follows the code. It has each call's return address and exit. */
static void decode_sites(struct decoder *decoder, const struct lb_v8_code_header *code,
			 const struct exits *exits)
{
	struct lb_vm *vm = decoder->vm;
	uint64_t table = code->start + code->size;
	uint64_t counts = lb_memory_u64(vm->memory, table + lb_v8_layout(vm)->at.safepoint_count);
	uint32_t count = counts, widths = counts >> 32;
	unsigned registers = widths >> 1 & 7, pc = widths >> 4 & 7, index = widths >> 7 & 7;
	uint64_t size = widths & 1 ? (uint64_t)count * (pc + index + pc + 1 + registers) : 0;
	struct sites sites = {decoder, exits, .size = code->size, .last = nowhere};

	if (size > MAX_TABLE || !exits->count || code->size > MAX_TABLE ||
	    !(sites.code = lb_vm_copy(vm, code->start, code->size)))
		return;

	struct lb_cursor entries =
		lb_cursor_over(size ? lb_vm_copy(vm, table + SAFEPOINTS_HEADER, size) : NULL, size);

	while (lb_cursor_left(&entries)) {
		uint32_t call = read_sized(&entries, pc) - 1,
			 exit = read_sized(&entries, index) - 1;

		lb_cursor_take(&entries, pc + 1 + registers);
		scan_to(&sites, call);
		if (exit < exits->count)
			add_site(&sites, call, exits->places[exit]);
	}
	scan_to(&sites, exits->start);
	add_place(decoder, sites.last_offset + 1, nowhere);
}

struct lb_v8_positions lb_v8_optimized_positions(struct lb_vm *vm,
						 const struct lb_v8_code_header *code,
						 struct lb_v8_function_id function, bool is_maglev)
{
	struct decoder decoder = {.vm = vm, .script = lb_v8_script_of(vm, function)};
	struct lb_cursor steps = lb_v8_bytes(vm, code->positions, is_maglev ? 0 : MAX_TABLE);
	struct exits exits = read_exits(vm, code);

	read_inlinings(&decoder, code->data, function);
	reserve(vm, &decoder.table,
		(is_maglev ? LB_MIN(code->size, MAX_TABLE) : lb_cursor_left(&steps)) / 2 +
			exits.count + 4);
	if (is_maglev)
		decode_sites(&decoder, code, &exits);
	else
		decode_steps(&decoder, steps);

	/* When code is given up, its frames are made to return to their exits instead. */
	if (exits.start && exits.start < code->size) {
		add_place(&decoder, exits.start - 1, nowhere);
		for (uint32_t i = 0; i < exits.count; i++)
			add_place(&decoder, exits.start + i * EXIT_SIZE - 1, exits.places[i]);
	}
	return decoder.table;
}
