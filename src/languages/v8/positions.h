/*
 * From an offset in a function's code to the source. Each tier has tables of its own, which are
 * all decoded into one form, in scratch memory. What cannot be read leaves a table short or empty.
 */
#pragma once

#include "languages/v8/functions.h"

#define LB_V8_NOT_INLINED UINT32_MAX

/* It holds from its offset up to the next one's. */
struct lb_v8_position {
	uint32_t offset;
	uint32_t line;	   /* 0 where unknown; in baseline code, an offset into the bytecode */
	uint32_t inlining; /* an index, or LB_V8_NOT_INLINED */
};

/* One call that has been inlined. */
struct lb_v8_inlining {
	struct lb_v8_function_id callee;
	uint32_t line;	 /* of the call */
	uint32_t caller; /* a lower index, or LB_V8_NOT_INLINED */
};

struct lb_v8_positions {
	struct lb_v8_position *items;
	uint32_t count, capacity;
	struct lb_v8_inlining *inlinings;
	uint32_t inlining_count;
};

/* The fields of a Code object. */
struct lb_v8_code_header {
	uint64_t start;
	uint32_t size;
	uint32_t kind;
	uint64_t data; /* deoptimization data, or baseline code's bytecode */
	uint64_t positions;
	uint64_t relocations;
};

struct lb_v8_positions lb_v8_bytecode_positions(struct lb_vm *vm, uint64_t table,
						struct lb_v8_function_id function);
/* It has no offsets in the bytecode unless the sizes of bytecodes are known. */
struct lb_v8_positions lb_v8_baseline_positions(struct lb_vm *vm,
						const struct lb_v8_code_header *code);
struct lb_v8_positions lb_v8_optimized_positions(struct lb_vm *vm,
						 const struct lb_v8_code_header *code,
						 struct lb_v8_function_id function, bool is_maglev);

/* mov rsp, rbp; pop rbp */
static inline bool lb_v8_leaves_frame(const uint8_t *bytes)
{
	return !memcmp(bytes, "\x48\x8b\xe5\x5d", 4) || !memcmp(bytes, "\x48\x89\xec\x5d", 4);
}

/* The function that optimized code was compiled from, and a number for that compilation. */
struct lb_v8_function_id lb_v8_optimized_function(struct lb_vm *vm, uint64_t deoptimization_data);
uint32_t lb_v8_optimization_serial(struct lb_vm *vm, uint64_t deoptimization_data);
