/* Reads what the walker in BPF has noted of a sample (walker.h). */
#pragma once

#include "languages/v8/functions.h"

/* A stack's notes from this one on are this module's. */
#define LB_V8_WITNESS_NOTES 8

/* Frames must be asked for from the innermost on. All zeroes where the walker has no note. */
struct lb_v8_function_id lb_v8_witness(struct lb_vm *vm, struct lb_vm_stack *stack,
				       uint64_t frame_pointer);
/* Remembers the names in the notes that nobody asked for, since they are sent only once. */
void lb_v8_finish_witnesses(struct lb_vm *vm, struct lb_vm_stack *stack);
