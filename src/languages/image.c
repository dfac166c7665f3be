#include "languages/image.h"

#include "base/cursor.h"
#include "languages/memory_backing.h"

/* The last character is the version. Numbers are varints, and a run of bytes has its size first. */
#define MAGIC "lookback image 1"
#define CACHE_SIZE (16 * LB_MIB)

/* Lines of memory. Those that it lacks come from `source`, where there is one, and are kept. */
struct lines {
	struct lb_memory memory;
	struct lb_memory *source;
	bool wrap;
	struct lb_map numbers; /* address -> its position, from 1 */
	LB_VECTOR(struct line {
		uint64_t address;
		uint8_t bytes[LB_MEMORY_LINE];
	})
	all;
};

static bool add_line(struct lines *lines, const struct line *line)
{
	return lb_vector_push(&lines->all, *line) &&
	       lb_map_put(&lines->numbers, line->address, lines->all.count);
}

static const struct line *line_at(struct lines *lines, uint64_t address)
{
	size_t number = lb_map_get(&lines->numbers, address);
	struct line line = {address};

	if (number)
		return &lines->all.items[number - 1];
	if (lines->wrap && lines->all.count)
		return &lines->all.items[address / LB_MEMORY_LINE % lines->all.count];
	if (!lines->source ||
	    !lines->source->read(lines->source, address, line.bytes, sizeof(line.bytes)) ||
	    !add_line(lines, &line))
		return NULL;
	return &lines->all.items[lines->all.count - 1];
}

static bool read_lines(struct lb_memory *memory, uint64_t address, void *bytes, size_t size)
{
	for (size_t done = 0, step; done < size; done += step) {
		size_t skip = (address + done) % LB_MEMORY_LINE;
		const struct line *line = line_at(LB_CONTAINER_OF(memory, struct lines, memory),
						  address + done - skip);

		if (!line)
			return false;
		step = LB_MIN(size - done, LB_MEMORY_LINE - skip);
		memcpy((uint8_t *)bytes + done, line->bytes + skip, step);
	}
	return true;
}

static void release_lines(struct lines *lines)
{
	lb_map_release(&lines->numbers);
	lb_vector_release(&lines->all);
}

void lb_describe_walk(const struct lb_vm_walk *walk, struct lb_buffer *text)
{
	const struct lb_vm_stack *stack = &walk->stack;

	for (const struct lb_added_frame *frame = walk->added;
	     frame < walk->added + walk->added_count; frame++)
		lb_buffer_printf(text, "%u %s %s:%u%s\n", frame->index,
				 frame->code ? frame->code->function : "?",
				 frame->code ? frame->code->file : "?", frame->line,
				 frame->flags & LB_VM_INLINED ? " inlined" : "");
	if (stack->activity)
		lb_buffer_printf(text, "%s, held by %d\n",
				 lb_choice_name(LB_COL_ACTIVITY, stack->activity),
				 stack->holder ?: stack->own_holder);
}

/* Walking again */

struct rerun {
	struct lb_vm_walk walk;
	const struct lb_walk_record *record;
};

static pid_t saved_tid(struct lb_vm_walk *walk)
{
	return LB_CONTAINER_OF(walk, struct rerun, walk)->record->own_tid;
}

/* False where a step no longer leads to the frame that it led to. */
static bool take_steps(struct lb_vm_walk *walk, const struct lb_walk_record *record,
		       struct lb_machine_frame frames[LB_MAX_STACK_DEPTH])
{
	unsigned sp = lb_abi_of(walk->instance->vm.arch)->sp;
	bool agree = true;

	walk->stack.frames = frames;
	for (size_t i = 0; i < record->step_count; i++) {
		const struct lb_saved_step *step = &record->steps[i];
		struct lb_registers registers = step->registers;

		frames[i] = step->frame;
		walk->stack.count = i + 1;

		enum lb_vm_step taken = lb_vm_walk_step(walk, &registers, step->interrupted);

		if (taken != LB_VM_NOT_MINE && i + 1 < record->step_count)
			agree &= taken == LB_VM_STEPPED && registers.pc == step[1].registers.pc &&
				 registers.values[sp] == step[1].registers.values[sp];
	}
	return agree;
}

static void walk_again(struct lb_vm_instance *instance, const struct lb_walk_record *record,
		       struct lb_buffer *text)
{
	struct lb_machine_frame frames[LB_MAX_STACK_DEPTH];
	struct rerun rerun = {{record->stack, instance, saved_tid}, record};
	struct lb_vm_stack *stack = &rerun.walk.stack;

