/*
 * Finds symbols of any type, and sections, by name: what a language's runtime is known and read by.
 *
 * It runs for every binary, and nearly all have none of the names. So it passes once over the
 * strings, and looks at the symbols only if one of them was there.
 */
#pragma once

#include "base/collections/buffer.h"
#include "elf/elf_file.h"

/*
 * `wanted` has a name a line, of four bytes or more: a section's if it starts with '.', and a
 * prefix if it ends with '*'. Appends what is defined, as LB_PIECE_NAMED_SYMBOLS has it.
 */
void lb_find_named_symbols(struct lb_elf_file *file, const char *wanted, struct lb_buffer *found);
