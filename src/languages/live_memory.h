/*
 * A running process's memory, read through /proc/PID/mem, which neither writes to it nor stops it.
 *
 * That descriptor is bound to one address space: after an exit or an exec its reads fail, where
 * process_vm_readv() would read whoever has the pid now. Opening it takes the right to trace the
 * process. Any call may block, in a file system, in swap or on the process's own locks, so this is
 * for work that can be abandoned (base/abandonable.h).
 */
#pragma once

#include <sys/types.h>

#include "languages/memory_backing.h"

#define LB_MEMORY_BLOCK 512

/* What was read lately, of all processes. All zeroes is empty. */
struct lb_memory_blocks {
	uint64_t epochs;
	struct lb_memory_block {
		uint64_t epoch;
		uint64_t address;
	} tags[512];
	uint8_t bytes[512][LB_MEMORY_BLOCK];
};

struct lb_live_memory {
	struct lb_memory memory;
	struct lb_memory_blocks *blocks;
	uint64_t epoch;
	int fd;
	bool is_off; /* reads fail, unless they are cached */
	/* The caller sets it. Once system calls have taken this long, the work is abandoned. */
	uint64_t time_left;
};

void lb_live_memory_init(struct lb_live_memory *live, struct lb_memory_blocks *blocks);
/* By any live thread of a process that is known to have run at `time`. Gives 0 or an errno. */
int lb_live_memory_open(struct lb_live_memory *live, pid_t pid, pid_t tid, uint64_t time);
void lb_live_memory_close(struct lb_live_memory *live);
