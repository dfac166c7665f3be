/* Finds and opens a process's arena (ring/mark_layout.h), and refuses what only looks like one. */
#pragma once

#include <sys/types.h>

#include "perf/record.h"
#include "ring/mark_layout.h"

/* What a process has let on about an arena. Only the task's ids are the kernel's word. */
struct lb_arena_clue {
	pid_t pid;
	pid_t tid;
	uint64_t inode;
	int fd;		 /* its descriptor in that process, or -1 */
	uint32_t serial; /* what the thread calls itself in records, or 0 */
	bool has_slots;	 /* the mapping shows that some thread has taken one */
};

/* False for a mapping that is neither an arena nor a thread's greeting. */
bool lb_arena_clue_from(const struct lb_mmap_record *mapping, pid_t pid, pid_t tid,
			struct lb_arena_clue *clue);

struct lb_arena_file {
	int fd;
	const struct lb_arena_control *control; /* changes under the reader, and may be garbage */
	uint32_t slot_count;
	int64_t clock_offset; /* how far the writer's clock is ahead of ours */
};

enum lb_arena_outcome {
	LB_ARENA_OPENED,
	LB_ARENA_UNREACHABLE,
	LB_ARENA_NOT_IN_USE, /* not yet, or it is a parent's */
	LB_ARENA_INVALID,
	LB_ARENA_TOO_NEW,
};

/* Adds to *effort the number of /proc entries that it looked at. */
enum lb_arena_outcome lb_arena_file_open(const struct lb_arena_clue *clue,
					 struct lb_arena_file *file, size_t *effort);
void lb_arena_file_close(struct lb_arena_file *file);

struct lb_shared_ring lb_arena_file_channel(const struct lb_arena_file *file, uint32_t slot,
					    enum lb_mark_channel channel);
