#include "sources/marks/arenas.h"

#include "base/clock.h"
#include "sources/marks/writers.h"

#define ARENAS_PER_TENANT 1024
#define SLOTS_PER_TENANT 16384
#define MAX_NEWS 65536
#define MAX_ANCESTORS 4
#define RECOVERY_INTERVAL (5 * LB_SECOND)
#define COST_OF_OPENING (4 * LB_COST_OF_PROC_FILE)
#define COST_OF_ENTRY (LB_COST_OF_CALL / 4)

/* The resolver has not yet heard of a new process, so the nearest ancestor that it knows pays. */
static struct lb_marks_tenant *guess_tenant(struct lb_marks *marks, pid_t pid)
{
	struct lb_tasks *tasks = marks->capture->tasks;
	struct lb_catalog *catalog = marks->capture->catalog;
	const struct lb_thread *known = lb_tasks_find(tasks, pid, pid);
	int64_t ancestor = pid;
	lb_id container = 0;

	for (int i = 0; !known && i < MAX_ANCESTORS; i++)
		if (lb_proc_status_number(ancestor, "PPid", &ancestor))
			known = lb_tasks_find(tasks, ancestor, ancestor);
	if (known)
		container = lb_identify_container(
			&tasks->namespaces, known->space,
			lb_cgroup_paths_get(&tasks->cgroups, known->cgroup), catalog);
	return lb_tenant_of(&marks->tenants, catalog, container);
}

/* It is removed at the next reading, since a list of the arenas may be being walked now. */
static bool evict_newest(struct lb_marks *marks, struct lb_marks_tenant *loser, uint64_t time)
{
	struct lb_watched_arena *newest = NULL;

	lb_vector_for_each(each, &marks->arenas)
		if ((*each)->tenant == loser && (*each)->process && !(*each)->ended &&
		    (!newest || (*each)->found_at > newest->found_at))
			newest = *each;
	if (!newest)
		return false;
	newest->ended = time;
	newest->evicted = newest->replaced = true;
	loser->evicted++;
	lb_loss_add(&loser->losses[LB_LOSS_PROCESSES], (struct lb_range){time, time}, LB_ABSENT,
		    newest->process);
	return true;
}

static bool make_room(struct lb_marks *marks, struct lb_marks_tenant *asker, uint64_t time)
{
	LB_CLEANUP(lb_shares_release) struct lb_shares held = {marks->max_arenas};

	if (lb_credit_left(&asker->credit) <= LB_CREDIT_FOR_OPENING ||
	    asker->arenas >= LB_MIN(ARENAS_PER_TENANT, marks->max_arenas / 4))
		return false;
	if (marks->arenas.count < marks->max_arenas)
		return true;
	lb_map_for_each(entry, &marks->tenants) {
		const struct lb_marks_tenant *tenant = entry->pointer;

		lb_shares_take(&held, (uintptr_t)tenant, tenant->arenas - tenant->evicted);
	}

	void *loser = (void *)(uintptr_t)lb_shares_loser(&held, (uintptr_t)asker, 1);

	return loser != asker && evict_newest(marks, loser, time);
}

void lb_arenas_remove(struct lb_marks *marks, size_t index)
{
	struct lb_watched_arena *arena = marks->arenas.items[index];
	uint64_t siblings = lb_map_get(&marks->by_pid, arena->pid);

	if (siblings > 1)
		lb_map_put(&marks->by_pid, arena->pid, siblings - 1);
	else
		lb_map_remove(&marks->by_pid, arena->pid);
	lb_map_remove(&marks->by_inode, arena->inode);
	lb_vector_swap_remove(&marks->arenas, index);
	arena->tenant->arenas--;
	arena->tenant->evicted -= arena->evicted;
	lb_arena_file_close(&arena->file);
	lb_vector_release(&arena->slots);
	lb_map_release(&arena->writers);
	lb_map_release(&arena->older_writers);
	free(arena);
}

static bool add(struct lb_marks *marks, struct lb_watched_arena opened)
{
	struct lb_watched_arena *arena = malloc(sizeof(*arena));

	if (!arena || !lb_vector_push(&marks->arenas, arena)) {
		lb_arena_file_close(&opened.file);
		free(arena);
		return false;
	}
	*arena = opened;
	arena->tenant->arenas++;
	if (lb_map_put(&marks->by_pid, arena->pid, lb_map_get(&marks->by_pid, arena->pid) + 1) &&
	    lb_map_put_pointer(&marks->by_inode, arena->inode, arena))
		return true;
	lb_arenas_remove(marks, marks->arenas.count - 1);
	return false;
}

