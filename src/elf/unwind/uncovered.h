/* Rules for the code that unwind tables leave out: _start, _init, some PLTs, and musl. */
#pragma once

#include "binary/unwind/rule.h"
#include "elf/unwind/bare_code.h"

#define LB_PLT_SECTIONS 4
#define LB_MAX_LOADER_HOOKS 16

struct lb_elf_file;

struct lb_extent {
	uint64_t address;
	uint64_t size;
};

struct lb_uncovered {
	const struct lb_abi *abi;
	struct lb_extent entry_code;
	struct lb_extent plts[LB_PLT_SECTIONS];
	uint64_t hooks[LB_MAX_LOADER_HOOKS]; /* functions that the loader calls */
	size_t hook_count;
	struct lb_bare_code bare_code;
};

bool lb_uncovered_reads_text(struct lb_elf_file *file);
/* `file` must outlive it. False without memory. */
bool lb_uncovered_load(struct lb_uncovered *uncovered, struct lb_elf_file *file,
		       const struct lb_abi *abi, const struct lb_cfi *covered);
/* True in the few instructions with which the kernel starts a process. */
bool lb_uncovered_is_entry_code(const struct lb_uncovered *uncovered, uint64_t address);
/* `in_call` says that `address` is a return address minus one. Adds its steps to *work. */
struct lb_rule lb_uncovered_rule(const struct lb_uncovered *uncovered, uint64_t address,
				 bool in_call, size_t *work);
void lb_uncovered_release(struct lb_uncovered *uncovered);
