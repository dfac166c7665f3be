#include "sources/marks/writers.h"

#include "base/clock.h"

#define KEPT_SLACK (2 * LB_MIB)
#define WRITERS_PER_ARENA 16384
#define WRITERS_PER_TENANT 131072
#define WRITERS_ALWAYS_ALLOWED 64
#define SEARCH_INTERVAL LB_SECOND

void lb_kept_init(struct lb_marks *marks)
{
	struct lb_catalog *catalog = marks->capture->catalog;

	lb_catalog_init(&marks->kept);
	marks->to_kept = (struct lb_translator){.from = catalog, .to = &marks->kept};
	marks->from_kept = (struct lb_translator){.from = &marks->kept, .to = catalog};
	marks->kept_limit = KEPT_SLACK;
}

void lb_kept_release(struct lb_marks *marks)
{
	lb_translator_release(&marks->to_kept);
	lb_translator_release(&marks->from_kept);
	lb_catalog_release(&marks->kept);
}

static void move_writers(struct lb_translator *mover, struct lb_map *writers)
{
	LB_CLEANUP(lb_map_release) struct lb_map old = *writers;

	*writers = (struct lb_map){0};
	lb_map_for_each(entry, &old) {
		lb_id moved = lb_translate(mover, LB_TABLE_TASK, entry->value);

		if (moved)
			lb_map_put(writers, entry->key, moved);
	}
}

/* The tenants' losses refer to kept tasks too, so they must have been reported. */
void lb_kept_compact(struct lb_marks *marks)
{
	if (lb_catalog_memory(&marks->kept) < marks->kept_limit)
		return;

	struct lb_catalog old = marks->kept;
	struct lb_translator mover = {.from = &old, .to = &marks->kept};

	lb_translator_release(&marks->to_kept);
	lb_translator_release(&marks->from_kept);
	lb_kept_init(marks);
	lb_vector_for_each(arena, &marks->arenas) {
		(*arena)->process = lb_translate(&mover, LB_TABLE_TASK, (*arena)->process);
		move_writers(&mover, &(*arena)->writers);
		move_writers(&mover, &(*arena)->older_writers);
	}
	lb_translator_release(&mover);
	lb_catalog_release(&old);
	marks->kept_limit += 2 * lb_catalog_memory(&marks->kept);
}

void lb_writers_set_process(struct lb_marks *marks, struct lb_watched_arena *arena, lb_id task)
{
	struct lb_task row = *lb_get_task(&marks->kept, lb_keep_task(marks, task));

	row.tid = -1;
	row.comm = row.process_name;
	arena->process = lb_add_task(&marks->kept, row);
}

void lb_writers_add(struct lb_watched_arena *arena, uint32_t serial, lb_id kept)
{
	size_t limit = arena->tenant->writers < WRITERS_PER_TENANT ? WRITERS_PER_ARENA
								   : WRITERS_ALWAYS_ALLOWED;

	/* A live thread that is forgotten here is found again by a search. */
	if (arena->writers.count >= limit) {
		lb_map_release(&arena->older_writers);
		arena->older_writers = arena->writers;
		arena->writers = (struct lb_map){0};
	}
	if (kept && lb_map_put(&arena->writers, serial, kept))
		arena->tenant->writers++;
}

lb_id lb_writers_find(const struct lb_watched_arena *arena, uint32_t serial)
{
	lb_id kept = lb_map_get(&arena->writers, serial);

	return kept ? kept : lb_map_get(&arena->older_writers, serial);
}

/*
 * Marks are read a moment after the harvest's time, so a new thread's fork may be yet to be
 * applied. It is then in its process's container, and has no name.
 */
static lb_id task_of_thread(struct lb_marks *marks, const struct lb_watched_arena *arena, pid_t tid,
			    uint64_t now)
{
	struct lb_catalog *catalog = marks->capture->catalog;
	lb_id task = lb_resolve_task(marks->capture->resolver, arena->pid, tid, 0, now);

	if (lb_get_task(catalog, task)->cid || !arena->process)
		return task;

	lb_id process = lb_recall_task(marks, arena->process);
	struct lb_task row = *lb_get_task(catalog, process);

	row.tid = tid;
	row.comm = lb_get_task(catalog, task)->comm;
	return row.cid ? lb_add_task(catalog, row) : task;
}

/* Maps the inner thread id of each slot's unknown owner to its serial. */
static void list_unknown_owners(const struct lb_watched_arena *arena, struct lb_map *unknown)
{
	for (size_t slot = 0; slot < arena->slots.count; slot++) {
		uint64_t owner =
			__atomic_load_n(&arena->file.control->slots[slot].owner, __ATOMIC_RELAXED);
		uint32_t serial = owner >> 32, inner_tid = owner;

		/* Of two owners with one id, the later is the one that can be alive. */
		if (!lb_writers_find(arena, serial) && serial > lb_map_get(unknown, inner_tid))
			lb_map_put(unknown, inner_tid, serial);
	}
}

void lb_writers_search(struct lb_marks *marks, struct lb_watched_arena *arena, uint64_t now)
{
	LB_CLEANUP(lb_map_release) struct lb_map unknown = {0};
	LB_CLEANUP(lb_vector_release) lb_pid_list tids = {0};
	struct lb_marks_tenant *tenant = arena->tenant;

	if (arena->ended || (arena->searched_at && now < arena->searched_at + SEARCH_INTERVAL))
		return;
	arena->searched_at = now;
	list_unknown_owners(arena, &unknown);
	if (unknown.count && lb_credit_left(&tenant->credit) > LB_CREDIT_FOR_TRIGGERS)
		lb_proc_list_threads(arena->pid, &tids);
	lb_vector_for_each(tid, &tids) {
		int64_t inner_tid;
		uint32_t serial;

		lb_credit_charge(&tenant->credit, LB_COST_OF_PROC_FILE);
		if (lb_credit_left(&tenant->credit) <= LB_CREDIT_FOR_TRIGGERS)
			break;
		if (!lb_proc_status_number(*tid, "NSpid", &inner_tid) ||
		    !(serial = lb_map_get(&unknown, inner_tid)))
			continue;
		lb_writers_add(arena, serial,
			       lb_keep_task(marks, task_of_thread(marks, arena, *tid, now)));
	}
}

lb_id lb_writer_task(struct lb_marks *marks, struct lb_watched_arena *arena, uint32_t serial,
		     uint64_t now)
{
	if (!lb_writers_find(arena, serial))
		lb_writers_search(marks, arena, now);

	lb_id kept = lb_writers_find(arena, serial);
	pid_t tid = lb_get_task(&marks->kept, kept)->tid;

	/* The thread may have been renamed or moved since its first mark. */
	if (kept && !arena->replaced && lb_tasks_find(marks->capture->tasks, arena->pid, tid))
		return task_of_thread(marks, arena, tid, now);
	return lb_recall_task(marks, kept ? kept : arena->process);
}
