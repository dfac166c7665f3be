/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Walks PHP's frames, in BPF and in the recorder (languages/walk/walk.h).
 *
 * The executor's globals point to the innermost zend_execute_data, and each of those to its caller.
 * Without opcache, a request's functions are freed as it ends. So the line is read here, like the
 * names, and a frame's position is its line. That leaves an identity nothing to do with addresses,
 * and one serves every request and every copy that a closure makes of its function.
 */
#pragma once

#include "languages/walk/walk.h"

#define PHP_MAX_TEXT 512
/* The same in every version. */
#define PHP_OP_SIZE 32
#define PHP_OP_LINE 24
#define PHP_CLASS_NAME 8
#define PHP_IS_STRING 6
#define PHP_INTERNAL_FUNCTION 1
#define PHP_USER_FUNCTION 2
#define PHP_EVAL_CODE 4
#define PHP_CALL_TOP (1 << 17)
#define PHP_CALL_VIA_TRAMPOLINE (1 << 18)

/* The starts of zend_execute_data, zend_function and zend_string. */
struct php_execute_data {
	uint64_t opline, call, return_value, function, object;
	uint32_t call_info, argument_count;
	uint64_t previous;
};

struct php_function {
	uint8_t type, argument_flags[3];
	uint32_t flags;
	uint64_t name, scope;
};

struct php_string {
	uint32_t references, type_info;
	uint64_t hash, length;
};

/* Of zend_executor_globals, from vm_stack_top on. */
struct php_executor {
	uint64_t stack_top, stack_end, stack, page_size, current;
};

/* A process's entry in the table of the walkers. */
struct lb_php_entry {
	uint64_t executor;	     /* the address of a struct php_executor */
	uint8_t op_count, ops, file; /* offsets in a zend_op_array */
};

/* The parts that describe a function. One that it lacks is empty. */
enum lb_php_part {
	LB_PHP_NAME,
	LB_PHP_CLASS,
	LB_PHP_FILE,
	LB_PHP_PARTS
};

enum php_kind {
	PHP_USER,
	PHP_BUILT_IN,
	PHP_NAMELESS,	/* built in: the bottom of a fiber, or a missing constructor */
	PHP_TRAMPOLINE, /* about to become __call(); its name is the program's data */
};

struct php_state {
	uint64_t frame; /* 0 at first */
	uint64_t free_start, free_end;
	/* Of the function that was described last. */
	uint64_t kind, ops, ops_size;
};

_Static_assert(sizeof(struct php_state) <= sizeof(((struct lb_walk *)0)->state), "too large");

WALK_INLINE struct php_state *php_state(struct lb_walk *walk)
{
	return (void *)walk->state;
}

WALK_INLINE const struct lb_php_entry *php_entry(const struct lb_walk *walk)
{
	return (const void *)walk->entry.data;
}

WALK_INLINE bool php_copy_string(struct lb_walk *walk, uint64_t address)
{
	struct php_string string = {0};

	if (address && (!walk_read(walk->memory, address, &string, sizeof(string)) ||
			(string.type_info & 15) != PHP_IS_STRING))
		return false;
	return walk_copy(walk, address + sizeof(string),
			 string.length < PHP_MAX_TEXT ? string.length : PHP_MAX_TEXT, 0, 0);
}

/* False if that is no function. */
WALK_FUNCTION int php_describe(struct lb_walk *walk, uint64_t address)
{
	if (!walk)
		return false;

	const struct lb_php_entry *at = php_entry(walk);
	struct php_state *state = php_state(walk);
	struct php_function function;
	uint64_t file = 0, class = 0;

	walk_read(walk->memory, address, &function, sizeof(function));
	if (function.type == PHP_INTERNAL_FUNCTION) {
		state->kind = function.name ? PHP_BUILT_IN : PHP_NAMELESS;
		state->ops_size = 0;
	} else if ((function.type == PHP_USER_FUNCTION || function.type == PHP_EVAL_CODE) &&
		   walk_load(walk, address, at->file + sizeof(file))) {
		state->kind = function.flags & PHP_CALL_VIA_TRAMPOLINE ? PHP_TRAMPOLINE : PHP_USER;
		state->ops = walk_field(walk, uint64_t, at->ops);
		state->ops_size = walk_field(walk, uint32_t, at->op_count) * (uint64_t)PHP_OP_SIZE;
		file = walk_field(walk, uint64_t, at->file);
	} else {
		return false;
	}
	walk_begin_code(walk, address, walk_mix(walk_mix(function.name, function.scope), file));
	if (state->kind > PHP_BUILT_IN)
		return true;
	walk->hash = LB_LANGUAGE_PHP;
	/* A file that a method includes has that method's scope. */
	walk_identify(walk, (!function.name || !function.scope ||
			     walk_read(walk->memory, function.scope + PHP_CLASS_NAME, &class,
				       sizeof(class))) &&
				    php_copy_string(walk, function.name) &&
				    php_copy_string(walk, class) && php_copy_string(walk, file));
	return true;
}

/*
 * Built with GCC, the VM keeps the running frame in r14 and its instruction in r15, and stores that
 * only before what may call out. Until it first does, the frame has some earlier function's.
 */
WALK_INLINE uint32_t php_line(struct lb_walk *walk, uint64_t opline)
{
	const struct php_state *state = php_state(walk);

	if (walk->r14 == state->frame && walk->r15 - state->ops < state->ops_size)
		opline = walk->r15;
	if (opline - state->ops >= state->ops_size || (opline - state->ops) % PHP_OP_SIZE)
		return 0;
	return walk_read_u32(walk->memory, opline + PHP_OP_LINE);
}

WALK_FUNCTION int php_step(struct lb_walk *walk)
{
	if (!walk)
		return false;

	struct php_state *state = php_state(walk);
	struct php_execute_data frame;

	if (!state->frame) {
		struct php_executor executor;

		walk_read(walk->memory, php_entry(walk)->executor, &executor, sizeof(executor));
		state->free_start = executor.stack_top;
		state->free_end = executor.stack_end;
		state->frame = executor.current;
		return executor.current != 0;
	}
	/* A generator is made current just before it is linked, and until then has its last caller.
	 */
	if ((state->frame >= state->free_start && state->frame < state->free_end) ||
	    !walk_read(walk->memory, state->frame, &frame, sizeof(frame)))
		return false;
	/* One without a function stands in for a call from C, or for `yield from`. */
	if (frame.function) {
		if (frame.function != walk->next.code && !php_describe(walk, frame.function))
			return false;
		if (state->kind == PHP_NAMELESS && walk->size > sizeof(walk->header))
			frame.previous = 0;
		if (state->kind <= PHP_BUILT_IN &&
		    !walk_add_frame(walk, php_line(walk, frame.opline)))
			return false;
		if (state->kind == PHP_USER && frame.call_info & PHP_CALL_TOP)
			walk_end_run(walk, 0);
	}
	state->frame = frame.previous;
	walk->header.is_whole = !frame.previous;
	return frame.previous != 0;
}
