/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Notes, at the instant of a sample, which function each JavaScript frame's closure belongs to
 * (naming.h has the reason). The frames themselves are in the stack's copy, so these notes are only
 * looked up, by their frame pointers, and one too many does no harm. The first note of a function
 * takes its names along, for a process or a function that is gone before the recorder looks.
 *
 * Most builds of V8's C++ use rbp for other things, so its chain cannot be followed from here.
 * Instead the stack is searched for two objects followed by an address further up the stack.
 */
#pragma once

#include "languages/v8/objects.h"
#include "languages/walk/walk.h"

#define V8_SEARCHED_WORDS 28 /* in one step */
#define V8_STRING_HOPS 3

struct v8_state {
	uint64_t searched;			/* bytes of the stack */
	uint64_t shared_map, script, script_id; /* the last ones seen, to save reads */
};

_Static_assert(sizeof(struct v8_state) <= sizeof(((struct lb_walk *)0)->state), "too large");

WALK_INLINE struct v8_state *v8_state(struct lb_walk *walk)
{
	return (void *)walk->state;
}

WALK_INLINE const struct lb_v8_names *v8_names(const struct lb_walk *walk)
{
	return (const void *)walk->entry.data;
}

WALK_INLINE uint64_t v8_field(struct lb_walk *walk, uint64_t object, uint64_t offset)
{
	return walk_read_u64(walk->memory, object - 1 + offset);
}

WALK_INLINE uint32_t v8_type_in(struct lb_walk *walk, uint64_t map)
{
	uint16_t type;

	if (!lb_v8_is_object(map) ||
	    !walk_read(walk->memory, map - 1 + LB_V8_MAP_TYPE, &type, sizeof(type)))
		return LB_V8_NO_TYPE;
	return type;
}

/* Only a string that is in one piece. */
WALK_FUNCTION int v8_copy_string(struct lb_walk *walk, uint64_t string, uint32_t number)
{
	uint64_t from = 0, length, characters = 0;
	uint32_t type = 0;

	if (!walk)
		return false;
	length = walk_read_u32(walk->memory, string - 1 + LB_V8_STRING_LENGTH);
	for (int i = 0; i < V8_STRING_HOPS && !characters; i++) {
		type = v8_type_in(walk, v8_field(walk, string, 0));
		if (type >= LB_V8_FIRST_OTHER_TYPE || type & LB_V8_UNCACHED ||
		    walk_read_u32(walk->memory, string - 1 + LB_V8_STRING_LENGTH) < from + length)
			return false;
		if ((type & LB_V8_REPRESENTATION) == LB_V8_SEQUENTIAL)
			characters = string - 1 + LB_V8_STRING_FIRST;
		else if ((type & LB_V8_REPRESENTATION) == LB_V8_EXTERNAL)
			characters = v8_field(walk, string, LB_V8_STRING_SECOND);
		else if ((type & LB_V8_REPRESENTATION) == LB_V8_SLICED)
			from += v8_field(walk, string, LB_V8_STRING_SECOND) >> 32;
		string = v8_field(walk, string, LB_V8_STRING_FIRST);
	}

	unsigned shift = !(type & LB_V8_ONE_BYTE);

	return characters && walk_copy(walk, characters + (from << shift), length << shift,
				       type & LB_V8_ONE_BYTE, number);
}

WALK_INLINE bool v8_copy_name(struct lb_walk *walk, uint64_t shared)
{
	const struct lb_v8_names *names = v8_names(walk);
	uint64_t scope = v8_field(walk, shared, names->shared_scope), name = 0;

	if (!walk_load(walk, scope - 1, LB_V8_SCOPE_VARIABLE_COUNT + 8) ||
	    v8_type_in(walk, walk_field(walk, uint64_t, 0)) != names->scope_type)
		return false;

	struct lb_v8_scope at = lb_v8_scope(names, walk_field(walk, uint64_t, LB_V8_SCOPE_FLAGS),
					    walk_field(walk, uint64_t, LB_V8_SCOPE_VARIABLE_COUNT));

	if (at.name)
		name = v8_field(walk, scope, at.name);
	if (at.inferred_name && !walk_read_u32(walk->memory, name - 1 + LB_V8_STRING_LENGTH))
		name = v8_field(walk, scope, at.inferred_name);
	return v8_copy_string(walk, name, v8_field(walk, scope, at.position) >> 32);
}

