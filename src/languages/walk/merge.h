/*
 * The recorder's half of a walker (walk.h): takes a walk from BPF, or makes one of a thread that is
 * asleep, names its frames, and puts them among the machine's.
 */
#pragma once

#include "languages/vm.h"
#include "languages/walk/walk.h"

#define LB_WALK_MAX_PARTS 15

struct lb_walk_parts {
	size_t count;
	struct {
		struct lb_walk_part header;
		const uint8_t *bytes;
	} at[LB_WALK_MAX_PARTS];
};

struct lb_walker {
	/* The walker's own two functions. */
	int (*step)(struct lb_walk *walk);
	int (*describe)(struct lb_walk *walk, uint64_t code);

	/* Remembers a function under `identity`. NULL if the parts make no sense. */
	struct lb_vm_code *(*define)(struct lb_vm *vm, uint64_t identity,
				     const struct lb_walk_parts *parts);
	/* 0 where unknown. An entry whose function is "" is left out of the stack. */
	uint32_t (*line)(struct lb_vm *vm, struct lb_vm_code *code,
			 const struct lb_walk_frame *frame);
	/* Whether that is the interpreter's loop. Runs without anchors are paired with its frames.
	 */
	bool (*is_loop)(const struct lb_vm *vm, uint64_t address);
	/* Generated code that calls the loop is there only to name a function in a perf map. */
	bool has_trampolines;
	/* It has no anchors, and a run is often current while no loop runs it, or the other way. */
	bool counts_loops;
};

/* The line() of a walker that finds lines itself. */
uint32_t lb_walk_position_as_line(struct lb_vm *vm, struct lb_vm_code *code,
				  const struct lb_walk_frame *frame);

/* A reader's merge(). Its attach() has filled in `bpf_entry`. */
void lb_walk_merge(struct lb_vm *vm, struct lb_vm_stack *stack, const struct lb_walker *walker,
		   enum lb_language_id language);

/* Describes `code` as it is now, in a walk that lasts as scratch does. NULL if it cannot be read.
 */
struct lb_walk *lb_walk_describe(struct lb_vm *vm, const struct lb_walker *walker, uint64_t code);