/* Sets news->loss. False where there is nothing to tell. */
static bool open_arena(struct lb_marks *marks, struct lb_mark_news *news)
{
	const struct lb_arena_clue *clue = &news->clue;
	struct lb_watched_arena arena = {.tenant = guess_tenant(marks, clue->pid),
					 .inode = clue->inode,
					 .pid = clue->pid,
					 .found_at = news->time,
					 .read_at = news->time};
	size_t effort = 0;

	news->loss = LB_LOSS_PROCESSES;
	if (!arena.tenant || !make_room(marks, arena.tenant, news->time))
		return true;

	enum lb_arena_outcome outcome = lb_arena_file_open(clue, &arena.file, &effort);

	lb_credit_charge(&arena.tenant->credit, COST_OF_OPENING + effort * COST_OF_ENTRY);
	switch (outcome) {
	case LB_ARENA_OPENED:
		news->loss = add(marks, arena) ? LB_LOSS_COUNT : LB_LOSS_PROCESSES;
		return true;
	case LB_ARENA_NOT_IN_USE:
		news->loss = LB_LOSS_DAMAGED;
		return clue->serial;
	case LB_ARENA_UNREACHABLE:
		/* Threads that race to make an arena map some that never hold a mark. */
		news->loss = LB_LOSS_UNREACHABLE;
		return clue->serial || clue->has_slots;
	case LB_ARENA_INVALID:
		news->loss = LB_LOSS_DAMAGED;
		return true;
	case LB_ARENA_TOO_NEW:
		news->loss = LB_LOSS_TOO_NEW;
		return true;
	}
	return false;
}

static void miss_clues(struct lb_marks *marks, uint64_t since)
{
	if (!marks->clues_lost_since)
		marks->clues_lost_since = since;
}

static void notice_mapping(struct lb_marks *marks, const struct lb_record *record)
{
	struct lb_mark_news news = {.time = record->time, .loss = LB_LOSS_COUNT};

	if (!lb_arena_clue_from(&record->mmap, record->pid, record->tid, &news.clue))
		return;

	const struct lb_watched_arena *arena =
		lb_map_get_pointer(&marks->by_inode, news.clue.inode);

	lb_capture_harvest_by(marks->capture, marks->news.count < MAX_NEWS / 4
						      ? record->time + LB_MARKS_INTERVAL
						      : 0);
	if (marks->news.count >= MAX_NEWS)
		miss_clues(marks, record->time);
	else if (arena ? arena->pid == record->pid && news.clue.serial : open_arena(marks, &news))
		(void)lb_vector_push(&marks->news, news);
}

void lb_arenas_notice(struct lb_marks *marks, const struct lb_record *record)
{
	bool is_exec =
		record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC;
	bool is_exit = record->type == PERF_RECORD_EXIT;

	if (record->type == PERF_RECORD_MMAP)
		notice_mapping(marks, record);
	if (record->type == PERF_RECORD_LOST && record->pid)
		marks->clues_refused = true;
	else if (record->type == PERF_RECORD_LOST)
		miss_clues(marks, record->time);
	if (!(is_exec || is_exit || record->type == PERF_RECORD_FORK) ||
	    record->pid != record->tid || !lb_map_get(&marks->by_pid, record->pid))
		return;
	lb_vector_for_each(each, &marks->arenas) {
		struct lb_watched_arena *arena = *each;

		if (arena->pid != record->pid || arena->found_at > record->time || arena->replaced)
			continue;
		if (is_exit) {
			arena->main_exit = record->time;
		} else {
			arena->ended =
				is_exec || !arena->main_exit ? record->time : arena->main_exit;
			arena->replaced = true;
		}
	}
}

struct rescan {
	struct lb_marks *marks;
	struct lb_record record;
};

static void rescan_mapping(void *context, struct lb_mmap_record *mapping)
{
	struct rescan *rescan = context;

	rescan->record.mmap = *mapping;
	notice_mapping(rescan->marks, &rescan->record);
}

static struct lb_error *rescan_process(void *context, lb_id id)
{
	struct lb_marks *marks = context;
	const struct lb_task *task = lb_get_task(marks->capture->catalog, id);
	struct rescan rescan = {
		marks, {PERF_RECORD_MMAP, .pid = task->pid, .tid = task->tid, .time = lb_now()}};

	if (!lb_map_get(&marks->by_pid, task->pid))
		lb_proc_each_mapping(task->tid, rescan_mapping, &rescan);
	return NULL;
}

struct lb_error *lb_arenas_recover(struct lb_marks *marks, uint64_t now)
{
	struct lb_loss_tally loss = {{marks->clues_lost_since, now}, LB_ABSENT};
	bool were_lost = marks->clues_lost_since;

	if (!(were_lost || marks->clues_refused) || now < marks->next_recovery)
		return NULL;
	marks->clues_lost_since = 0;
	marks->clues_refused = false;
	marks->next_recovery = now + RECOVERY_INTERVAL;
	LB_TRY(lb_resolver_each(marks->capture->resolver, LB_EACH_PROCESS, now, rescan_process,
				marks));
	/* Where nothing uses marks, there is no reason to think that any were missed. */
	if (!were_lost || !marks->tenants.count)
		return NULL;

	struct lb_event gap = lb_loss_event(marks->capture->catalog, LB_LOSS_UNREACHABLE, &loss, 0);

	return lb_capture_emit(marks->capture, &gap);
}

