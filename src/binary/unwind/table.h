/* One binary's unwind rules, each parsed on first use and kept. Addresses are link-time ones. */
#pragma once

#include <libelf.h>

#include "base/error.h"

struct lb_unwind_table;

/*
 * Reads all that it will need from `elf`, which must outlive it, so that the file can be closed.
 * A binary without usable rules gets an empty table.
 */
struct lb_error *lb_unwind_table_new(Elf *elf, struct lb_unwind_table **table);
/* The first address of the unwind entry that covers `address`. */
bool lb_unwind_table_function_start(struct lb_unwind_table *table, uint64_t address,
				    uint64_t *start);
size_t lb_unwind_table_memory(const struct lb_unwind_table *table);
void lb_unwind_table_free(struct lb_unwind_table *table);
LB_DEFINE_OWNER(lb_unwind_table)
