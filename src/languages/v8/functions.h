/* A function's identity and name, from the SharedFunctionInfo that all its closures point to. */
#pragma once

#include "languages/vm.h"

/* An isolate numbers its scripts in order, and a script its functions: no number is used again. */
struct lb_v8_function_id {
	uint64_t shared; /* the address of its SharedFunctionInfo; 0 for no function */
	uint32_t script; /* 0 for a builtin */
	uint32_t literal;
};

/* The data of a function's entry. */
struct lb_v8_function {
	struct lb_v8_function_id id;
	uint64_t script; /* its address */
	uint32_t first_line;
};

/* Of whatever is at these addresses now. All zeroes if that is something else. */
struct lb_v8_function_id lb_v8_identify(struct lb_vm *vm, uint64_t shared);
struct lb_v8_function_id lb_v8_identify_closure(struct lb_vm *vm, uint64_t closure);
struct lb_v8_function_id lb_v8_identify_vector(struct lb_vm *vm, uint64_t feedback_vector);

/* Wherever the collector has moved it. False for builtins. */
static inline bool lb_v8_same_function(struct lb_v8_function_id a, struct lb_v8_function_id b)
{
	return a.script && a.script == b.script && a.literal == b.literal;
}

/* NULL if it is not remembered, and no longer at its address. */
struct lb_vm_code *lb_v8_function(struct lb_vm *vm, struct lb_v8_function_id id);
/*
 * Remembers one by its names, unless it is known. `start` is its position in its script. `file` is
 * the script's name, or NULL, and serves only where the script cannot be read.
 */
struct lb_vm_code *lb_v8_define_function(struct lb_vm *vm, struct lb_v8_function function,
					 const char *name, char *file, uint32_t start);
struct lb_vm_code *lb_v8_script_of(struct lb_vm *vm, struct lb_v8_function_id id);

/* Follows baseline code, or a copy of the interpreter, to the bytecode that it runs. Or 0. */
uint64_t lb_v8_bytecode_in(struct lb_vm *vm, uint64_t object);
bool lb_v8_owns_bytecode(struct lb_vm *vm, struct lb_v8_function_id id, uint64_t bytecode);
