/* The table that Go 1.16 and later keep for their own tracebacks, and that stripping leaves. */
#pragma once

#include "elf/elf_file.h"
#include "symbols/symbol_table.h"

/* How deep each function's frame is at each instruction. All zeroes is an empty table. */
struct lb_go_frames {
	struct lb_symbol_table functions; /* in place of a name, each has its encoded depths */
	uint8_t instruction_size;
};

/* A corrupt table adds nothing. Both `symbols` and `frames->functions` then need finishing. */
void lb_read_go_table(struct lb_elf_file *file, struct lb_symbol_table *symbols,
		      struct lb_go_frames *frames);
bool lb_go_frame_size(const struct lb_go_frames *frames, struct lb_lookup *lookup, uint32_t *size);
