/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Walks a thread's CPython frames, in BPF and in the recorder (languages/walk/walk.h).
 *
 * A thread's state is the one whose `thread_id` equals its thread pointer, which holds for glibc
 * and musl on x86-64. From there each frame points to its caller. Each call of the evaluation loop
 * runs one frame up to 3.10, and a run of them from 3.11. It leaves an object on the C stack, which
 * says where the run belongs: a cframe in 3.10 to 3.12, and an entry frame from 3.13.
 *
 * A sample can interrupt the interpreter between any two stores. 3.11 and 3.12 publish a cframe
 * before they fill it in, when it still points to some frame that has returned. So their innermost
 * run counts only if it leads to the frame that the cframe before it is running.
 */
#pragma once

#include "languages/python/layout.h"
#include "languages/walk/walk.h"

#define PYTHON_MAX_INTERPRETERS 8 /* in which a GIL is looked for */
#define PYTHON_MAX_TEXT 512
#define PYTHON_HASHED_LINES 64
#define PYTHON_OLD_CODE_SIZE 176 /* up to 3.10, with the bytecode elsewhere */
#define PYTHON_OWNED_BY_GENERATOR 1
#define PYTHON_OWNED_BY_C 3 /* this and higher owners mark entry frames */
#define PYTHON_SUSPENDED 2  /* a free-threaded build has stopped the thread */
/* From a GIL's `locked`: its interval, the condition that waiters wait on, and its end. */
#define PYTHON_GIL_INTERVAL (-16)
#define PYTHON_GIL_CONDITION 16
#define PYTHON_GIL_MUTEX 64
#define PYTHON_GIL_END 192

enum python_phase {
	PYTHON_START,
	PYTHON_SEARCH,
	PYTHON_FIRST_RUN,
	PYTHON_LATER_RUNS
};

struct python_state {
	uint64_t phase;
	uint64_t interpreter, thread, cframe, frame;
	uint64_t popped;    /* the innermost frame, if it has already left the stack of frames */
	bool has_new_frame; /* one has yet to begin, so it may link to an earlier call's caller */
	uint64_t code_type;
	/* Of the code that was described last. */
	uint64_t lines, tlbc;
};

_Static_assert(sizeof(struct python_state) <= sizeof(((struct lb_walk *)0)->state), "too large");
_Static_assert(sizeof(struct lb_python_entry) <= sizeof(((struct lb_walk_entry *)0)->data),
	       "too large");

/* The words that hold these two are never used as anything else. */
WALK_INLINE struct python_state *python_state(struct lb_walk *walk)
{
	return (void *)walk->state;
}

WALK_INLINE const struct lb_python_entry *python_entry(const struct lb_walk_entry *entry)
{
	return (const void *)entry->data;
}

/* Code objects */

/*
 * By the type's name, since a program that embeds Python may have its own copy of the type. A
 * forked child may never touch the page with that name, and then the type's sizes must do.
 */
WALK_FUNCTION int python_is_code(struct lb_walk *walk, uint64_t type)
{
	if (!walk)
		return false;

	const struct lb_python_layout *at = &python_entry(&walk->entry)->layout;
	uint64_t fields = type + at->type_name; /* the name, the basic size and an item's size */
	uint8_t name[5];
	bool is_code;

	if (type && type == python_state(walk)->code_type)
		return true;
	if (walk_read(walk->memory, walk_read_u64(walk->memory, fields), name, sizeof(name)))
		is_code = name[0] == 'c' && name[1] == 'o' && name[2] == 'd' && name[3] == 'e' &&
			  !name[4];
	else
		is_code = walk_read_u64(walk->memory, fields + 8) ==
				  (uint64_t)(at->code_bytecode ?: PYTHON_OLD_CODE_SIZE) &&
			  walk_read_u64(walk->memory, fields + 16) == (at->code_bytecode ? 2u : 0);
	if (is_code)
		python_state(walk)->code_type = type;
	return is_code;
}

/* Only an instance of a subclass of str is not compact, and its characters are elsewhere. */
WALK_INLINE bool python_copy_string(struct lb_walk *walk, uint64_t string, uint32_t number)
{
	const struct lb_python_layout *at = &python_entry(&walk->entry)->layout;

	if (!walk_load(walk, string, at->string_ascii_data))
		return false;

	uint32_t state = walk_field(walk, uint32_t, at->string_state) >> at->string_kind_shift;
	uint32_t width = state & 7, is_compact = state & 8, is_ascii = state & 16;
	uint64_t size = walk_field(walk, uint64_t, at->string_length) * width;
	uint64_t more_fields = is_ascii ? 0 : at->minor < 12 ? 24 : 16;

	return is_compact &&
	       walk_copy(walk, string + at->string_ascii_data + more_fields,
			 size < PYTHON_MAX_TEXT ? size : PYTHON_MAX_TEXT, width, number);
}

