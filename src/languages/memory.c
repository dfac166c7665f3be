#include "languages/memory.h"

#include <string.h>

#include "languages/memory_backing.h"

bool lb_memory_read(struct lb_memory *memory, uint64_t address, void *bytes, size_t size)
{
	if (!size)
		return true;
	if (memory->reads_left && size <= memory->bytes_left) {
		memory->reads_left--;
		memory->bytes_left -= size;
		/* Readers follow null pointers freely, and no user address has the top bit. */
		if (address >= 4 * LB_KIB && address <= INT64_MAX - size &&
		    memory->read(memory, address, bytes, size))
			return true;
	}
	memset(bytes, 0, size);
	memory->failures++;
	return false;
}

bool lb_memory_string(struct lb_memory *memory, uint64_t address, char *text, size_t size)
{
	for (size_t done = 0, step; done < size; done += step) {
		step = LB_MIN(size - done, LB_MEMORY_LINE - (address + done) % LB_MEMORY_LINE);
		if (!lb_memory_read(memory, address + done, text + done, step))
			break;
		if (memchr(text + done, '\0', step))
			return true;
	}
	if (size)
		text[0] = '\0';
	return false;
}

uint64_t lb_memory_failures(const struct lb_memory *memory)
{
	return memory->failures;
}

void lb_memory_refresh(struct lb_memory *memory)
{
	if (memory->refresh)
		memory->refresh(memory);
}
