#include "languages/v8/witnesses.h"

#include "languages/v8/heap.h"
#include "languages/walk/abi.h"

enum {
	NOTE_BYTES_READ = LB_V8_WITNESS_NOTES
};

static bool take(struct lb_cursor *cursor, void *into, size_t size)
{
	const void *bytes = lb_cursor_take(cursor, size);

	if (bytes)
		memcpy(into, bytes, size);
	return bytes;
}

static struct lb_v8_function_id function_of(const struct lb_walk_frame *frame)
{
	return (struct lb_v8_function_id){frame->code, frame->identity >> 32, frame->identity};
}

static void read_names(struct lb_vm *vm, const struct lb_walk_frame *frame,
		       struct lb_cursor *cursor)
{
	struct lb_v8_function function = {function_of(frame)};
	char name[LB_VM_MAX_NAME], file[LB_VM_MAX_NAME];
	uint32_t start = 0;

	for (unsigned i = 0; i < frame->parts; i++) {
		struct lb_walk_part part = {0};

		take(cursor, &part, sizeof(part));

		struct lb_cursor bytes = lb_cursor_split(cursor, part.size);

		lb_cursor_take(cursor, -part.size & 7);
		if (i == LB_V8_PART_SCRIPT)
			function.script = lb_cursor_u64(&bytes);
		else
			lb_v8_decode_text(bytes, part.form, i == LB_V8_PART_NAME ? name : file);
		if (i == LB_V8_PART_NAME)
			start = part.number;
	}
	if (!cursor->failed && frame->parts > LB_V8_PART_SCRIPT)
		lb_v8_define_function(vm, function, name,
				      frame->parts > LB_V8_PART_FILE ? file : NULL, start);
}

/* An ongoing wait brings no walk. */
static struct lb_cursor unread(const struct lb_vm_stack *stack)
{
	struct lb_cursor cursor = lb_cursor_over(stack->bpf, stack->bpf_size);
	struct lb_walk_header header;

	if (stack->is_still || !take(&cursor, &header, sizeof(header)) ||
	    header.language != LB_LANGUAGE_JAVASCRIPT)
		lb_cursor_fail(&cursor);
	lb_cursor_take(&cursor, stack->notes[NOTE_BYTES_READ]);
	return cursor;
}

/* With a `frame_pointer` of 0 it goes to the end. */
struct lb_v8_function_id lb_v8_witness(struct lb_vm *vm, struct lb_vm_stack *stack,
				       uint64_t frame_pointer)
{
	struct lb_cursor cursor = unread(stack);
	const uint8_t *start = cursor.next;
	struct lb_walk_frame frame;

	while (take(&cursor, &frame, sizeof(frame))) {
		int32_t ahead = frame_pointer ? (int32_t)(frame.anchor - frame_pointer) : -1;

		if (ahead > 0)
			break;
		if (frame.parts)
			read_names(vm, &frame, &cursor);
		if (!ahead)
			return function_of(&frame);
		stack->notes[NOTE_BYTES_READ] += cursor.next - start;
		start = cursor.next;
	}
	return (struct lb_v8_function_id){0};
}

void lb_v8_finish_witnesses(struct lb_vm *vm, struct lb_vm_stack *stack)
{
	lb_v8_witness(vm, stack, 0);
}
