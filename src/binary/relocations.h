/* The relocations that the loader applies to a 64-bit binary. */
#pragma once

#include "binary/elf_file.h"

typedef void lb_relocation_visitor(void *context, const GElf_Rela *relocation);

/* Only those that apply to an address from `lowest` to `highest`. */
void lb_elf_visit_relocations(struct lb_elf_file *file, uint64_t lowest, uint64_t highest,
			      lb_relocation_visitor *visit, void *context);
