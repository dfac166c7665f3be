/* One binary's unwind rules, each parsed on first use and kept. Addresses are link-time ones. */
#pragma once

#include "base/error.h"

struct lb_abi;
struct lb_cfi_entry;
struct lb_elf_file;
struct lb_rule_cache;
struct lb_uncovered;
struct lb_unwind_table;

/*
 * Reads all that it will need from `file`, which must outlive it, so that the descriptor can be
 * closed. A binary without usable rules gets an empty table. So does one that cannot be read: ask
 * lb_elf_file_check().
 */
struct lb_error *lb_unwind_table_new(struct lb_elf_file *file, struct lb_unwind_table **table);
/* Copies the .debug_frame of the binary's separate debug file, which can then be freed. */
struct lb_error *lb_unwind_table_add_debug_file(struct lb_unwind_table *table,
						struct lb_elf_file *debug_file);
/* True where its rules would depend on the instructions in .text, as those for musl do. */
bool lb_unwind_table_reads_text(struct lb_elf_file *file);
/* The first address of the unwind entry that covers `address`. */
bool lb_unwind_table_function_start(struct lb_unwind_table *table, uint64_t address,
				    uint64_t *start);
size_t lb_unwind_table_memory(const struct lb_unwind_table *table);
void lb_unwind_table_free(struct lb_unwind_table *table);
LB_DEFINE_OWNER(lb_unwind_table)

/* The rest is for the unwinder. */

/* NULL where the binary is for a processor that cannot be unwound. */
const struct lb_abi *lb_unwind_table_abi(const struct lb_unwind_table *table);
struct lb_rule_cache *lb_unwind_table_cache(struct lb_unwind_table *table);
/* The entry that covers `address`, and the first one that starts above it. */
bool lb_unwind_table_find(const struct lb_unwind_table *table, uint64_t address,
			  struct lb_cfi_entry *entry);
bool lb_unwind_table_find_next(const struct lb_unwind_table *table, uint64_t address,
			       struct lb_cfi_entry *entry);
const struct lb_uncovered *lb_unwind_table_uncovered(const struct lb_unwind_table *table);
