#include "languages/walk/merge.h"

#include "base/cursor.h"

#define MAX_FRAMES (WALK_ROOM_FOR_FRAMES / sizeof(struct lb_walk_frame) + 1)

struct named_frame {
	struct lb_vm_code *code;
	uint32_t line;
	uint32_t anchor;
	bool is_entry;
};

struct merge {
	struct lb_vm *vm;
	struct lb_vm_stack *stack;
	const struct lb_walker *walker;
	struct lb_walk *spare; /* for describing, made at its first use */
	size_t count, unanchored;
	struct named_frame *frames;
};

/* What was found at a code's addresses, for the frames whose names BPF could not read. */
struct sighting {
	uint64_t identity;
	uint64_t time;
};

static struct lb_walk *start_walk(struct lb_vm *vm, struct lb_walk *walk)
{
	if (!walk && !(walk = lb_vm_scratch(vm, sizeof(*walk))))
		return NULL;
	memcpy(walk->entry.data, vm->bpf_entry, sizeof(walk->entry.data));
	walk->memory = vm->memory;
	walk_start(walk);
	return walk;
}

static bool describe(struct lb_walk *walk, const struct lb_walker *walker, uint64_t code)
{
	return walk && walker->describe(walk, code) && !(walk->next.flags & LB_WALK_UNREAD);
}

struct lb_walk *lb_walk_describe(struct lb_vm *vm, const struct lb_walker *walker, uint64_t code)
{
	struct lb_walk *walk = start_walk(vm, NULL);

	return describe(walk, walker, code) ? walk : NULL;
}

/* Naming */

uint32_t lb_walk_position_as_line(struct lb_vm *vm, struct lb_vm_code *code,
				  const struct lb_walk_frame *frame)
{
	return frame->position == LB_WALK_NO_POSITION ? 0 : frame->position;
}

static bool take(struct lb_cursor *cursor, void *into, size_t size)
{
	const void *bytes = lb_cursor_take(cursor, size);

	if (bytes)
		memcpy(into, bytes, size);
	return bytes;
}

static struct lb_vm_code *define(struct merge *merge, uint64_t identity, struct lb_cursor *cursor,
				 size_t count)
{
	struct lb_walk_parts parts = {LB_MIN(count, LB_WALK_MAX_PARTS)};

	for (size_t i = 0; i < parts.count; i++) {
		take(cursor, &parts.at[i].header, sizeof(parts.at[i].header));
		parts.at[i].bytes = lb_cursor_take(cursor, (parts.at[i].header.size + 7u) / 8 * 8);
	}
	if (cursor->failed)
		return NULL;
	return lb_vm_recall(merge->vm, identity)
		       ?: merge->walker->define(merge->vm, identity, &parts);
}

/* Defines whatever function is at that address now. */
static struct lb_vm_code *define_from_memory(struct merge *merge, uint64_t code)
{
	struct lb_walk *walk = merge->spare = start_walk(merge->vm, merge->spare);

	if (!describe(walk, merge->walker, code))
		return NULL;

	size_t start = walk->size + sizeof(walk->next);
	struct lb_cursor cursor = lb_cursor_over(walk->bytes + start, walk->tail - start);

	return define(merge, walk->next.identity, &cursor, walk->parts);
}

/*
 * BPF cannot read a page that is swapped out, or that NUMA balancing has hidden. Addresses alone
 * prove nothing, so the same names must have been at them both before the sample and after it.
 */
static struct lb_vm_code *name_by_addresses(struct merge *merge, const struct lb_walk_frame *frame)
{
	struct lb_vm_code *code = define_from_memory(merge, frame->code);
	const struct lb_vm_code *earlier = lb_vm_recall(merge->vm, frame->identity);
	const struct sighting *seen =
		earlier && earlier->size == sizeof(*seen) ? earlier->data : NULL;

	if (!code || merge->spare->addresses_hash != frame->identity)
		return NULL;
	if (seen && seen->identity == merge->spare->next.identity)
		return seen->time < merge->stack->time ? code : NULL;
	lb_vm_remember(merge->vm, frame->identity, NULL, NULL,
		       &(struct sighting){merge->spare->next.identity, merge->vm->now},
		       sizeof(*seen));
	return NULL;
}

static struct lb_vm_code *name(struct merge *merge, const struct lb_walk_frame *frame)
{
	if (frame->flags & LB_WALK_UNREAD)
		return name_by_addresses(merge, frame);

	struct lb_vm_code *code = lb_vm_recall(merge->vm, frame->identity);

	if (code)
		return code;
	/* The sample that had its names was lost, or is still to come. */
	code = define_from_memory(merge, frame->code);
	return code && merge->spare->next.identity == frame->identity ? code : NULL;
}

static void name_frames(struct merge *merge, struct lb_cursor cursor, size_t stale_bytes)
{
	const uint8_t *start = cursor.next;
	struct lb_walk_frame frame;

	while (merge->count < MAX_FRAMES && take(&cursor, &frame, sizeof(frame))) {
		bool is_stale = (size_t)(cursor.next - start) <= stale_bytes;

		if (frame.parts)
			define(merge, frame.identity, &cursor, frame.parts);
		if (is_stale)
			continue;

		struct lb_vm_code *code = name(merge, &frame);
		bool is_entry = frame.flags & LB_WALK_ENTRY;

		merge->unanchored += is_entry && !frame.anchor;
		merge->frames[merge->count++] = (struct named_frame){
			code, code ? merge->walker->line(merge->vm, code, &frame) : 0, frame.anchor,
			is_entry};
	}
}

