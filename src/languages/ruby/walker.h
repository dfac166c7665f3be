/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Walks a thread's Ruby frames, in BPF and in the recorder (languages/walk/walk.h).
 *
 * The running fiber's execution context is in a thread-local that has no symbol in a stripped 3.3,
 * and whose place depends on what else was loaded. So the walker searches the words below the
 * thread pointer for a context that its own thread points back to, and notes where that was.
 *
 * A context has an array of control frames. Those of methods written in C are left to the native
 * unwinder. Each call of vm_exec() runs the frames up to one that is marked FINISH.
 *
 * A frame's code is its method entry where that leads to a class's name, and else its iseq. The
 * compactor leaves both unreadable for a while, so a frame can lack a name in a chain that goes on.
 */
#pragma once

#include "languages/ruby/layout.h"
#include "languages/walk/walk.h"

#define RUBY_MAX_TLS 8192 /* bytes that are searched */
#define RUBY_MAX_TEXT 512
#define RUBY_CONDITION_SIZE 48
#define RUBY_WOKEN 0xa /* the interrupts that end a sleep */

/* An object's flags. */
#define RUBY_TYPE_MASK 0x1f
#define RUBY_T_CLASS 2 /* and a module is one more */
#define RUBY_T_STRING 5
#define RUBY_T_ARRAY 7
#define RUBY_IMEMO_MASK 0xf01f
#define RUBY_IMEMO_SVAR 0x201a
#define RUBY_IMEMO_METHOD 0x601a
#define RUBY_IMEMO_ISEQ 0x701a
#define RUBY_STRING_NOEMBED 0x2000

/* A frame's flags. */
#define RUBY_MAGIC_MASK 0x7fff0001
#define RUBY_MAGIC_METHOD 0x11110001
#define RUBY_MAGIC_TOP 0x44440001
#define RUBY_MAGIC_DUMMY 0x79990001
#define RUBY_FRAME_FINISH 0x20
#define RUBY_FRAME_IN_C 0x80

/* The table of ranks: 54 positions in words of nine, and then blocks of 512. */
#define RUBY_FIRST_RANKS 54
#define RUBY_RANK_BLOCKS_START 48
#define RUBY_RANK_BLOCK_SIZE 80
#define RUBY_INFO_ENTRY_SIZE 12

struct ruby_state {
	uint64_t searched; /* bytes below the thread pointer */
	uint64_t frame, innermost, end;
	/* Of the code that was described last. */
	uint64_t iseq, encoded, infos, ranks;
	uint32_t encoded_size, info_count;
};

_Static_assert(sizeof(struct ruby_state) <= sizeof(((struct lb_walk *)0)->state), "too large");

/* The words that hold these two are never used as anything else. */
WALK_INLINE struct ruby_state *ruby_state(struct lb_walk *walk)
{
	return (void *)walk->state;
}

WALK_INLINE const struct lb_ruby_layout *ruby_layout(const struct lb_walk *walk)
{
	return (const void *)walk->entry.data;
}

/* Names */

WALK_INLINE bool ruby_copy_string(struct lb_walk *walk, uint64_t string, uint32_t form)
{
	walk_load(walk, string, RUBY_STRING_POINTER + 8);

	uint64_t flags = walk_field(walk, uint64_t, 0), bytes = string + RUBY_STRING_POINTER;
	uint64_t size = walk_field(walk, uint64_t, RUBY_STRING_LENGTH);

	if (flags & RUBY_STRING_NOEMBED) {
		bytes = walk_field(walk, uint64_t, RUBY_STRING_POINTER);
	} else if (ruby_layout(walk)->minor == 1) {
		bytes = string + RUBY_STRING_LENGTH;
		size = flags >> 14 & 0x1f;
	}
	return (flags & RUBY_TYPE_MASK) == RUBY_T_STRING &&
	       walk_copy(walk, bytes, size < RUBY_MAX_TEXT ? size : RUBY_MAX_TEXT, form, 0);
}

