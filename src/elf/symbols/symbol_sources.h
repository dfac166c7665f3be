/* The places in an ELF file that name functions. Corrupt parts add nothing. */
#pragma once

#include "elf/elf_file.h"
#include "symbols/symbol_table.h"

/* `type` is SHT_SYMTAB or SHT_DYNSYM. */
void lb_add_elf_symbols(struct lb_symbol_table *table, struct lb_elf_file *file, uint32_t type);
/* MiniDebugInfo: the functions that .dynsym lacks, in a small xz-compressed ELF file. */
void lb_add_mini_debug_symbols(struct lb_symbol_table *table, struct lb_elf_file *file);
/* "NAME@plt". It goes last, because the other symbols name the indirect functions. */
void lb_add_plt_symbols(struct lb_symbol_table *table, struct lb_elf_file *file);
