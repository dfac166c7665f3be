/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the reader and the walker in BPF both know of V8's objects. A word with its low bit set
 * points one byte into an object, and any other is an integer in its upper half. The numbers here
 * have been the same in every release, and offsets are bytes from an object's start.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	/* From a frame's record. A frame that is not JavaScript has a small type as its context. */
	LB_V8_FRAME_CONTEXT = -8,
	LB_V8_FRAME_CLOSURE = -16,

	LB_V8_MAP_TYPE = 12,
	LB_V8_ARRAY_LENGTH = 8,
	LB_V8_ARRAY_DATA = 16,
	LB_V8_SHARED_DATA = 8, /* its bytecode, or the baseline code that has it */
	LB_V8_VECTOR_SHARED = 24,
	LB_V8_SCRIPT_SOURCE = 8,
	LB_V8_SCRIPT_NAME = 16,
	LB_V8_SCRIPT_LINE_OFFSET = 24,
	LB_V8_SCRIPT_ID = 64,
	LB_V8_SCRIPT_FUNCTIONS = 88,
	LB_V8_SCOPE_FLAGS = 8,
	LB_V8_SCOPE_VARIABLE_COUNT = 24,
	LB_V8_STRING_LENGTH = 12,
	LB_V8_STRING_FIRST = 16,  /* its characters, or another string */
	LB_V8_STRING_SECOND = 24, /* another string, an offset, or the address of its characters */
};

/* The bits of a string's type. */
enum {
	LB_V8_SEQUENTIAL = 0,
	LB_V8_CONCATENATED = 1,
	LB_V8_EXTERNAL = 2,
	LB_V8_SLICED = 3,
	LB_V8_THIN = 5,
	LB_V8_REPRESENTATION = 7,
	LB_V8_ONE_BYTE = 8,
	LB_V8_UNCACHED = 16, /* only a virtual call would give this external string's characters */
	LB_V8_FIRST_OTHER_TYPE = 128,
};

#define LB_V8_NO_TYPE 0xffffffffu
#define LB_V8_WHOLE_SCRIPT 0 /* the number of a script's outermost function */

/* The way from a closure to its name. It is a process's entry in the table of the walkers. */
struct lb_v8_names {
	uint8_t closure_shared;
	uint8_t shared_scope, shared_script, shared_literal;
	uint8_t scope_starts_with_position; /* else that follows its variables and names */
	uint32_t shared_type, script_type, scope_type;
};

/* The parts of a frame whose names are sent. A text's form is LB_V8_ONE_BYTE or 0. */
enum lb_v8_part {
	LB_V8_PART_NAME,   /* its number is the function's position in its script */
	LB_V8_PART_SCRIPT, /* the address */
	LB_V8_PART_FILE,   /* left out where the walker cannot read it */
};

static inline bool lb_v8_is_object(uint64_t word)
{
	return word % 8 == 1 && word > 0x10000 && !(word >> 47);
}

/* Offsets in a function's ScopeInfo, or 0. `x.y = function () {}` has the inferred name "x.y". */
struct lb_v8_scope {
	uint64_t name, inferred_name, position;
};

static inline struct lb_v8_scope lb_v8_scope(const struct lb_v8_names *names, uint64_t flags,
					     uint64_t variables)
{
	enum {
		MOST_LISTED_NAMES = 74
	}; /* more are in a hash table */
	enum {
		HAS_CLASS_VARIABLE = 1 << 10,
		HAS_NAME = 3 << 12,
		HAS_INFERRED_NAME = 1 << 14
	};
	struct lb_v8_scope scope = {.position = LB_V8_SCOPE_VARIABLE_COUNT + 8};
	uint64_t next = scope.position;

	if (names->scope_starts_with_position)
		next += 16;
	else
		flags >>= 32;
	variables >>= 32;
	next += 8 * (variables + (variables > MOST_LISTED_NAMES ? 1 : variables));
	next += flags & HAS_CLASS_VARIABLE ? 8 : 0;
	if (flags & HAS_NAME) {
		scope.name = next;
		next += 16;
	}
	if (flags & HAS_INFERRED_NAME) {
		scope.inferred_name = next;
		next += 8;
	}
	if (!names->scope_starts_with_position)
		scope.position = next;
	return scope;
}