/* Placing */

static size_t next_loop(const struct merge *merge, size_t index)
{
	const struct lb_vm_stack *stack = merge->stack;

	while (index < stack->count &&
	       !(stack->frames[index].is_in_runtime &&
		 merge->walker->is_loop(merge->vm, stack->frames[index].address)))
		index++;
	return LB_MIN(index, stack->count);
}

/*
 * A loop that is just starting or ending has no run, and a run can be current just before or after
 * its loop. Only a count of all of them shows that. This gives the loops less the runs.
 */
static ptrdiff_t surplus_of_loops(const struct merge *merge, bool is_whole)
{
	bool is_counted = merge->walker->counts_loops;
	ptrdiff_t surplus = -(ptrdiff_t)merge->unanchored;

	if (!merge->unanchored || merge->stack->end != LB_END_ROOT ||
	    (is_counted ? !is_whole : next_loop(merge, 0) != 0))
		return 0;
	for (size_t i = next_loop(merge, 0); i < merge->stack->count; i = next_loop(merge, i + 1))
		surplus++;
	return is_counted ? surplus : surplus == 1;
}

/* A signal's handler can run on another stack, so the anchor is taken to be near the outer end. */
static size_t frame_at_anchor(const struct lb_vm_stack *stack, uint32_t anchor)
{
	for (size_t i = stack->count; i--;)
		if (stack->frames[i].sp)
			return lb_vm_frame_holding(
				stack, stack->frames[i].sp +
					       (int32_t)(anchor - (uint32_t)stack->frames[i].sp));
	return stack->count;
}

/* The machine frame that runs the frames up to `last`. Those before `unused` have their runs. */
static size_t place_run(const struct merge *merge, const struct named_frame *last, size_t unused)
{
	const struct lb_vm_stack *stack = merge->stack;
	size_t index =
		last->anchor ? frame_at_anchor(stack, last->anchor) : next_loop(merge, unused);

	/* In a whole stack its loop must be somewhere, in a part that has no symbol. */
	if (index == stack->count && stack->end == LB_END_ROOT && unused)
		return unused - 1;
	return LB_MAX(index, lb_sub_or_zero(unused, 1));
}

static bool has_trampoline(const struct merge *merge, size_t index)
{
	const struct lb_vm_stack *stack = merge->stack;

	return merge->walker->has_trampolines && index + 1 < stack->count &&
	       stack->frames[index].is_in_runtime && stack->frames[index + 1].is_anonymous;
}

static void place_frames(struct merge *merge, bool is_whole)
{
	ptrdiff_t surplus = surplus_of_loops(merge, is_whole);
	size_t unused = 0;

	for (; surplus > 0; surplus--)
		unused = next_loop(merge, unused) + 1;
	for (size_t first = 0, last = 0; last < merge->count; last++) {
		if (!merge->frames[last].is_entry && last + 1 < merge->count)
			continue;

		bool has_loop = surplus++ >= 0;
		size_t index = has_loop ? place_run(merge, &merge->frames[last], unused) : 0;
		bool replaces = has_trampoline(merge, index);

		index += replaces;
		for (; first <= last; first++) {
			const struct named_frame *frame = &merge->frames[first];

			if ((!frame->code || *frame->code->function) &&
			    !lb_vm_add_frame(merge->stack, index, frame->code, frame->line,
					     replaces && first == last ? LB_VM_REPLACES : 0))
				return;
		}
		unused = index + has_loop;
	}
}

/* The whole */

static struct lb_cursor walk_still_thread(struct merge *merge, enum lb_language_id language)
{
	const struct lb_vm_stack *stack = merge->stack;
	struct lb_walk *walk =
		stack->bpf_size == sizeof(walk->thread) ? start_walk(merge->vm, NULL) : NULL;

	if (!walk)
		return lb_cursor_over(NULL, 0);
	memcpy(&walk->thread, stack->bpf, sizeof(walk->thread));
	walk->header.language = language;
	for (int i = 0; i < WALK_MAX_STEPS && merge->walker->step(walk); i++)
		;
	return lb_cursor_over(walk->bytes, walk->size);
}

void lb_walk_merge(struct lb_vm *vm, struct lb_vm_stack *stack, const struct lb_walker *walker,
		   enum lb_language_id language)
{
	struct named_frame frames[MAX_FRAMES];
	struct merge merge = {vm, stack, walker, .frames = frames};
	struct lb_cursor cursor = stack->is_still ? walk_still_thread(&merge, language)
						  : lb_cursor_over(stack->bpf, stack->bpf_size);
	size_t size = lb_cursor_left(&cursor);
	struct lb_walk_header header;

	if (!take(&cursor, &header, sizeof(header)) || header.language != language)
		return;
	if (header.activity < LB_ACTIVITY_COUNT)
		stack->activity = header.activity;
	stack->own_holder = header.holder;
	name_frames(&merge, cursor, lb_sub_or_zero(header.first, sizeof(header)));
	place_frames(&merge, header.is_whole);
	if (!header.is_whole && size > sizeof(header) && stack->end == LB_END_ROOT)
		stack->end = size > WALK_ROOM_FOR_FRAMES ? LB_END_TOO_DEEP : LB_END_BAD_FRAME;
}
