/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Walks a thread's Perl frames, in BPF and in the recorder (languages/walk/walk.h).
 *
 * An interpreter has a stack of contexts for each call from C that may move its values. A context
 * is a sub, an eval or a block. A statement (a cop) has a file and a line: the running one is the
 * innermost frame's, and each context keeps its caller's. As for PHP, a frame's position is its
 * line, and its identity is its names alone.
 *
 * A context is on the stack before it is filled in and after it is emptied, and the running
 * statement changes later than both. So a context counts only while its sub's depth says that it is
 * running, and a frame has no line where its statement may be another's.
 */
#pragma once

#include "languages/walk/walk.h"

#define PERL_MAX_TEXT 256
/* The same in every version. */
#define PERL_CONTEXT_SIZE 104
#define PERL_CONTEXT_CV 72
#define PERL_COP_LINE 36
#define PERL_COP_FILE 48
#define PERL_GV_NAME 32 /* then its stash */
#define PERL_HV_MAX 24
#define PERL_HV_AUX 32
#define PERL_AUX_NAME_COUNT 28
#define PERL_KEY_LENGTH 4
#define PERL_KEY_TEXT 8
#define PERL_INTERPRETER_SIZE 3768 /* or a little more */
#define PERL_GV 9
#define PERL_HV 12
#define PERL_CV 13
#define PERL_HAS_AUX 0x2000000
#define PERL_CV_NAMED 0x8000
#define PERL_CONTEXT_TYPE 0xf
#define PERL_CONTEXT_SUB 9
#define PERL_CONTEXT_EVAL 11
#define PERL_EVAL_BLOCK 0x40
#define PERL_FAKE_SUB 0x80 /* a code block in a pattern */
/* Outside any sub, a frame's code is its statement's address with one of these two added. */
#define PERL_MAIN 1
#define PERL_EVAL 2 /* or a required file */
#define PERL_TOP_LEVEL (PERL_MAIN | PERL_EVAL)
/* In glibc's thread: the values of the first 32 keys, each after a sequence number. */
#define GLIBC_KEY_VALUES 0x318
#define GLIBC_KEYS 32

/* The starts of SV, XPVCV, PERL_SI and PERL_CONTEXT. */
struct perl_sv {
	uint64_t body;
	uint32_t references, flags;
	uint64_t array;
};

struct perl_cv {
	uint64_t unused[4], stash, start, root, gv_or_name, file, pads, outside;
	uint32_t sequence, flags, depth;
};

struct perl_stack {
	uint64_t values, contexts, previous, next;
	int32_t top;
};

struct perl_context {
	uint8_t type;
	uint64_t unused, statement, more[3], return_op, still_more[2], sub;
	int32_t depth_before;
	uint64_t eval;
};