static struct lb_error *apply_news(void *context, const void *item, size_t size)
{
	struct lb_marks *marks = context;
	const struct lb_mark_news *news = item;
	const struct lb_arena_clue *clue = &news->clue;
	struct lb_catalog *catalog = marks->capture->catalog;
	lb_id task = lb_resolve_task(marks->capture->resolver, clue->pid, clue->tid, 0, news->time);
	struct lb_marks_tenant *tenant =
		lb_tenant_of(&marks->tenants, catalog, lb_get_task(catalog, task)->container);
	struct lb_watched_arena *arena = lb_map_get_pointer(&marks->by_inode, clue->inode);

	if (!tenant)
		return lb_error_no_memory();
	/* A later attempt may have succeeded. */
	if (!arena || arena->pid != clue->pid) {
		if (news->loss != LB_LOSS_COUNT)
			lb_loss_add(&tenant->losses[news->loss],
				    (struct lb_range){news->time, news->time}, LB_ABSENT,
				    lb_keep_task(marks, task));
		return NULL;
	}
	if (arena->evicted)
		return NULL;
	arena->tenant->arenas--;
	arena->tenant = tenant;
	tenant->arenas++;
	lb_writers_set_process(marks, arena, task);
	if (clue->serial)
		lb_writers_add(arena, clue->serial, lb_keep_task(marks, task));
	return NULL;
}

void lb_arenas_queue_news(struct lb_marks *marks)
{
	size_t waiting = 0;

	lb_vector_for_each(news, &marks->news)
		if (!lb_queue_push(marks->capture->queue, news->time, news, sizeof(*news),
				   apply_news, marks))
			marks->news.items[waiting++] = *news;
	marks->news.count = waiting;
}

/* A process goes on after its main thread for as long as it has another. */
static void find_ended(struct lb_marks *marks, uint64_t now)
{
	LB_CLEANUP(lb_map_release) struct lb_map last_exits = {0};

	lb_vector_for_each(arena, &marks->arenas)
		if ((*arena)->main_exit && (*arena)->main_exit <= now && !(*arena)->ended)
			lb_map_put(&last_exits, (*arena)->pid, (*arena)->main_exit);
	if (!last_exits.count)
		return;
	lb_map_for_each(entry, &marks->capture->tasks->threads) {
		const struct lb_thread *thread = entry->pointer;
		uint64_t last = lb_map_get(&last_exits, thread->process->pid);

		if (last && thread->tid > 0)
			lb_map_put(&last_exits, thread->process->pid,
				   thread->exit_time ? LB_MAX(last, thread->exit_time)
						     : LB_FOREVER);
	}
	lb_vector_for_each(arena, &marks->arenas) {
		uint64_t last = lb_map_get(&last_exits, (*arena)->pid);

		if ((*arena)->main_exit && !(*arena)->ended && last != LB_FOREVER)
			(*arena)->ended = last;
	}
}

static void follow_slots(struct lb_watched_arena *arena, uint64_t now)
{
	const struct lb_arena_header *header = &arena->file.control->header;
	struct lb_marks_tenant *tenant = arena->tenant;
	size_t used = __atomic_load_n(&header->slots_used, __ATOMIC_RELAXED);
	uint64_t dropped = __atomic_load_n(&header->dropped, __ATOMIC_RELAXED);
	struct lb_range range = {LB_MIN(arena->read_at, now), now};
	size_t had = arena->slots.count;
	size_t allowed = had + lb_sub_or_zero(SLOTS_PER_TENANT, tenant->slots);

	if (used > arena->file.slot_count || used < had || dropped < arena->dropped) {
		lb_loss_add(&tenant->losses[LB_LOSS_DAMAGED], range, LB_ABSENT, arena->process);
		return;
	}
	if (!lb_vector_extend(&arena->slots, LB_MIN(used, allowed)) || used > allowed)
		lb_loss_add(&tenant->losses[LB_LOSS_THREADS], range, LB_ABSENT, arena->process);
	if (dropped > arena->dropped)
		lb_loss_add(&tenant->losses[LB_LOSS_THREADS], range, dropped - arena->dropped,
			    arena->process);
	tenant->slots += arena->slots.count - had;
	arena->dropped = dropped;
}

void lb_arenas_refresh(struct lb_marks *marks, uint64_t now)
{
	find_ended(marks, now);
	lb_map_for_each(entry, &marks->tenants) {
		struct lb_marks_tenant *tenant = entry->pointer;

		tenant->slots = tenant->writers = 0;
	}
	lb_tenants_earn(&marks->tenants, lb_sub_or_zero(now, marks->earned_at));
	marks->earned_at = now;
	lb_vector_for_each(arena, &marks->arenas) {
		(*arena)->tenant->slots += (*arena)->slots.count;
		(*arena)->tenant->writers +=
			(*arena)->writers.count + (*arena)->older_writers.count;
	}
	for (size_t i = 0; i < marks->arenas.count; i++) {
		struct lb_watched_arena *arena = marks->arenas.items[i];

		if (!arena->process)
			continue;
		follow_slots(arena, now);
		arena->read_at = now;
		/* Threads from before the recording can be told apart only while they live. */
		if (!arena->searched_at)
			lb_writers_search(marks, arena, now);
	}
}