	instance->vm.batch++;
	lb_vm_observe(instance);
	stack->end = LB_END_UNKNOWN;
	lb_vm_walk_begin(&rerun.walk);
	if (instance->binary->symbols->reader->step && !take_steps(&rerun.walk, record, frames))
		lb_buffer_printf(text, "a step led elsewhere\n");
	stack->frames = record->stack.frames;
	stack->count = record->stack.count;
	stack->end = record->stack.end;
	lb_vm_walk_merge(&rerun.walk);
	lb_describe_walk(&rerun.walk, text);
}

/* Attaches just before the sample. Walks twice, since the cache must give what memory gave. */
static void run(const struct lb_walk_record *record, struct lines *lines, struct lb_replay *replay)
{
	const struct lb_vm *saved = &record->instance->vm;
	struct lb_shares shares = {CACHE_SIZE};
	struct lb_vm_binary binary = {record->instance->binary->symbols};
	struct lb_vm_instance instance = {
		{saved->pid, saved->arch, &lines->memory, saved->bias, .batch = 1,
		 .now = record->stack.time - 1},
		&binary,
		{&shares},
		.is_replayed = true,
	};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer again = {0};

	replay->status = lb_vm_attach(&instance);
	memcpy(replay->version, instance.vm.version, sizeof(replay->version));
	if (replay->status == LB_VM_READY) {
		lb_vm_observe(&instance);
		instance.vm.now = saved->now;
		walk_again(&instance, record, &replay->actual);
		walk_again(&instance, record, &again);
	}
	if (strcmp(lb_buffer_text(&again), lb_buffer_text(&replay->actual)))
		lb_buffer_printf(&replay->actual, "and from the cache:\n%s",
				 lb_buffer_text(&again));
	lb_vm_instance_release(&instance);
	lb_shares_release(&shares);
	free(binary.state);
}

/* Writing */

#define PUT(image, ...)                                                                            \
	put_numbers(image, (const uint64_t[]){__VA_ARGS__},                                        \
		    LB_COUNT(((const uint64_t[]){__VA_ARGS__})))

static void put_numbers(struct lb_buffer *image, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		lb_buffer_put_varint(image, numbers[i]);
}

static void put_bytes(struct lb_buffer *image, const void *bytes, size_t size)
{
	PUT(image, size);
	if (size)
		lb_buffer_put(image, bytes, size);
}

static void put_registers(struct lb_buffer *image, const struct lb_registers *registers)
{
	PUT(image, registers->pc, registers->known);
	for (uint32_t left = registers->known; left; left &= left - 1)
		PUT(image, registers->values[__builtin_ctz(left)]);
}

static void put_frame(struct lb_buffer *image, const struct lb_machine_frame *frame)
{
	PUT(image, frame->address, frame->sp, frame->is_anonymous + frame->is_shared,
	    frame->is_in_runtime, frame->has_rule);
}

static void put_record(struct lb_buffer *image, const struct lb_walk_record *record)
{
	const struct lb_vm *vm = &record->instance->vm;
	const struct lb_vm_stack *stack = &record->stack;

	PUT(image, vm->pid, vm->arch, vm->bias, vm->now, record->own_tid, stack->tid, stack->time,
	    stack->is_wait, stack->is_still, stack->copy_start, stack->end);
	put_registers(image, &stack->registers);
	put_bytes(image, stack->copy, stack->copy_size);
	put_bytes(image, stack->bpf, stack->bpf_size);
	PUT(image, stack->count);
	for (size_t i = 0; i < stack->count; i++)
		put_frame(image, &stack->frames[i]);
	PUT(image, record->step_count);
	for (size_t i = 0; i < record->step_count; i++) {
		put_frame(image, &record->steps[i].frame);
		put_registers(image, &record->steps[i].registers);
		PUT(image, record->steps[i].interrupted);
	}
}

bool lb_image_capture(const struct lb_walk_record *record, const char *expected,
		      struct lb_buffer *image)
{
	const struct lb_buffer *symbols = &record->instance->binary->symbols->found;
	LB_CLEANUP(release_lines) struct lines lines = {{read_lines}, record->instance->vm.memory};
	struct lb_replay replay = {0};

	run(record, &lines, &replay);

	bool is_same = !strcmp(lb_buffer_text(&replay.actual), expected);

	lb_buffer_release(&replay.actual);
	lb_buffer_put_string(image, MAGIC);
	lb_buffer_put_string(image, expected);
	put_bytes(image, symbols->bytes, symbols->size);
	put_record(image, record);
	put_bytes(image, lines.all.items, lines.all.count * sizeof(struct line));
	return is_same && !image->failed;
}

/* Reading */

static const void *take_bytes(struct lb_cursor *cursor, size_t *size)
{
	struct lb_cursor part = lb_cursor_split(cursor, lb_cursor_varint(cursor));

	*size = lb_cursor_left(&part);
	return part.next;
}

