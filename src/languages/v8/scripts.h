/*
 * A script's name, and where its lines end. V8 works those out only for a stack trace, so we scan
 * the source for them. Nothing else of it is kept.
 */
#pragma once

#include "languages/vm.h"

/* An entry whose `file` is its name. NULL if it is not remembered, and no longer at `address`. */
struct lb_vm_code *lb_v8_script(struct lb_vm *vm, uint64_t address, uint32_t id);
/* Turns a script's name into a file's. */
void lb_v8_name_file(char name[LB_VM_MAX_NAME]);
/* 0 where unknown, as for a NULL script. */
uint32_t lb_v8_line(const struct lb_vm_code *script, uint32_t position);