/* False if that is no code object. */
WALK_FUNCTION int python_describe(struct lb_walk *walk, uint64_t code)
{
	if (!walk)
		return false;

	const struct lb_python_layout *at = &python_entry(&walk->entry)->layout;
	struct python_state *state = python_state(walk);

	if (!walk_load(walk, code, at->code_size) ||
	    !python_is_code(walk, walk_field(walk, uint64_t, at->object_type)))
		return false;

	uint64_t name = walk_field(walk, uint64_t, at->code_name);
	uint64_t file = walk_field(walk, uint64_t, at->code_file);
	uint64_t lines = walk_field(walk, uint64_t, at->code_lines);
	uint32_t first_line = walk_field(walk, uint32_t, at->code_first_line), size = 0;

	state->tlbc = walk_field(walk, uint64_t, at->code_tlbc);
	state->lines = lines + at->bytes_data;
	walk_begin_code(walk, code, walk_mix(walk_mix(walk_mix(first_line, name), file), lines));

	bool was_read = python_copy_string(walk, name, first_line) &&
			python_copy_string(walk, file, 0) &&
			walk_read(walk->memory, lines + at->bytes_size, &size, sizeof(size)) &&
			walk_copy(walk, state->lines,
				  size < PYTHON_HASHED_LINES ? size : PYTHON_HASHED_LINES, 0, size);

	if (walk_identify(walk, was_read) && size > PYTHON_HASHED_LINES &&
	    walk->size < WALK_ROOM_FOR_TABLES)
		walk_copy(walk, state->lines, size, 0, size);
	return true;
}

/* What the runtime is doing to the thread */

WALK_INLINE uint64_t python_gil(const struct lb_python_entry *entry, struct lb_memory *memory,
				uint64_t interpreter)
{
	if (entry->layout.runtime_gil)
		return entry->runtime + entry->layout.runtime_gil;
	return walk_read_u64(memory, interpreter + entry->layout.interpreter_gil);
}

WALK_FUNCTION int python_lock(const struct lb_walk_entry *found, struct lb_walk_lock *lock)
{
	if (!found || !lock)
		return false;

	const struct lb_python_entry *entry = python_entry(found);
	const struct lb_python_layout *at = &entry->layout;
	uint64_t link = entry->runtime + at->runtime_interpreters;

	for (int i = 0; i < PYTHON_MAX_INTERPRETERS; i++) {
		uint64_t interpreter = walk_read_u64(lock->memory, link);
		uint64_t gil = python_gil(entry, lock->memory, interpreter);
		uint64_t locked = gil + at->gil_locked, place = lock->thread.futex - locked;

		if (!interpreter)
			break;
		link = interpreter + at->interpreter_next;
		if (place >= PYTHON_GIL_END)
			continue;
		lock->holder = walk_read_u64(lock->memory,
					     walk_read_u64(lock->memory, gil + at->gil_holder) +
						     at->thread_id);
		lock->interval = 1000 * walk_read_u64(lock->memory, locked + PYTHON_GIL_INTERVAL);
		lock->is_held = walk_read_u32(lock->memory, locked);
		lock->is_certain = place >= PYTHON_GIL_CONDITION && place < PYTHON_GIL_MUTEX;
		return true;
	}
	return false;
}

/* A stopped thread is parked on its own state. The parking lot notes that before the semaphore. */
WALK_INLINE bool python_is_stopped(struct lb_walk *walk)
{
	return walk->thread.futex &&
	       walk_read_u64(walk->memory, walk->thread.futex - sizeof(uint64_t)) ==
		       python_state(walk)->thread + python_entry(&walk->entry)->layout.thread_state;
}

/* The one with the GIL; without a GIL, the one that runs while another is stopped, or is alone. */
WALK_INLINE bool python_is_collector(struct lb_walk *walk)
{
	const struct lb_python_entry *entry = python_entry(&walk->entry);
	const struct lb_python_layout *at = &entry->layout;
	const struct python_state *state = python_state(walk);
	struct lb_memory *memory = walk->memory;

	if (!at->is_free_threaded) {
		uint64_t gil = python_gil(entry, memory, state->interpreter);

		return walk_read_u32(memory, gil + at->gil_locked) &&
		       walk_read_u64(memory, gil + at->gil_holder) == state->thread;
	}

	uint64_t other = walk_read_u64(memory, state->interpreter + at->interpreter_threads);

	if (other == state->thread)
		other = walk_read_u64(memory, other + at->thread_next);
	return walk_read_u32(memory, state->thread + at->thread_state) != PYTHON_SUSPENDED &&
	       (!other || walk_read_u32(memory, other + at->thread_state) == PYTHON_SUSPENDED);
}

