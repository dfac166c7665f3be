#include "languages/v8/code.h"

#include "base/clock.h"
#include "base/collections/hash.h"
#include "base/collections/search.h"
#include "languages/v8/heap.h"

#define CODE_ALIGNMENT 32
#define PAGE (256 * LB_KIB) /* no object crosses one, unless it is larger */
#define GRANULE 128	    /* addresses that share a note of where their code starts */
#define EMPTY_PAGE_TIME (10 * LB_SECOND)
/* A function's bytecode, and so its baseline code, is always the same. It may gain positions. */
#define UNOPTIMIZED_CHECK_TIME (5 * LB_SECOND)
#define LONGEST_ENTRY 128 /* the checks that come before a function makes its frame */

enum {
	STREAM_CODE = 8,
	STREAM_RELOCATIONS = 16,
	CODE_RELOCATIONS = 8,
	CODE_START = 40
};
enum {
	KIND_MASK = 15,
	REGEXP_KIND = 3
};

static struct lb_v8_position *positions_of(const struct lb_v8_code *code)
{
	return (struct lb_v8_position *)(code->inlinings + code->inlining_count);
}

struct lb_v8_position lb_v8_position_at(const struct lb_v8_code *code, uint32_t offset)
{
	const struct lb_v8_position *positions = positions_of(code);
	size_t before = LB_COUNT_BEFORE(code->position_count, i, positions[i].offset <= offset);

	if (before)
		return positions[before - 1];
	return (struct lb_v8_position){0, code->kind == LB_V8_BASELINE ? UINT32_MAX : 0,
				       LB_V8_NOT_INLINED};
}

/* `earlier` is the entry for the same code, if it is only being decoded again. */
static struct lb_v8_code *remember(struct lb_vm *vm, struct lb_v8_code head,
				   const struct lb_v8_positions *table,
				   const struct lb_v8_code *earlier)
{
	size_t inlinings = table->inlining_count * sizeof(*table->inlinings);
	size_t positions = table->count * sizeof(*table->items);
	struct lb_v8_code *code = lb_v8_remember(
		vm, head.kind == LB_V8_BYTECODE ? LB_V8_KEY_BYTECODE : LB_V8_KEY_CODE, head.start,
		NULL, sizeof(head) + inlinings + positions);

	if (!code)
		return NULL;
	*code = head;
	code->checked_at = vm->now;
	code->since = earlier ? earlier->since : lb_vm_clock(vm);
	code->closure = earlier ? earlier->closure : 0;
	code->inlining_count = table->inlining_count;
	code->position_count = table->count;
	if (inlinings)
		memcpy(code->inlinings, table->inlinings, inlinings);
	if (positions)
		memcpy(positions_of(code), table->items, positions);
	return code;
}

static struct lb_v8_code *keep(struct lb_vm *vm, struct lb_v8_code *code, bool is_unchecked)
{
	code->checked_at = vm->now;
	code->is_unchecked = is_unchecked;
	return code;
}

static bool is_recent(const struct lb_vm *vm, const struct lb_v8_code *code)
{
	return !code->is_partial && vm->now < code->checked_at + UNOPTIMIZED_CHECK_TIME;
}

/* Bytecode */

/* V8 makes the positions only once it needs them itself, so their address is the fingerprint. */
static struct lb_v8_code *read_bytecode(struct lb_vm *vm, uint64_t bytecode,
					struct lb_v8_function_id owner, struct lb_v8_code *known)
{
	uint64_t failures = lb_memory_failures(vm->memory);
	uint64_t table = lb_v8_field(vm, bytecode, lb_v8_layout(vm)->at.bytecode_positions);

	if (known && known->fingerprint == table && known->function.shared == owner.shared &&
	    !known->is_partial)
		return keep(vm, known, false);

	struct lb_v8_positions positions = lb_v8_bytecode_positions(vm, table, owner);
	struct lb_v8_code head = {
		.kind = LB_V8_BYTECODE,
		.start = bytecode,
		.fingerprint = table,
		.function = owner,
		.is_partial = lb_memory_failures(vm->memory) != failures,
	};

	return remember(vm, head, &positions, known);
}

struct lb_v8_code *lb_v8_find_bytecode(struct lb_vm *vm, uint64_t bytecode,
				       struct lb_v8_function_id owner)
{
	struct lb_v8_code *known = lb_v8_recall(vm, LB_V8_KEY_BYTECODE, bytecode);
	uint64_t failures = lb_memory_failures(vm->memory);