/* A path that differs from the real one comes first in a pair. */
WALK_INLINE bool ruby_copy_path(struct lb_walk *walk, uint64_t path)
{
	walk_load(walk, path, RUBY_ARRAY_EMBEDDED + 8);
	if ((walk_field(walk, uint64_t, 0) & RUBY_TYPE_MASK) == RUBY_T_ARRAY)
		path = walk_field(walk, uint64_t, RUBY_ARRAY_EMBEDDED);
	return ruby_copy_string(walk, path, 0);
}

/* An anonymous class, or the singleton of an ordinary object, adds no part. */
WALK_INLINE bool ruby_copy_class(struct lb_walk *walk, uint64_t class)
{
	uint32_t flags = walk_read_u32(walk->memory, class), separator = '#';
	uint64_t name;

	if ((flags & RUBY_TYPE_MASK) == RUBY_T_CLASS && flags & ruby_layout(walk)->singleton_flag) {
		class = walk_read_u64(walk->memory, class + RUBY_CLASS_ATTACHED);
		flags = walk_read_u32(walk->memory, class);
		separator = '.';
	}
	if ((flags & RUBY_TYPE_MASK & ~1) != RUBY_T_CLASS)
		return separator == '.' && flags;
	return walk_read(walk->memory, class + RUBY_CLASS_PATH, &name, sizeof(name)) &&
	       (!name || ruby_copy_string(walk, name, separator));
}

/* False if that is neither an iseq nor the entry of a method that has one. */
WALK_FUNCTION int ruby_describe(struct lb_walk *walk, uint64_t code)
{
	if (!walk)
		return false;

	struct ruby_state *state = ruby_state(walk);
	uint8_t info = ruby_layout(walk)->body_insns_info;
	uint64_t owner = 0;

	state->iseq = code;
	walk_load(walk, code, RUBY_METHOD_OWNER + 8);
	if ((walk_field(walk, uint64_t, 0) & RUBY_IMEMO_MASK) == RUBY_IMEMO_METHOD) {
		owner = walk_field(walk, uint64_t, RUBY_METHOD_OWNER);
		state->iseq = walk_read_u64(walk->memory,
					    walk_field(walk, uint64_t, RUBY_METHOD_DEFINITION) +
						    RUBY_DEFINITION_ISEQ);
		walk_load(walk, state->iseq, RUBY_ISEQ_BODY + 8);
	}
	if ((walk_field(walk, uint64_t, 0) & RUBY_IMEMO_MASK) != RUBY_IMEMO_ISEQ ||
	    !walk_load(walk, walk_field(walk, uint64_t, RUBY_ISEQ_BODY),
		       info + RUBY_INFO_RANKS + 8))
		return false;

	uint64_t label = walk_field(walk, uint64_t, RUBY_BODY_LABEL);
	uint64_t path = walk_field(walk, uint64_t, RUBY_BODY_PATH);

	state->encoded = walk_field(walk, uint64_t, RUBY_BODY_ENCODED);
	state->encoded_size = walk_field(walk, uint32_t, RUBY_BODY_SIZE);
	state->infos = walk_field(walk, uint64_t, info);
	state->info_count = walk_field(walk, uint32_t, info + RUBY_INFO_SIZE);
	state->ranks = walk_field(walk, uint64_t, info + RUBY_INFO_RANKS);
	walk_begin_code(walk, code,
			walk_mix(walk_mix(walk_mix(state->encoded, label), path), owner));
	walk_identify(walk, ruby_copy_string(walk, label, 0) && ruby_copy_path(walk, path) &&
				    (!owner || ruby_copy_class(walk, owner)));
	return true;
}

/* Lines */

/* How many of the code's entries of information start at or before `position`; 0 if unknown. */
WALK_INLINE uint32_t ruby_rank(struct lb_walk *walk, uint32_t position)
{
	uint64_t ranks = ruby_state(walk)->ranks;

	if (position < RUBY_FIRST_RANKS)
		return walk_read_u64(walk->memory, ranks + position / 9 * 8) >> position % 9 * 7 &
		       0x7f;
	position -= RUBY_FIRST_RANKS;
	walk_load(walk, ranks + RUBY_RANK_BLOCKS_START + position / 512 * RUBY_RANK_BLOCK_SIZE,
		  RUBY_RANK_BLOCK_SIZE);

	/* A block has the rank at its start, that at each later word in 9 bits, and 8 words. */
	uint32_t word = position / 64 % 8;
	uint64_t bits = walk_field(walk, uint64_t, 16 + 8 * word) << (63 - position % 64);

	return walk_field(walk, uint32_t, 0) + __builtin_popcountll(bits) +
	       (word ? walk_field(walk, uint64_t, 8) >> (word - 1) * 9 & 0x1ff : 0);
}