WALK_FUNCTION int python_activity(struct lb_walk *walk)
{
	if (!walk)
		return LB_ACTIVITY_NONE;

	const struct lb_python_entry *entry = python_entry(&walk->entry);
	uint64_t owner =
		entry->layout.minor == 8 ? entry->runtime : python_state(walk)->interpreter;
	bool is_collecting = walk_read_u32(walk->memory, owner + entry->layout.collecting);

	if (entry->layout.is_free_threaded && python_is_stopped(walk))
		return is_collecting ? LB_ACTIVITY_GC : LB_ACTIVITY_SAFEPOINT;
	return is_collecting && python_is_collector(walk) ? LB_ACTIVITY_GC : LB_ACTIVITY_NONE;
}

/* Finding the thread's state */

/* Starts on the frames of `thread`, if it is ours and has any. */
WALK_FUNCTION int python_enter(struct lb_walk *walk, uint64_t thread)
{
	if (!walk)
		return false;

	const struct lb_python_layout *at = &python_entry(&walk->entry)->layout;
	struct python_state *state = python_state(walk);
	struct lb_memory *memory = walk->memory;

	if (walk_read_u64(memory, thread + at->thread_id) != walk->thread.pointer ||
	    walk_read_u64(memory, thread + at->thread_interpreter) != state->interpreter)
		return false;
	state->cframe = at->thread_cframe ? walk_read_u64(memory, thread + at->thread_cframe) : 0;
	state->frame = walk_read_u64(memory, at->thread_frame ? thread + at->thread_frame
							      : state->cframe + at->cframe_frame);
	if (!state->frame && !walk_read_u64(memory, state->cframe + at->cframe_previous))
		return false;
	if (at->thread_datastack_top) {
		uint64_t free[2]; /* the top and the limit */

		walk_read(memory, thread + at->thread_datastack_top, free, sizeof(free));
		if (state->frame >= free[0] && state->frame < free[1])
			state->popped = state->frame;
	}
	state->thread = thread;
	state->phase = PYTHON_FIRST_RUN;
	if (!walk->header.activity)
		walk->header.activity = python_activity(walk);
	return true;
}

WALK_FUNCTION int python_start(struct lb_walk *walk)
{
	if (!walk)
		return false;

	const struct lb_python_entry *entry = python_entry(&walk->entry);
	struct python_state *state = python_state(walk);
	struct lb_walk_lock lock = {walk->memory, walk->thread};

	state->interpreter =
		walk_read_u64(walk->memory, entry->runtime + entry->layout.runtime_interpreters);
	if (!state->interpreter || !walk->thread.pointer)
		return false;
	if (walk->thread.futex && python_lock(&walk->entry, &lock))
		walk->header.activity = LB_ACTIVITY_GIL;

	uint64_t known = walk_memo_swap(walk, walk->thread.pointer, 0);

	if (known && python_enter(walk, known))
		return true;
	state->phase = PYTHON_SEARCH;
	state->thread =
		walk_read_u64(walk->memory, state->interpreter + entry->layout.interpreter_threads);
	return true;
}

/* The newest interpreter comes first, which is the one that a thread of several has entered. */
WALK_FUNCTION int python_search(struct lb_walk *walk)
{
	if (!walk)
		return false;

	const struct lb_python_layout *at = &python_entry(&walk->entry)->layout;
	struct python_state *state = python_state(walk);

	if (!state->thread) {
		state->interpreter =
			walk_read_u64(walk->memory, state->interpreter + at->interpreter_next);
		if (!state->interpreter)
			return false;
		state->thread =
			walk_read_u64(walk->memory, state->interpreter + at->interpreter_threads);
	} else if (python_enter(walk, state->thread)) {
		walk_memo_swap(walk, walk->thread.pointer, state->thread);
	} else {
		state->thread = walk_read_u64(walk->memory, state->thread + at->thread_next);
	}
	return true;
}

/* Frames */

/* In bytes of bytecode. Before its first instruction, a frame is one short of the start. */
WALK_INLINE uint64_t python_position(struct lb_walk *walk, uint64_t field, uint64_t tlbc_index)
{
	const struct lb_python_layout *at = &python_entry(&walk->entry)->layout;
	uint64_t bytecode = walk->next.code + at->code_bytecode;
	int64_t position = (int32_t)field * (int64_t)(at->minor == 10 ? 2 : 1);

	/* A thread of a free-threaded build runs its own copy. The array starts with its size. */
	if (tlbc_index)
		bytecode =
			walk_read_u64(walk->memory, python_state(walk)->tlbc + 8 + 8 * tlbc_index);
	if (at->minor >= 11)
		position = field - bytecode;
	return position < 0 && position >= -2 ? 0 : position;
}