	if (known && owner.script && !lb_v8_same_function(owner, known->function)) {
		lb_v8_note_reuse(vm);
		known = NULL;
	}
	if (known && (known->checked_at == vm->now || (owner.script && is_recent(vm, known))))
		return known;
	if (known && !owner.script)
		owner = known->function;
	if (lb_v8_same_function(owner, lb_v8_identify(vm, owner.shared)) &&
	    lb_v8_owns_bytecode(vm, owner, bytecode))
		return read_bytecode(vm, bytecode, owner, known);
	if (!known)
		return NULL;
	if (lb_memory_failures(vm->memory) != failures)
		return keep(vm, known, true);
	lb_v8_note_reuse(vm);
	lb_vm_forget(vm, lb_v8_key(LB_V8_KEY_BYTECODE, bytecode));
	return NULL;
}

/* Machine code */

static bool read_header(struct lb_vm *vm, uint64_t start, struct lb_v8_code_header *header)
{
	const struct lb_v8_layout *layout = lb_v8_layout(vm);
	const struct lb_v8_release *at = &layout->at;
	uint64_t stream = start - at->stream_header + 1, code = stream;

	if (lb_v8_type(vm, stream) != layout->type.stream)
		return false;
	if (!at->code_is_stream) {
		code = lb_v8_field(vm, stream, STREAM_CODE);
		if (lb_v8_type(vm, code) != layout->type.code ||
		    lb_v8_field(vm, code, CODE_START) != start)
			return false;
	}
	*header = (struct lb_v8_code_header){
		.start = start,
		.size = lb_v8_u32(vm, code, at->code_size),
		.kind = lb_v8_u32(vm, code, at->code_flags) & KIND_MASK,
		.data = lb_v8_field(vm, code, at->code_data),
		.positions = lb_v8_field(vm, code, at->code_positions),
		.relocations = at->stream_has_relocations
				       ? lb_v8_field(vm, stream, STREAM_RELOCATIONS)
				       : lb_v8_field(vm, code, CODE_RELOCATIONS),
	};
	return true;
}

/* Maglev's and TurboFan's kinds come after Sparkplug's. */
static enum lb_v8_code_kind kind_of(struct lb_vm *vm, const struct lb_v8_code_header *header)
{
	uint32_t baseline = lb_v8_layout(vm)->baseline_kind;

	if (header->kind >= baseline)
		return header->kind == baseline ? LB_V8_BASELINE : LB_V8_OPTIMIZED;
	return header->kind == REGEXP_KIND ? LB_V8_REGEXP : LB_V8_STUB;
}

static uint64_t fingerprint_of(struct lb_vm *vm, const struct lb_v8_code_header *header)
{
	uint64_t parts[] = {
		(uint64_t)header->size << 32 | header->kind,
		kind_of(vm, header) == LB_V8_OPTIMIZED ? lb_v8_optimization_serial(vm, header->data)
						       : header->data,
	};

	return lb_stable_hash(parts, sizeof(parts));
}

static uint64_t hash_header(struct lb_vm *vm, uint64_t start)
{
	uint8_t bytes[UINT8_MAX];
	size_t size = lb_v8_layout(vm)->at.stream_header;

	lb_memory_read(vm->memory, start - size, bytes, size);
	return lb_stable_hash(bytes, size);
}

/* Code for a loop that is already running has no prologue. */
static uint32_t find_frame_start(struct lb_vm *vm, const struct lb_v8_code_header *header)
{
	uint8_t bytes[LONGEST_ENTRY];
	size_t size = LB_MIN(header->size, sizeof(bytes));

	lb_memory_read(vm->memory, header->start, bytes, size);
	for (size_t i = 0; i + 4 <= size; i++)
		if (!memcmp(bytes + i, "\x55\x48\x89\xe5", 4) ||
		    !memcmp(bytes + i, "\x55\x48\x8b\xec", 4))
			return i;
	return UINT32_MAX;
}

static struct lb_v8_code *read_code(struct lb_vm *vm, const struct lb_v8_code_header *header,
				    const struct lb_v8_code *earlier)
{
	uint64_t failures = lb_memory_failures(vm->memory);
	struct lb_v8_positions positions = {0};
	struct lb_v8_code head = {
		.kind = kind_of(vm, header),
		.size = header->size,
		.start = header->start,
		.fingerprint = fingerprint_of(vm, header),
		.header_hash = hash_header(vm, header->start),
	};

	if (head.kind == LB_V8_BASELINE) {
		head.bytecode = lb_v8_bytecode_in(vm, header->data);
		positions = lb_v8_baseline_positions(vm, header);
	} else if (head.kind == LB_V8_OPTIMIZED) {
		head.frame_start = find_frame_start(vm, header);
		head.function = lb_v8_optimized_function(vm, header->data);
		positions = lb_v8_optimized_positions(vm, header, head.function,
						      header->kind ==
							      lb_v8_layout(vm)->baseline_kind + 1);
	}
	head.is_partial = lb_memory_failures(vm->memory) != failures;
	return remember(vm, head, &positions, earlier);
}