/* In the code that was described last. 0 where it is unknown, and -1 if `pc` is not that code's. */
WALK_FUNCTION int ruby_line(struct lb_walk *walk, uint64_t pc)
{
	if (!walk)
		return 0;

	const struct ruby_state *state = ruby_state(walk);
	uint64_t next = (pc - state->encoded) / 8;

	if (next > state->encoded_size)
		return -1;

	uint32_t rank = state->info_count == 1 ? 1 : ruby_rank(walk, next ? next - 1 : 0);

	if (rank - 1 >= state->info_count)
		return 0;

	uint32_t line =
		walk_read_u32(walk->memory, state->infos + (rank - 1) * RUBY_INFO_ENTRY_SIZE);

	return line < LB_RUBY_LINE_MASK ? line : 0;
}

/* What the runtime is doing to the thread */

WALK_INLINE uint64_t ruby_native_thread(struct lb_walk *walk, uint64_t thread)
{
	uint8_t offset = ruby_layout(walk)->thread_native;

	return offset ? walk_read_u64(walk->memory, thread + offset) : thread;
}

/*
 * A thread waits for the GVL on the condition that it also sleeps on, but a sleeper has a function
 * that unblocks it. From 3.3 its waker clears that, and it sleeps on until its turn has come.
 */
WALK_INLINE bool ruby_awaits_gvl(struct lb_walk *walk, uint64_t ec, uint64_t thread)
{
	const struct lb_ruby_layout *at = ruby_layout(walk);

	return walk->thread.futex &&
	       walk->thread.futex - ruby_native_thread(walk, thread) - at->native_condition <
		       RUBY_CONDITION_SIZE &&
	       !walk_read_u64(walk->memory, thread + at->thread_unblock) &&
	       (at->minor < 3 ||
		!(walk_read_u32(walk->memory, ec + RUBY_EC_INTERRUPT_FLAG) & RUBY_WOKEN));
}

/* A ractor's `running_ec` has the GVL, or had it last: a waiter changes it only after its wait. */
WALK_FUNCTION int ruby_activity(struct lb_walk *walk, uint64_t ec, uint64_t thread)
{
	if (!walk)
		return LB_ACTIVITY_NONE;

	const struct lb_ruby_layout *at = ruby_layout(walk);
	struct lb_memory *memory = walk->memory;
	uint64_t ractor = walk_read_u64(memory, thread + RUBY_THREAD_RACTOR);
	uint64_t running = walk_read_u64(memory, ractor + at->ractor_running_ec);

	if (ruby_awaits_gvl(walk, ec, thread)) {
		thread = walk_read_u64(memory, running + RUBY_EC_THREAD);
		walk->header.holder =
			walk_read_u32(memory, ruby_native_thread(walk, thread) + at->native_tid);
		return LB_ACTIVITY_GIL;
	}
	if (running != ec || !at->vm_objspace)
		return LB_ACTIVITY_NONE;

	uint64_t vm = walk_read_u64(memory, thread + RUBY_THREAD_VM);
	uint64_t objspace = walk_read_u64(memory, vm + at->vm_objspace);

	return walk_read_u32(memory, objspace + at->objspace_flags) & at->during_gc_mask
		       ? LB_ACTIVITY_GC
		       : LB_ACTIVITY_NONE;
}

/* Finding the thread's context */