/* The chain has broken. If that was in the innermost run, the run is one that had not begun. */
WALK_FUNCTION int python_give_up_run(struct lb_walk *walk)
{
	if (!walk)
		return false;

	const struct lb_python_layout *at = &python_entry(&walk->entry)->layout;
	struct python_state *state = python_state(walk);

	if (state->phase != PYTHON_FIRST_RUN)
		return false;
	walk_discard_frames(walk);
	if (at->thread_frame)
		return false;
	state->phase = PYTHON_LATER_RUNS;
	state->cframe = walk_read_u64(walk->memory, state->cframe + at->cframe_previous);
	state->frame = walk_read_u64(walk->memory, state->cframe + at->cframe_frame);
	return state->frame;
}

/* For a frame that is marked as an entry. False if it is none: throw() links in former ones. */
WALK_FUNCTION int python_leave_run(struct lb_walk *walk, uint64_t previous)
{
	if (!walk)
		return false;

	const struct lb_python_layout *at = &python_entry(&walk->entry)->layout;
	struct python_state *state = python_state(walk);
	uint64_t outer = 0;

	if (at->thread_cframe)
		outer = walk_read_u64(walk->memory, state->cframe + at->cframe_previous);
	if (!at->thread_frame && walk_read_u64(walk->memory, outer + at->cframe_frame) != previous)
		return false;
	walk_end_run(walk, at->minor >= 13 ? state->frame : state->cframe);
	state->cframe = outer;
	state->phase = PYTHON_LATER_RUNS;
	return true;
}

/*
 * Of the frame that is loaded. In 3.11 a suspended generator would pass for a thread's first frame.
 * A function of its own, since the deepest calls of a walk all but fill BPF's stack.
 */
WALK_FUNCTION int python_is_stale_caller(struct lb_walk *walk)
{
	if (!walk)
		return false;

	const struct lb_python_layout *at = &python_entry(&walk->entry)->layout;
	struct python_state *state = python_state(walk);

	if (at->minor != 11)
		return false;
	/* The owner follows the mark. */
	if (state->has_new_frame && !walk_field(walk, uint64_t, at->frame_previous) &&
	    walk_field(walk, uint8_t, at->frame_mark + 1) == PYTHON_OWNED_BY_GENERATOR)
		return true;
	state->has_new_frame |= walk_field(walk, uint64_t, at->frame_position) <
				walk_field(walk, uint64_t, at->frame_code) + at->code_bytecode;
	return false;
}

WALK_FUNCTION int python_frame(struct lb_walk *walk)
{
	if (!walk)
		return false;

	const struct lb_python_layout *at = &python_entry(&walk->entry)->layout;
	struct python_state *state = python_state(walk);

	if (!walk_load(walk, state->frame, at->frame_size) || python_is_stale_caller(walk))
		return python_give_up_run(walk);

	uint64_t previous = walk_field(walk, uint64_t, at->frame_previous);
	uint64_t code = walk_field(walk, uint64_t, at->frame_code) & ~3ULL; /* tagged from 3.14 */
	uint64_t position = walk_field(walk, uint64_t, at->frame_position);
	uint64_t tlbc_index =
		at->frame_tlbc_index ? walk_field(walk, uint32_t, at->frame_tlbc_index) : 0;
	uint8_t mark = at->frame_mark ? walk_field(walk, uint8_t, at->frame_mark) : true;
	bool is_shim = at->minor >= 12 && mark >= PYTHON_OWNED_BY_C;

	if (!is_shim && state->frame != state->popped) {
		if (!code || (code != walk->next.code && !python_describe(walk, code)))
			return python_give_up_run(walk);
		if (!walk_add_frame(walk, python_position(walk, position, tlbc_index)))
			return false;
	}
	if ((at->minor >= 12 ? is_shim : mark) && python_leave_run(walk, previous))
		walk->header.is_whole = !previous;
	else if (is_shim || !previous)
		return python_give_up_run(walk);
	state->frame = previous;
	return previous != 0;
}

WALK_INLINE int python_step(struct lb_walk *walk)
{
	switch (python_state(walk)->phase) {
	case PYTHON_START:
		return python_start(walk);
	case PYTHON_SEARCH:
		return python_search(walk);
	default:
		return python_frame(walk);
	}
}
