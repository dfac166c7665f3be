/* The parts of an untrusted ELF file that unwinding needs. What they return belongs to the file. */
#pragma once

#include "elf/elf_file.h"
#include "elf/unwind/cfi.h"

/* A larger table is left unread: one binary must not take the memory meant for a whole host's. */
#define LB_MAX_UNWIND_SECTION (32 * LB_MIB)

/* Both set the bytes, size and address, or leave them zero. */
void lb_read_eh_frame(struct lb_elf_file *file, struct lb_cfi *cfi);
void lb_read_debug_frame(struct lb_elf_file *file, struct lb_cfi *cfi);

/* At most `limit` of the bytes that are loaded from `address` on. */
struct lb_cursor lb_read_loaded(struct lb_elf_file *file, uint64_t address, uint64_t limit);
uint64_t lb_lowest_address(const struct lb_elf_file *file);
