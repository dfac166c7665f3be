/* One binary's unwind entries, from wherever it keeps them. Addresses are link-time ones. */
#pragma once

#include "elf/elf_file.h"
#include "elf/unwind/cfi_rows.h"
#include "elf/unwind/uncovered.h"

/* A larger section is left unread: one binary must not take the memory meant for a whole host's. */
#define LB_MAX_UNWIND_SECTION (32 * LB_MIB)

struct lb_unwind_table {
	struct lb_cfi eh_frame;
	struct lb_cfi debug_frame;
	void *copied_debug_frame;
	struct lb_uncovered uncovered;
	bool is_go;
};

/*
 * Fills a zeroed table with all that it will need from `file`, which must outlive it. A binary
 * without usable entries leaves it empty. So does one that cannot be read: ask lb_elf_file_check().
 */
struct lb_error *lb_unwind_table_load(struct lb_unwind_table *table, struct lb_elf_file *file);
/* Copies the .debug_frame of the binary's separate debug file, which can then be freed. */
struct lb_error *lb_unwind_table_add_debug_file(struct lb_unwind_table *table,
						struct lb_elf_file *debug_file);
size_t lb_unwind_table_memory(const struct lb_unwind_table *table);
void lb_unwind_table_release(struct lb_unwind_table *table);

static inline bool lb_unwind_table_find(const struct lb_unwind_table *table,
					struct lb_lookup *lookup, struct lb_cfi_entry *entry)
{
	return lb_cfi_find(&table->eh_frame, lookup, entry) ||
	       lb_cfi_find(&table->debug_frame, lookup, entry);
}
