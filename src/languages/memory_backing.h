/* For those who provide a memory, rather than read it. */
#pragma once

#include "base/macros.h"

/* What one walk, or one attempt to attach, may take from the backing. */
#define LB_MAX_MEMORY_READS 65536
#define LB_MAX_MEMORY_BYTES (32 * LB_MIB)

/* Reads of text never cross a multiple of this, so they stay on the page where the text ends. */
#define LB_MEMORY_LINE 64

/* A backing embeds this, sets the functions and zeroes the rest. */
struct lb_memory {
	bool (*read)(struct lb_memory *memory, uint64_t address, void *bytes, size_t size);
	void (*refresh)(struct lb_memory *memory); /* optional */
	size_t reads_left;
	size_t bytes_left;
	uint64_t failures;
};

static inline void lb_memory_renew_allowance(struct lb_memory *memory)
{
	memory->reads_left = LB_MAX_MEMORY_READS;
	memory->bytes_left = LB_MAX_MEMORY_BYTES;
}