/* Starts on the frames of `ec`, if that is the context that its thread is running. */
WALK_FUNCTION int ruby_enter(struct lb_walk *walk, uint64_t ec)
{
	if (!walk || !ec || !walk_load(walk, ec, RUBY_EC_THREAD + 8))
		return false;

	const struct lb_ruby_layout *at = ruby_layout(walk);
	struct ruby_state *state = ruby_state(walk);
	uint64_t start = walk_field(walk, uint64_t, RUBY_EC_VM_STACK);
	uint64_t size = walk_field(walk, uint64_t, RUBY_EC_VM_STACK_SIZE) * 8;
	uint64_t frame = walk_field(walk, uint64_t, RUBY_EC_CFP);
	uint64_t thread = walk_field(walk, uint64_t, RUBY_EC_THREAD);

	if (frame - start >= size || size >> 32 || (start + size - frame) % at->frame_size ||
	    walk_read_u64(walk->memory, thread + at->thread_ec) != ec)
		return false;
	state->frame = state->innermost = frame;
	state->end = start + size;
	walk->header.activity = ruby_activity(walk, ec, thread);
	return true;
}

WALK_FUNCTION int ruby_search(struct lb_walk *walk)
{
	if (!walk || !walk->thread.pointer)
		return false;

	struct ruby_state *state = ruby_state(walk);
	uint64_t known = state->searched ? 0 : walk_memo_swap(walk, LB_LANGUAGE_RUBY, 0);
	bool is_known = known && known <= RUBY_MAX_TLS;

	state->searched = is_known ? known : state->searched + 8;
	if (!ruby_enter(walk, walk_read_u64(walk->memory, walk->thread.pointer - state->searched)))
		return !is_known && state->searched < RUBY_MAX_TLS;
	walk_memo_swap(walk, LB_LANGUAGE_RUBY, state->searched);
	return true;
}

/* Frames */

/* A method's environment holds its entry, or the variables such as $~, which then hold that. */
WALK_INLINE uint64_t ruby_method_entry(struct lb_walk *walk, uint64_t slot)
{
	walk_load(walk, slot, RUBY_SVAR_METHOD + 8);
	return (walk_field(walk, uint64_t, 0) & RUBY_IMEMO_MASK) == RUBY_IMEMO_SVAR
		       ? walk_field(walk, uint64_t, RUBY_SVAR_METHOD)
		       : slot;
}

WALK_FUNCTION int ruby_frame(struct lb_walk *walk)
{
	if (!walk)
		return false;

	const struct lb_ruby_layout *at = ruby_layout(walk);
	struct ruby_state *state = ruby_state(walk);
	bool is_innermost = state->frame == state->innermost;

	if (state->frame >= state->end) {
		walk->header.is_whole = true;
		return false;
	}
	walk_load(walk, state->frame, RUBY_FRAME_EP + 8);
	state->frame += at->frame_size;

	uint64_t pc = walk_field(walk, uint64_t, RUBY_FRAME_PC);
	uint64_t iseq = walk_field(walk, uint64_t, RUBY_FRAME_ISEQ), code = iseq;

	walk_load(walk, walk_field(walk, uint64_t, RUBY_FRAME_EP) - 16, 24);

	uint32_t flags = walk_field(walk, uint32_t, 16), magic = flags & RUBY_MAGIC_MASK;

	if (!(flags & 1))
		return false;
	/* A C extension is initialised in a top frame that runs nothing. */
	if (flags & RUBY_FRAME_IN_C || magic == RUBY_MAGIC_DUMMY ||
	    (magic == RUBY_MAGIC_TOP && !pc))
		return true;
	if (magic == RUBY_MAGIC_METHOD && at->singleton_flag)
		code = ruby_method_entry(walk, walk_field(walk, uint64_t, 0));

	bool is_named = code && (code == walk->next.code || ruby_describe(walk, code)) &&
			state->iseq == iseq;
	int line = is_named ? ruby_line(walk, pc) : 0;

	if (!is_named || (line < 0 && !is_innermost)) {
		walk_begin_code(walk, 0, 0);
		walk_identify(walk, false);
	}
	if (!walk_add_frame(walk, (line < 0 ? 0 : line) | is_innermost * LB_RUBY_IS_INNERMOST))
		return false;
	if (flags & RUBY_FRAME_FINISH)
		walk_end_run(walk, 0);
	return true;
}

WALK_INLINE int ruby_step(struct lb_walk *walk)
{
	return ruby_state(walk)->end ? ruby_frame(walk) : ruby_search(walk);
}
