/*
 * The dynamic loader's and musl's _start have no unwind entry and, once stripped, no symbol.
 * Stacks end there all the same, so they are known by their instructions.
 */
#pragma once

#include "base/cursor.h"
#include "binary/arch.h"

#define LB_MAX_ENTRY_CODE 192

bool lb_entry_code_is_x86_musl(struct lb_cursor code);
/* How many of the bytes at a binary's entry point are its _start. 0 where they are not known. */
size_t lb_entry_code_size(enum lb_arch arch, struct lb_cursor code);
