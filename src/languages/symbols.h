/* Which runtime a binary is, if any, and the symbols that its reader has listed. */
#pragma once

#include "base/collections/buffer.h"
#include "base/collections/vector.h"
#include "languages/vm.h"

struct lb_linked_symbol {
	const char *name;
	uint64_t value;
	uint64_t size;
	bool is_offset; /* a thread-local's, which does not move with the binary */
};

/* All zeroes is empty. */
struct lb_vm_symbols {
	struct lb_buffer found; /* as lb_binary_named_symbols() gives them */
	LB_VECTOR(struct lb_linked_symbol) sorted;
	const struct lb_vm_reader *reader; /* NULL for any other binary */
};

/* The names that any reader has listed, for a parser to look for. Thread-safe. */
const char *lb_vm_wanted_names(void);
/* Works the rest out from `found`. `readers` ends with NULL. False without memory. */
bool lb_vm_symbols_index(struct lb_vm_symbols *symbols, const struct lb_vm_reader *const *readers);
/* See lb_vm_symbol(). */
const struct lb_linked_symbol *lb_vm_symbols_find(const struct lb_vm_symbols *symbols,
						  const char *name);
void lb_vm_symbols_release(struct lb_vm_symbols *symbols);