#define perl_field(type, field)                                                                    \
	walk_field(walk, typeof(((struct perl_##type *)0)->field),                                 \
		   __builtin_offsetof(struct perl_##type, field))

/* A process's entry in the table of the walkers. */
struct lb_perl_entry {
	uint64_t key, first;	   /* the addresses of PL_thr_key and PL_curinterp */
	uint16_t statement, stack; /* offsets in an interpreter */
	uint8_t has_aux_in_body;
};

/* The parts that describe a frame. The first two end with a NUL and a byte of flags, or are empty.
 */
enum lb_perl_part {
	LB_PERL_NAME,
	LB_PERL_PACKAGE,
	LB_PERL_FILE, /* `form` is PERL_MAIN, PERL_EVAL or 0 */
	LB_PERL_PARTS
};

struct perl_state {
	uint64_t interpreter; /* 0 at first */
	uint64_t next_stack, context, contexts_left;
	uint64_t statement; /* of the next frame, or 0 */
	uint64_t is_past_first;
	/* Of the next frame. */
	uint64_t name, package, file;
};

_Static_assert(sizeof(struct perl_state) <= sizeof(((struct lb_walk *)0)->state), "too large");

WALK_INLINE struct perl_state *perl_state(struct lb_walk *walk)
{
	return (void *)walk->state;
}

WALK_INLINE const struct lb_perl_entry *perl_entry(const struct lb_walk *walk)
{
	return (const void *)walk->entry.data;
}

WALK_INLINE bool perl_read_sv(struct lb_walk *walk, uint64_t address, struct perl_sv *sv,
			      uint8_t type)
{
	return walk_read(walk->memory, address, sv, sizeof(*sv)) && (uint8_t)sv->flags == type;
}

/* The key that is a stash's name, or 0. */
WALK_INLINE uint64_t perl_package(struct lb_walk *walk, uint64_t stash)
{
	struct perl_sv sv;

	if (!perl_read_sv(walk, stash, &sv, PERL_HV) || !(sv.flags & PERL_HAS_AUX))
		return 0;

	uint64_t aux =
		perl_entry(walk)->has_aux_in_body
			? sv.body + PERL_HV_AUX
			: sv.array + 8 * (walk_read_u64(walk->memory, sv.body + PERL_HV_MAX) + 1);
	uint64_t name = walk_read_u64(walk->memory, aux);

	return walk_read_u32(walk->memory, aux + PERL_AUX_NAME_COUNT)
		       ? walk_read_u64(walk->memory, name)
		       : name;
}

/* Gives its depth, or 0 if that is no sub. It leaves the names in the state. */
WALK_FUNCTION int perl_find_names(struct lb_walk *walk, uint64_t address)
{
	struct perl_sv sv;

	if (!walk || !perl_read_sv(walk, address, &sv, PERL_CV) ||
	    !walk_load(walk, sv.body, sizeof(struct perl_cv)))
		return 0;

	struct perl_state *state = perl_state(walk);
	uint64_t names[2] = {perl_field(cv, gv_or_name), perl_field(cv, stash)};

	if (!(perl_field(cv, flags) & PERL_CV_NAMED))
		walk_read(walk->memory,
			  perl_read_sv(walk, names[0], &sv, PERL_GV) ? sv.body + PERL_GV_NAME : 0,
			  names, sizeof(names));
	state->name = names[0];
	state->package = perl_package(walk, names[1]);
	state->file = perl_field(cv, file);
	return perl_field(cv, depth);
}

WALK_INLINE bool perl_copy_key(struct lb_walk *walk, uint64_t key)
{
	uint64_t size = key ? walk_read_u32(walk->memory, key + PERL_KEY_LENGTH) + 2ULL : 0;

	return walk_copy(walk, key + PERL_KEY_TEXT, size < PERL_MAX_TEXT ? size : PERL_MAX_TEXT, 0,
			 0);
}

/* Describes the names in the state. */
WALK_FUNCTION int perl_identify(struct lb_walk *walk, uint64_t code)
{
	if (!walk)
		return false;

	const struct perl_state *state = perl_state(walk);
	uint64_t top_level = code & PERL_TOP_LEVEL;

	walk_begin_code(walk, code, walk_mix(walk_mix(state->name, state->package), state->file));
	walk->hash = LB_LANGUAGE_PERL;
	walk_identify(walk,
		      (top_level || state->name) && perl_copy_key(walk, state->name) &&
			      perl_copy_key(walk, state->package) &&
			      walk_copy(walk, state->file,
					state->file ? walk_string_length(walk, state->file) : 0,
					top_level, 0));
	return true;
}

WALK_INLINE int perl_describe(struct lb_walk *walk, uint64_t code)
{
	uint64_t statement = code & ~(uint64_t)PERL_TOP_LEVEL;

	if (statement == code)
		perl_find_names(walk, code);
	else if (statement)
		perl_state(walk)->file = walk_read_u64(walk->memory, statement + PERL_COP_FILE);
	return perl_identify(walk, code);
}

/* The compiler's statement is in the interpreter, and may since have moved on to another file. */
WALK_INLINE bool perl_is_compiling(const struct perl_state *state)
{
	return state->statement - state->interpreter < PERL_INTERPRETER_SIZE;
}

/* `code` is a sub whose names have been found, PERL_MAIN or PERL_EVAL. */
WALK_INLINE bool perl_add_frame(struct lb_walk *walk, uint64_t code)
{
	struct perl_state *state = perl_state(walk);
	uint32_t line = 0;

	if (code & PERL_TOP_LEVEL)
		state->name = state->package = state->file = 0;
	if (state->statement && !perl_is_compiling(state) &&
	    walk_load(walk, state->statement, PERL_COP_FILE + 8)) {
		line = walk_field(walk, uint32_t, PERL_COP_LINE);
		state->file = walk_field(walk, uint64_t, PERL_COP_FILE);
		code |= code & PERL_TOP_LEVEL ? state->statement : 0;
	}
	return perl_identify(walk, code) && walk_add_frame(walk, line);
}

WALK_FUNCTION int perl_context(struct lb_walk *walk)
{
	if (!walk)
		return false;

	struct perl_state *state = perl_state(walk);
	bool is_first = !state->is_past_first;

	state->contexts_left--;
	state->context -= PERL_CONTEXT_SIZE;
	state->is_past_first = true;
	if (!walk_load(walk, state->context, sizeof(struct perl_context)))
		return false;

	uint8_t flags = perl_field(context, type), type = flags & PERL_CONTEXT_TYPE;
	bool is_eval = type == PERL_CONTEXT_EVAL, is_from_c = !perl_field(context, return_op);

	if (is_eval ? flags & PERL_EVAL_BLOCK : type != PERL_CONTEXT_SUB || flags & PERL_FAKE_SUB)
		return true;

	uint64_t statement = perl_field(context, statement);
	uint64_t sub = is_eval ? perl_field(context, eval) : perl_field(context, sub);
	int32_t depth_before = is_eval ? 0 : perl_field(context, depth_before);

	if (perl_find_names(walk, sub) <= depth_before) {
		state->statement = 0;
		return true;
	}
	/* It has yet to reach a statement of its own, unless it was called from that very one. */
	if (is_first && state->statement == statement &&
	    (!state->contexts_left ||
	     walk_read_u64(walk->memory, state->context - PERL_CONTEXT_SIZE + PERL_CONTEXT_CV) !=
		     sub))
		state->statement = 0;
	if (!perl_add_frame(walk, is_eval ? PERL_EVAL : sub))
		return false;
	if (is_from_c)
		walk_end_run(walk, 0);
	state->statement = statement;
	return true;
}

/* Each thread of Perl's has an interpreter, and any other thread has none. */
WALK_INLINE bool perl_start(struct lb_walk *walk)
{
	const struct lb_perl_entry *entry = perl_entry(walk);
	struct perl_state *state = perl_state(walk);
	uint64_t key = walk_read_u32(walk->memory, entry->key);

	if (key >= GLIBC_KEYS)
		return false;
	state->interpreter =
		walk_read_u64(walk->memory, walk->thread.pointer + GLIBC_KEY_VALUES + 16 * key);
	state->statement = walk_read_u64(walk->memory, state->interpreter + entry->statement);
	state->next_stack = walk_read_u64(walk->memory, state->interpreter + entry->stack);
	return state->interpreter && state->next_stack;
}

WALK_FUNCTION int perl_next_stack(struct lb_walk *walk)
{
	if (!walk)
		return false;

	struct perl_state *state = perl_state(walk);
	struct perl_stack stack;

	if (!state->interpreter)
		return perl_start(walk);
	if (!state->next_stack) {
		/* No program runs around a thread's first sub, a BEGIN block or an embedder's call.
		 */
		walk->header.is_whole =
			perl_is_compiling(state) ||
			state->interpreter !=
				walk_read_u64(walk->memory, perl_entry(walk)->first) ||
			perl_add_frame(walk, PERL_MAIN);
		walk_end_run(walk, 0);
		return false;
	}
	walk_end_run(walk, 0);
	if (!walk_read(walk->memory, state->next_stack, &stack, sizeof(stack)) || stack.top < -1)
		return false;
	state->next_stack = stack.previous;
	state->contexts_left = stack.top + 1LL;
	state->context = stack.contexts + state->contexts_left * PERL_CONTEXT_SIZE;
	return true;
}

WALK_INLINE int perl_step(struct lb_walk *walk)
{
	return perl_state(walk)->contexts_left ? perl_context(walk) : perl_next_stack(walk);
}
