/* The few runs of x86-64 instructions that tell how far V8's code has got with its frame. */
#pragma once

#include "languages/v8/code.h"

/* Where a function's return address is. Unless it has a frame, rbp is still its caller's. */
struct lb_v8_return {
	enum {
		LB_V8_IN_FRAME,
		LB_V8_ON_STACK,
		LB_V8_IN_REGISTER
	} place;
	unsigned number; /* bytes above the stack pointer, or the register */
};

struct lb_v8_return lb_v8_find_return(struct lb_vm *vm, const struct lb_v8_code *code, uint64_t pc);
/* Whether it is the place where the interpreter's frames wait for a bytecode's handler. */
bool lb_v8_returns_to_interpreter(struct lb_vm *vm, uint64_t address);
bool lb_v8_follows_call(struct lb_vm *vm, uint64_t address);
