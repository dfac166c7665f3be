/*
 * A process's shared memory, and the slots that its threads take in it. All of this runs in a first
 * mark, perhaps inside a signal handler: it makes system calls, but takes no lock and uses no heap.
 */
#pragma once

#include <sys/types.h>

#include "ring/mark_layout.h"

/* Private, so that a stray write to the shared memory cannot steer the library. */
struct lb_arena {
	struct lb_arena_control *control;
	uint32_t slot_count;
	uint32_t slots_used;
	uint32_t next_probe;
	uint32_t epoch; /* differs from that of every ancestor's arena, and is never 0 */
	int fd;		/* the application may have closed or replaced it */
	pid_t pid;
	dev_t device;
	ino_t inode;
	bool announced;
};

#define LB_NO_SLOT UINT32_MAX

static inline struct lb_slot_data *lb_arena_slot(const struct lb_arena *arena, uint32_t slot)
{
	return (void *)((char *)arena->control + lb_slot_offset(slot));
}

/* NULL on failure. */
struct lb_arena *lb_arena_create(void);
/* With `in_use`, private memory takes the arena's place, for an interrupted mark to finish in. */
void lb_arena_destroy(struct lb_arena *arena, bool in_use);

/* Gives the calling thread a slot for the rest of its life, or LB_NO_SLOT. */
uint32_t lb_arena_claim_slot(struct lb_arena *arena, uint32_t serial);
/* Tells any recorder that the calling thread writes to this arena as `serial`. */
void lb_arena_greet(const struct lb_arena *arena, uint32_t serial);
/* Makes any recorder look at the greetings now. */
void lb_arena_wake_recorder(void);
/* False if no recorder has opened the arena after that long. */
bool lb_arena_await_recorder(const struct lb_arena *arena, unsigned milliseconds);
