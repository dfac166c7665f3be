/* The parts of an untrusted ELF file that unwinding needs. What they return belongs to `elf`. */
#pragma once

#include <gelf.h>

#include "binary/unwind/cfi.h"

/* A larger table is left unread: one binary must not take the memory meant for a whole host's. */
#define LB_MAX_UNWIND_SECTION (32 * LB_MIB)

/* Both set the bytes, size and address, or leave them zero. */
void lb_read_eh_frame(Elf *elf, struct lb_cfi *cfi);
void lb_read_debug_frame(Elf *elf, struct lb_cfi *cfi);

/* At most `limit` of the bytes that are loaded from `address` on. */
struct lb_cursor lb_read_loaded(Elf *elf, uint64_t address, uint64_t limit);
uint64_t lb_lowest_address(Elf *elf);
/* False where the file has no contents for it. */
bool lb_find_section(Elf *elf, const char *name, GElf_Shdr *header);