static struct lb_registers take_registers(struct lb_cursor *cursor)
{
	struct lb_registers registers = {lb_cursor_varint(cursor)};

	for (uint32_t left = lb_cursor_varint(cursor); left; left &= left - 1)
		lb_register_set(&registers, __builtin_ctz(left), lb_cursor_varint(cursor));
	return registers;
}

static struct lb_machine_frame take_frame(struct lb_cursor *cursor)
{
	struct lb_machine_frame frame;

	frame.address = lb_cursor_varint(cursor);
	frame.sp = lb_cursor_varint(cursor);

	uint64_t anonymity = lb_cursor_varint(cursor);

	frame.is_anonymous = anonymity;
	frame.is_shared = anonymity > 1;
	frame.is_in_runtime = lb_cursor_varint(cursor);
	frame.has_rule = lb_cursor_varint(cursor);
	return frame;
}

static size_t take_depth(struct lb_cursor *cursor)
{
	uint64_t depth = lb_cursor_varint(cursor);

	if (depth >= LB_MAX_STACK_DEPTH)
		lb_cursor_fail(cursor);
	return cursor->failed ? 0 : depth;
}

struct loaded {
	struct lb_walk_record record;
	struct lb_vm_instance instance;
	struct lb_machine_frame frames[LB_MAX_STACK_DEPTH];
	struct lb_saved_step steps[LB_MAX_STACK_DEPTH];
};

static void take_record(struct lb_cursor *cursor, struct loaded *loaded)
{
	struct lb_walk_record *record = &loaded->record;
	struct lb_vm *vm = &loaded->instance.vm;
	struct lb_vm_stack *stack = &record->stack;

	*record = (struct lb_walk_record){
		&loaded->instance, {.frames = loaded->frames}, .steps = loaded->steps};
	vm->pid = lb_cursor_varint(cursor);
	vm->arch = lb_cursor_varint(cursor);
	vm->bias = lb_cursor_varint(cursor);
	vm->now = lb_cursor_varint(cursor);
	record->own_tid = lb_cursor_varint(cursor);
	stack->tid = lb_cursor_varint(cursor);
	stack->time = lb_cursor_varint(cursor);
	stack->is_wait = lb_cursor_varint(cursor);
	stack->is_still = lb_cursor_varint(cursor);
	stack->copy_start = lb_cursor_varint(cursor);
	stack->end = lb_cursor_varint(cursor);
	stack->registers = take_registers(cursor);
	stack->copy = take_bytes(cursor, &stack->copy_size);
	stack->bpf = take_bytes(cursor, &stack->bpf_size);
	stack->count = take_depth(cursor);
	for (size_t i = 0; i < stack->count; i++)
		loaded->frames[i] = take_frame(cursor);
	record->step_count = take_depth(cursor);
	for (size_t i = 0; i < record->step_count; i++) {
		loaded->steps[i].frame = take_frame(cursor);
		loaded->steps[i].registers = take_registers(cursor);
		loaded->steps[i].interrupted = lb_cursor_varint(cursor);
	}
}

static bool take_lines(struct lb_cursor *cursor, struct lines *lines)
{
	struct lb_cursor part = lb_cursor_split(cursor, lb_cursor_varint(cursor));
	struct line line;

	for (const void *bytes; (bytes = lb_cursor_take(&part, sizeof(line)));)
		if (!add_line(lines, memcpy(&line, bytes, sizeof(line))))
			return false;
	return !cursor->failed;
}

bool lb_image_replay(const void *image, size_t size, const struct lb_vm_reader *const *readers,
		     bool wrap, struct lb_replay *replay)
{
	struct lb_cursor cursor = lb_cursor_over(image, size);
	LB_CLEANUP(lb_vm_symbols_release) struct lb_vm_symbols symbols = {0};
	LB_CLEANUP(release_lines) struct lines lines = {{read_lines}, .wrap = wrap};
	LB_AUTOFREE struct loaded *loaded = malloc(sizeof(*loaded));
	struct lb_vm_binary binary = {&symbols};

	if (!loaded || strcmp(lb_cursor_string(&cursor), MAGIC))
		return false;
	replay->expected = lb_cursor_string(&cursor);

	const void *found = take_bytes(&cursor, &size);

	lb_buffer_put(&symbols.found, found, size);
	loaded->instance.binary = &binary;
	take_record(&cursor, loaded);
	if (!take_lines(&cursor, &lines) || !lb_abi_of(loaded->instance.vm.arch) ||
	    !lb_vm_symbols_index(&symbols, readers) || !(replay->reader = symbols.reader))
		return false;
	run(&loaded->record, &lines, replay);
	return true;
}
