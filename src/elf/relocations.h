/* The relocations that the loader applies to a 64-bit binary. */
#pragma once

#include "elf/elf_file.h"

/* False to stop. */
typedef bool lb_relocation_visitor(void *context, const GElf_Rela *relocation);

/*
 * Only those that apply to an address from `lowest` to `highest`. It goes backwards: linkers put
 * the few that name a symbol after the many that do not.
 */
void lb_elf_visit_relocations(struct lb_elf_file *file, uint64_t lowest, uint64_t highest,
			      lb_relocation_visitor *visit, void *context);
