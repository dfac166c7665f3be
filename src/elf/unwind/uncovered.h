/* Rules for the code that unwind tables leave out: _start, _init, PLTs, musl and assembly. */
#pragma once

#include "binary/rule.h"
#include "elf/unwind/bare_code.h"
#include "elf/unwind/cfi.h"
#include "symbols/symbol_table.h"

#define LB_PLT_SECTIONS 4
#define LB_MAX_LOADER_HOOKS 16

struct lb_elf_file;

struct lb_extent {
	uint64_t address;
	uint64_t size;
};

struct lb_uncovered {
	const struct lb_abi
		*abi; /* NULL, and all is empty, for a processor that we cannot unwind */
	struct lb_extent entry_code;
	struct lb_extent plts[LB_PLT_SECTIONS];
	uint64_t hooks[LB_MAX_LOADER_HOOKS]; /* functions that the loader calls */
	size_t hook_count;
	struct lb_bare_code bare_code;
	bool is_musl;
	bool is_analysed; /* few binaries are ever sampled in their assembly, so that waits */
};

/* True where the rules would depend on the instructions in .text, as those for musl do. */
bool lb_uncovered_reads_text(struct lb_elf_file *file);
/* `file` must outlive it. False without memory. */
bool lb_uncovered_load(struct lb_uncovered *uncovered, struct lb_elf_file *file,
		       const struct lb_abi *abi, const struct lb_cfi *covered);
/* Then keeps whatever else of .text has no entry, for lb_uncovered_infer(). Likewise. */
bool lb_uncovered_load_assembly(struct lb_uncovered *uncovered, struct lb_elf_file *file,
				const struct lb_cfi *covered, struct lb_symbol_table *symbols);
/* Sets *row where the rule needs one, and adds its steps to *work. See struct lb_piece_request. */
struct lb_rule lb_uncovered_rule(const struct lb_uncovered *uncovered, struct lb_lookup *lookup,
				 bool in_call, struct lb_row *row, size_t *work);
/* LB_RULE_OFFSETS or none. It is less sure than a rule: see binary/unwind/assembly.c. */
struct lb_rule lb_uncovered_infer(struct lb_uncovered *uncovered, struct lb_lookup *lookup,
				  bool in_call, size_t *work);

/* True in the few instructions with which the kernel starts a process. */
static inline bool lb_uncovered_is_entry_code(const struct lb_uncovered *uncovered,
					      struct lb_lookup *lookup)
{
	return lb_lookup_within(lookup, uncovered->entry_code.address, uncovered->entry_code.size);
}
