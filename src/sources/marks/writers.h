/*
 * Which thread a record's serial stands for. An application's word is never taken for a thread id:
 * that comes from the kernel's report of a greeting, or from the process's own threads in /proc.
 */
#pragma once

#include "sources/marks/marks.h"

void lb_kept_init(struct lb_marks *marks);
/* Forgets the kept tasks that nothing refers to, once they add up. */
void lb_kept_compact(struct lb_marks *marks);
void lb_kept_release(struct lb_marks *marks);

static inline lb_id lb_keep_task(struct lb_marks *marks, lb_id task)
{
	return lb_translate(&marks->to_kept, LB_TABLE_TASK, task);
}

static inline lb_id lb_recall_task(struct lb_marks *marks, lb_id kept)
{
	return lb_translate(&marks->from_kept, LB_TABLE_TASK, kept);
}

/* Sets the arena's `process` from one of its threads. */
void lb_writers_set_process(struct lb_marks *marks, struct lb_watched_arena *arena, lb_id task);
void lb_writers_add(struct lb_watched_arena *arena, uint32_t serial, lb_id kept);
/* The kept task, or 0. */
lb_id lb_writers_find(const struct lb_watched_arena *arena, uint32_t serial);
/* Adds the live threads whose greetings were not heard. */
void lb_writers_search(struct lb_marks *marks, struct lb_watched_arena *arena, uint64_t now);
/* The writer's task in the capture's catalog, with tid -1 where the thread is unknown. */
lb_id lb_writer_task(struct lb_marks *marks, struct lb_watched_arena *arena, uint32_t serial,
		     uint64_t now);
