/* Runs call frame instructions (DWARF 5, section 6.4.2) in fixed memory and bounded time. */
#pragma once

#include "binary/row.h"
#include "elf/unwind/cfi.h"

/* False where the entry is corrupt or too long. Adds the steps that it took to *work. */
bool lb_row_at(const struct lb_cfi_entry *entry, struct lb_lookup *lookup, struct lb_row *row,
	       size_t *work);