WALK_INLINE void v8_send_names(struct lb_walk *walk, uint64_t shared, uint32_t literal)
{
	uint64_t key = walk_mix(walk->next.identity, shared);

	if (walk->size > WALK_ROOM_FOR_NAMES || walk_memo_swap(walk, key, 0) == 1)
		return;
	if (!(literal == LB_V8_WHOLE_SCRIPT ? walk_copy(walk, 0, 0, LB_V8_ONE_BYTE, 0)
					    : v8_copy_name(walk, shared)) ||
	    !walk_copy(walk, shared - 1 + v8_names(walk)->shared_script, 8, 0, 0))
		return;

	uint64_t file = v8_field(walk, v8_state(walk)->script, LB_V8_SCRIPT_NAME);
	uint32_t type = v8_type_in(walk, v8_field(walk, file, 0));

	if (type >= LB_V8_FIRST_OTHER_TYPE && type != LB_V8_NO_TYPE) /* undefined, after eval() */
		walk_copy(walk, 0, 0, LB_V8_ONE_BYTE, 0);
	else
		v8_copy_string(walk, file, 0);
	walk_memo_swap(walk, key, 1);
	walk->next.parts = 1;
}

/* A frame's identity is its script's number, which is 0 for a builtin, and then its own. */
WALK_FUNCTION int v8_note_frame(struct lb_walk *walk, uint64_t frame, uint64_t closure)
{
	if (!walk)
		return false;

	const struct lb_v8_names *names = v8_names(walk);
	struct v8_state *state = v8_state(walk);
	uint64_t shared =
		lb_v8_is_object(closure) ? v8_field(walk, closure, names->closure_shared) : 0;

	if (!lb_v8_is_object(shared) || !walk_load(walk, shared - 1, names->shared_literal + 4))
		return true;

	uint64_t map = walk_field(walk, uint64_t, 0);
	uint64_t script = walk_field(walk, uint64_t, names->shared_script);
	uint32_t literal = walk_field(walk, uint32_t, names->shared_literal);

	if (!map || (map != state->shared_map && v8_type_in(walk, map) != names->shared_type))
		return true;
	state->shared_map = map;
	if (script != state->script) {
		uint32_t type = v8_type_in(walk, v8_field(walk, script, 0));
		uint64_t id = v8_field(walk, script, LB_V8_SCRIPT_ID) >> 32;

		if (type == LB_V8_NO_TYPE || (type == names->script_type && !id))
			return true;
		state->script = script;
		state->script_id = type == names->script_type ? id : 0;
	}
	walk_begin_code(walk, shared, 0);
	walk->next.identity = state->script_id << 32 | literal;
	walk->next.anchor = frame;
	if (state->script_id)
		v8_send_names(walk, shared, literal);
	return walk_add_frame(walk, 0);
}

/* Gives the index of the first frame's closure among the loaded words, or one past those. */
WALK_FUNCTION int v8_search(struct lb_walk *walk, uint64_t start)
{
	if (!walk)
		return V8_SEARCHED_WORDS;

	const uint64_t *words = (const uint64_t *)walk->object;
	int i = 0;

	while (i < V8_SEARCHED_WORDS &&
	       (words[i + 2] - start >= WALK_MAX_STACK || !(words[i] & words[i + 1] & 1)))
		i++;
	return i;
}

WALK_INLINE bool v8_step(struct lb_walk *walk)
{
	struct v8_state *state = v8_state(walk);
	uint64_t start = walk->stack_pointer + state->searched;

	if (state->searched >= walk->stack_size ||
	    !walk_load(walk, start, (V8_SEARCHED_WORDS + 2) * 8))
		return false;

	uint64_t skipped = (uint32_t)v8_search(walk, start) * 8;

	if (skipped >= V8_SEARCHED_WORDS * 8) {
		state->searched += V8_SEARCHED_WORDS * 8;
		return true;
	}
	state->searched += skipped + 3 * 8;
	return v8_note_frame(walk, start + skipped - LB_V8_FRAME_CLOSURE,
			     walk_field(walk, uint64_t, skipped));
}