/* The code that starts exactly there. */
static struct lb_v8_code *code_at(struct lb_vm *vm, uint64_t start,
				  const struct lb_v8_expectation *expected)
{
	struct lb_v8_code *known = lb_v8_recall(vm, LB_V8_KEY_CODE, start);
	uint64_t failures = lb_memory_failures(vm->memory);
	struct lb_v8_code_header header;

	if (known && known->checked_at == vm->now)
		return known;
	if (known && known->kind == LB_V8_BASELINE && known->bytecode == expected->bytecode &&
	    is_recent(vm, known))
		return known;
	if (known && lb_v8_same_function(known->function, expected->witness) &&
	    !known->is_partial && known->header_hash == hash_header(vm, start))
		return keep(vm, known, false);

	bool is_there = read_header(vm, start, &header);

	if (known) {
		bool is_same = is_there && fingerprint_of(vm, &header) == known->fingerprint;

		if (lb_memory_failures(vm->memory) != failures)
			return keep(vm, known, true);
		if (is_same && known->is_partial)
			return read_code(vm, &header, known);
		if (is_same) {
			known->header_hash = hash_header(vm, start);
			return keep(vm, known, false);
		}
		lb_v8_note_reuse(vm);
		lb_vm_forget(vm, lb_v8_key(LB_V8_KEY_CODE, start));
	}
	return is_there ? read_code(vm, &header, NULL) : NULL;
}

/*
 * V8's own index of its code is out of reach, so this looks backwards for a header. Where memory
 * cannot be read, it looks for a remembered one. 0 if there is none down to `floor`.
 */
static uint64_t search(struct lb_vm *vm, uint64_t address, uint64_t floor)
{
	uint64_t header_size = lb_v8_layout(vm)->at.stream_header, map;
	struct lb_v8_code_header header;
	bool is_readable = true;

	for (uint64_t start = address - address % CODE_ALIGNMENT; start > floor;
	     start -= CODE_ALIGNMENT) {
		is_readable = is_readable &&
			      lb_memory_read(vm->memory, start - header_size, &map, sizeof(map));
		if (is_readable ? lb_v8_is_object(map) && read_header(vm, start, &header)
				: !!lb_v8_recall(vm, LB_V8_KEY_CODE, start))
			return start;
	}
	return 0;
}

/* The start of a page that has no header, as with WebAssembly's code. */
struct empty_page {
	uint64_t end;
	uint64_t time;
};

static uint64_t search_page(struct lb_vm *vm, uint64_t address, bool is_likely)
{
	uint64_t page = address - address % PAGE;
	const struct empty_page *known = lb_v8_recall(vm, LB_V8_KEY_EMPTY_PAGE, page);
	struct empty_page empty = {page, vm->now};

	if (known && (is_likely ? known->time == vm->now : vm->now < known->time + EMPTY_PAGE_TIME))
		empty = *known;

	uint64_t start = search(vm, address, empty.end);

	if (!start && address > empty.end) {
		empty.end = address;
		lb_v8_remember(vm, LB_V8_KEY_EMPTY_PAGE, page, &empty, sizeof(empty));
	}
	return start;
}

static struct lb_v8_code *code_holding(struct lb_vm *vm, uint64_t start, uint64_t address,
				       const struct lb_v8_expectation *expected)
{
	struct lb_v8_code *code = start ? code_at(vm, start, expected) : NULL;

	return code && address - start < code->size ? code : NULL;
}

struct lb_v8_code *lb_v8_find_code(struct lb_vm *vm, uint64_t address,
				   const struct lb_v8_expectation *expected)
{
	const uint64_t *noted = lb_v8_recall(vm, LB_V8_KEY_CODE_START, address / GRANULE);
	struct lb_v8_code *code = noted ? code_holding(vm, *noted, address, expected) : NULL;

	if (code)
		return code;

	uint64_t start = search_page(vm, address, expected->is_likely);

	if ((code = code_holding(vm, start, address, expected)))
		lb_v8_remember(vm, LB_V8_KEY_CODE_START, address / GRANULE, &start, sizeof(start));
	return code;
}
