/*
 * Leaving HotSpot's frames on x86-64, and naming them.
 *
 * An interpreted frame hangs from rbp. Compiled code uses rbp as it likes, and its frames have a
 * size instead. Between the two lie adapters, stubs and half-built frames, where the return address
 * is in one of a few places and nothing says which. Each is then tried in turn, and taken only if
 * it follows a call and the frames beyond it fit too: a stack is full of old return addresses.
 */
#pragma once

#include "languages/vm.h"

enum lb_vm_step lb_jvm_step(struct lb_vm *vm, struct lb_vm_stack *stack,
			    struct lb_registers *registers, bool interrupted);
/* For a sample that has only the kernel's chain of return addresses, and no copy of the stack. */
void lb_jvm_name_chain(struct lb_vm *vm, struct lb_vm_stack *stack);
