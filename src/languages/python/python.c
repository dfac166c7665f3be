/* CPython 3.8 to 3.15: recognises it, and turns what walker.h has found into names and lines. */
#include "languages/python/lines.h"
#include "languages/python/versions.h"
#include "languages/python/walker.h"
#include "languages/utf8.h"
#include "languages/walk/merge.h"

#define LOOP "_PyEval_EvalFrameDefault"
#define MAX_LINE_TABLE (64 * LB_KIB)
#define RECENT_LINES 4

/* A profile-guided build splits the loop in two. */
struct state {
	struct {
		uint64_t start, size;
	} loops[2];
};

/* What is remembered of a code object, besides its names. */
struct code {
	/* Callers are sampled at the same few places, and a table takes a while to go through. */
	struct {
		uint32_t after_position, line;
	} recent[RECENT_LINES];
	uint64_t tried_in_batch; /* to get the rest of the table */
	uint32_t first_line;
	uint32_t whole_size;
	uint8_t lines[];
};

static const struct lb_walker walker;

static enum lb_vm_status prepare(struct lb_vm *vm)
{
	return lb_python_find_layout(vm, vm->binary_state);
}

/* It reads nothing, so it serves a process that has not begun to run, or has already ended. */
static enum lb_vm_status attach(struct lb_vm *vm)
{
	struct lb_python_entry entry = {lb_python_runtime(vm)};
	struct lb_vm_symbol hot = lb_vm_symbol(vm, LOOP), cold = lb_vm_symbol(vm, LOOP ".cold*");

	*(struct state *)vm->state =
		(struct state){{{hot.address, hot.size}, {cold.address, cold.size}}};
	memcpy(&entry.layout, vm->binary_state, sizeof(entry.layout));
	memcpy(vm->bpf_entry, &entry, sizeof(entry));
	vm->bpf_entry_size = sizeof(entry);
	return LB_VM_READY;
}

static bool is_loop(const struct lb_vm *vm, uint64_t address)
{
	const struct state *state = vm->state;

	return address - state->loops[0].start < state->loops[0].size ||
	       address - state->loops[1].start < state->loops[1].size;
}

/* A string is Latin-1, UCS-2 or UCS-4. No byte of it takes more than three in UTF-8. */
static bool decode(const struct lb_walk_parts *parts, enum lb_python_part which,
		   char text[3 * PYTHON_MAX_TEXT + 1])
{
	size_t size = parts->at[which].header.size, width = parts->at[which].header.form;

	if (size > PYTHON_MAX_TEXT || (width != 1 && width != 2 && width != 4))
		return false;
	for (size_t i = 0; i + width <= size; i += width) {
		uint32_t character = 0;

		memcpy(&character, parts->at[which].bytes + i, width);
		text = lb_put_utf8(text, character);
	}
	*text = 0;
	return true;
}

static struct lb_vm_code *remember(struct lb_vm *vm, uint64_t identity, const char *function,
				   const char *file, struct code facts, const uint8_t *lines,
				   size_t size)
{
	struct lb_vm_code *code =
		lb_vm_remember(vm, identity, function, file, NULL, sizeof(facts) + size);

	if (code) {
		memcpy(code->data, &facts, sizeof(facts));
		memcpy(((struct code *)code->data)->lines, lines, size);
	}
	return code;
}

static struct lb_vm_code *define(struct lb_vm *vm, uint64_t identity,
				 const struct lb_walk_parts *parts)
{
	char function[3 * PYTHON_MAX_TEXT + 1], file[sizeof(function)];

	if (parts->count <= LB_PYTHON_LINES || !decode(parts, LB_PYTHON_NAME, function) ||
	    !decode(parts, LB_PYTHON_FILE, file))
		return NULL;

	size_t longest = LB_MIN(parts->count - 1, LB_PYTHON_MORE_LINES);
	struct code facts = {.first_line = parts->at[LB_PYTHON_NAME].header.number,
			     .whole_size = parts->at[longest].header.number};

	/* From 3.13 a frame that is no function's checks what each __init__ returns. */
	if (strcmp(function, "__init__") == 0 && strcmp(file, function) == 0)
		*function = 0;
	return remember(vm, identity, function, file, facts, parts->at[longest].bytes,
			parts->at[longest].header.size);
}

/* A walk brings only the start of a long table. */
static struct lb_vm_code *with_whole_table(struct lb_vm *vm, struct lb_vm_code *code,
					   const struct lb_walk_frame *frame)
{
	struct code *facts = code->data;
	size_t size = LB_MIN(facts->whole_size, MAX_LINE_TABLE);

	if (facts->tried_in_batch == vm->batch + 1 || sizeof(*facts) + size <= code->size)
		return NULL;
	facts->tried_in_batch = vm->batch + 1;

	struct lb_walk *walk = lb_walk_describe(vm, &walker, frame->code);
	uint64_t identity = walk ? walk->next.identity : 0;

	if (!walk || lb_vm_recall(vm, identity) != code)
		return NULL;

	const uint8_t *lines = lb_vm_copy(vm, python_state(walk)->lines, size);

	return lines ? remember(vm, identity, code->function, code->file, *facts, lines, size)
		     : NULL;
}

static bool look_up_line(struct lb_vm *vm, struct lb_vm_code *code, uint32_t position,
			 uint32_t *line)
{
	const struct lb_python_layout *layout = vm->binary_state;
	struct code *facts = code->data;
	size_t size = code->size - sizeof(*facts);
	struct lb_python_lines table = {layout->minor, facts->first_line, facts->lines, size,
					size >= facts->whole_size};
	typeof(*facts->recent) *recent = &facts->recent[position / 2 % RECENT_LINES];

	if (recent->after_position == position + 1)
		*line = recent->line;
	else if (!lb_python_line(&table, position, line))
		return false;
	recent->after_position = position + 1;
	recent->line = *line;
	return true;
}

static uint32_t line_of(struct lb_vm *vm, struct lb_vm_code *code,
			const struct lb_walk_frame *frame)
{
	uint32_t line = 0;

	if (frame->position == LB_WALK_NO_POSITION || code->size < sizeof(struct code))
		return 0;
	if (!look_up_line(vm, code, frame->position, &line) &&
	    (code = with_whole_table(vm, code, frame)))
		look_up_line(vm, code, frame->position, &line);
	return line;
}

static const struct lb_walker walker = {python_step, python_describe, define,
					line_of,     is_loop,	      .has_trampolines = true};

static void merge(struct lb_vm *vm, struct lb_vm_stack *stack)
{
	lb_walk_merge(vm, stack, &walker, LB_LANGUAGE_PYTHON);
}

const struct lb_vm_reader lb_python_reader = {
	.name = "CPython",
	.language = LB_LANGUAGE_PYTHON,
	.markers = (const char *const[]){"Py_GetVersion", ".PyRuntime", NULL},
	.symbols = (const char *const[]){"Py_GetVersion", LB_PYTHON_VERSION_SYMBOLS, LOOP,
					 LOOP ".cold*", NULL},
	.binary_state_size = sizeof(struct lb_python_layout),
	.state_size = sizeof(struct state),
	.needs_bpf = true,
	.prepare = prepare,
	.attach = attach,
	.merge = merge,
};
