/*
 * Stepping through V8's frames.
 *
 * All of them are linked by rbp: those of compiled functions, which lie in anonymous memory, and
 * those of builtins, which lie in V8's binary and have no unwind rules. The interpreter is a
 * builtin, with one frame for each function that it runs. Only the innermost frame is hard. Most
 * small builtins, the interpreter's handlers among them, make no frame, and nor has a function in
 * its first and last instructions; rbp is then the caller's.
 */
#pragma once

#include "languages/vm.h"

enum lb_vm_step lb_v8_step(struct lb_vm *vm, struct lb_vm_stack *stack,
			   struct lb_registers *registers, bool interrupted);
