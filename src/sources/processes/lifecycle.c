#include "sources/processes/lifecycle.h"

#include "base/clock.h"
#include "sources/processes/workload.h"

/* For what no exec or exit tells of, such as a process that was moved. */
#define LISTING_INTERVAL (10 * LB_SECOND)
#define NAMES_SETTLE (5 * LB_SECOND)
/* Kubernetes waits up to five minutes before it restarts a container. */
#define REPLACED_WITHIN (10 * LB_MINUTE)
#define MAX_ENDED 4096
/* 50 events a second, after the first 1,000. */
#define COST (20 * LB_MILLISECOND)
#define BURST (20 * LB_SECOND)
#define TOO_MANY "too many containers"

struct lb_known_container {
	lb_id task;	  /* in `rows` */
	uint64_t started; /* 0 if before the recording */
	uint64_t ended;	  /* 0 while it lives */
	uint64_t last_exit;
	uint64_t listed_at;
	pid_t witness;
	uint64_t witness_serial;
	uint64_t workload;
	bool is_replaced, has_replaced;
};

static lb_tenant_id tenant_of(const struct lb_lifecycle *lifecycle,
			      const struct lb_known_container *known)
{
	return lb_task_tenant(&lifecycle->rows, known->task);
}

static struct lb_error *report_loss(struct lb_lifecycle *lifecycle,
				    const struct lb_known_container *known, uint64_t time,
				    uint64_t count)
{
	struct lb_gap gap = {LB_STREAM_LIFECYCLE, {time, time}, TOO_MANY, count,
			     LB_ABSENT,		  known->task};

	return lb_tenant_losses_add(&lifecycle->losses, &lifecycle->rows, &gap)
		       ? NULL
		       : lb_error_no_memory();
}

static struct lb_error *emit(struct lb_lifecycle *lifecycle, enum lb_lifecycle_kind kind,
			     uint64_t time, const struct lb_known_container *known, lb_id replaced)
{
	struct lb_catalog *catalog = lifecycle->capture->catalog;
	struct lb_event event = {LB_STREAM_LIFECYCLE};
	uint64_t now = lb_now();

	lifecycle->changed_at = LB_MAX(lifecycle->changed_at, time);
	if (!lb_fair_rate_allows(&lifecycle->rate, tenant_of(lifecycle, known), now))
		return report_loss(lifecycle, known, time, 1);
	lb_fair_rate_charge(&lifecycle->rate, tenant_of(lifecycle, known), now, COST);
	event.at[LB_COL_TIME] = time;
	event.at[LB_COL_TASK] = lb_translate_task(&lifecycle->rows, known->task, catalog);
	event.at[LB_COL_LIFECYCLE_KIND] = kind;
	event.at[LB_COL_OTHER_TASK] = lb_translate_task(&lifecycle->rows, replaced, catalog);
	event.at[LB_COL_LIFETIME] =
		kind == LB_CONTAINER_ENDED && known->started ? time - known->started : LB_ABSENT;
	return lb_capture_emit(lifecycle->capture, &event);
}

static void keep_row(struct lb_lifecycle *lifecycle, struct lb_known_container *known,
		     struct lb_task task)
{
	struct lb_catalog *catalog = lifecycle->capture->catalog;
	struct lb_task whole = {task.cid, -1, -1, .container = task.container,
				.cgroup = lb_get_container(catalog, task.container)->cgroup};

	known->task = lb_translate_task(catalog, lb_add_task(catalog, whole), &lifecycle->rows);
}

/* `time` is 0 for what was there before the recording. Sets *found to NULL for the host. */
static struct lb_error *find(struct lb_lifecycle *lifecycle, lb_id id, uint64_t time,
			     struct lb_known_container **found)
{
	const struct lb_catalog *catalog = lifecycle->capture->catalog;
	struct lb_task task = *lb_get_task(catalog, id);
	const struct lb_container *container = lb_get_container(catalog, task.container);
	const char *runtime_id = lb_get_string(catalog, container->runtime_id);
	uint64_t key =
		lb_hash_pair(container->instance, lb_hash_bytes(runtime_id, strlen(runtime_id)));

	*found = task.container ? lb_map_get_pointer(&lifecycle->alive, key) : NULL;
	if (*found || !task.container)
		return NULL;
	if (!(*found = lb_map_get_or_add(&lifecycle->alive, key, sizeof(**found))))
		return lb_error_no_memory();
	(*found)->started = time;
	keep_row(lifecycle, *found, task);
	return time ? emit(lifecycle, LB_CONTAINER_STARTED, time, *found, 0) : NULL;
}

struct lb_error *lb_lifecycle_see(struct lb_lifecycle *lifecycle, const struct lb_event *event)
{
	struct lb_known_container *known;

	LB_TRY(find(lifecycle, event->at[LB_COL_TASK], event->at[LB_COL_TIME], &known));
	if (known && event->at[LB_COL_PROCESS_KIND] == LB_PROCESS_EXIT) {
		known->last_exit = event->at[LB_COL_TIME];
		keep_row(lifecycle, known,
			 *lb_get_task(lifecycle->capture->catalog, event->at[LB_COL_TASK]));
	}
	return NULL;
}

struct listing {
	struct lb_lifecycle *lifecycle;
	uint64_t now;
	bool is_first;
};

static struct lb_error *list_process(void *context, lb_id id)
{
	const struct listing *listing = context;
	const struct lb_capture *capture = listing->lifecycle->capture;
	struct lb_task task = *lb_get_task(capture->catalog, id);
	const struct lb_process *process = lb_map_get_pointer(&capture->tasks->processes, task.pid);
	struct lb_known_container *known;

	LB_TRY(find(listing->lifecycle, id, listing->is_first ? 0 : listing->now, &known));
	if (!known || !process)
		return NULL;
	if (known->listed_at != listing->now)
		keep_row(listing->lifecycle, known, task);
	else if (known->witness_serial < process->serial)
		return NULL;
	known->listed_at = listing->now;
	known->witness = task.pid;
	known->witness_serial = process->serial;
	return NULL;
}

static uint64_t version_of(const struct lb_capture *capture)
{
	return lb_hash_pair(capture->scope->version, capture->tasks->namespaces.last_instance);
}

static struct lb_error *list_processes(struct lb_lifecycle *lifecycle, uint64_t now, bool is_first)
{
	lifecycle->listed_at = now;
	lifecycle->version = version_of(lifecycle->capture);
	return lb_resolver_each(lifecycle->capture->resolver, LB_EACH_PROCESS, now, list_process,
				&(struct listing){lifecycle, now, is_first});
}

struct lb_error *lb_lifecycle_begin(struct lb_lifecycle *lifecycle, uint64_t now)
{
	lb_catalog_init(&lifecycle->rows);
	lifecycle->rate.burst = BURST;
	lifecycle->ended_shares.bound = MAX_ENDED;
	return list_processes(lifecycle, now, true);
}

static bool needs_listing(const struct lb_lifecycle *lifecycle, uint64_t now)
{
	uint64_t interval =
		now < lifecycle->changed_at + NAMES_SETTLE ? LB_SECOND : LISTING_INTERVAL;

	if (now >= lifecycle->listed_at + interval ||
	    lifecycle->version != version_of(lifecycle->capture))
		return true;
	lb_map_for_each(entry, &lifecycle->alive) {
		pid_t pid = ((const struct lb_known_container *)entry->pointer)->witness;
		const struct lb_thread *main = lb_tasks_find(lifecycle->capture->tasks, pid, pid);

		if (!pid || !main || main->exit_time)
			return true;
	}
	return false;
}

struct ending {
	struct lb_lifecycle *lifecycle;
	struct lb_error *error;
};

static bool end_if_empty(struct lb_map_entry *entry, void *context)
{
	struct ending *ending = context;
	struct lb_lifecycle *lifecycle = ending->lifecycle;
	struct lb_known_container *known = entry->pointer;

	if (known->listed_at == lifecycle->listed_at)
		return false;
	known->ended =
		known->last_exit > known->listed_at ? known->last_exit : lifecycle->listed_at;
	lb_error_keep_first(&ending->error,
			    emit(lifecycle, LB_CONTAINER_ENDED, known->ended, known, 0));
	if (lb_vector_reserve(&lifecycle->ended, lifecycle->ended.count + 1) &&
	    lb_shares_admit(&lifecycle->ended_shares, tenant_of(lifecycle, known), 1)) {
		lifecycle->ended.items[lifecycle->ended.count++] = known;
		return true;
	}
	lb_error_keep_first(&ending->error, report_loss(lifecycle, known, known->ended, LB_ABSENT));
	free(known);
	return true;
}

static void forget_old_ends(struct lb_lifecycle *lifecycle, uint64_t now)
{
	size_t kept = 0;

	lb_vector_for_each(each, &lifecycle->ended) {
		if (!(*each)->is_replaced && now < (*each)->ended + REPLACED_WITHIN) {
			lifecycle->ended.items[kept++] = *each;
			continue;
		}
		lb_shares_give_back(&lifecycle->ended_shares, tenant_of(lifecycle, *each), 1);
		free(*each);
	}
	lifecycle->ended.count = kept;
}

typedef LB_VECTOR(struct lb_known_container *) container_list;

static bool list_all(const struct lb_lifecycle *lifecycle, container_list *all)
{
	if (!lb_vector_reserve(all, lifecycle->alive.count + lifecycle->ended.count + 1))
		return false;
	lb_map_for_each(entry, &lifecycle->alive)
		all->items[all->count++] = entry->pointer;
	lb_vector_for_each(each, &lifecycle->ended)
		all->items[all->count++] = *each;
	return true;
}

static int by_workload_and_start(const void *left, const void *right)
{
	const struct lb_known_container *a = *(void *const *)left, *b = *(void *const *)right;

	return LB_COMPARE(a->workload, b->workload) ?: LB_COMPARE(a->started, b->started);
}

static bool can_replace(const struct lb_known_container *next, const struct lb_known_container *old)
{
	return !next->has_replaced && next->started > old->started &&
	       next->started + REPLACED_WITHIN > old->ended &&
	       (!next->ended || next->ended > old->ended);
}

/* Each that has ended gets the first of its workload that started after it, and is still free. */
static struct lb_error *match_replacements(struct lb_lifecycle *lifecycle, container_list *all)
{
	lb_vector_for_each(each, all)
		(*each)->workload = lb_workload_of(
			&lifecycle->rows, lb_get_task(&lifecycle->rows, (*each)->task)->container);
	qsort(all->items, all->count, sizeof(void *), by_workload_and_start);
	for (size_t i = 0; i < all->count; i++) {
		struct lb_known_container *old = all->items[i];

		for (size_t j = i + 1; old->ended && !old->is_replaced && j < all->count &&
				       all->items[j]->workload == old->workload;
		     j++) {
			struct lb_known_container *next = all->items[j];

			if (!can_replace(next, old))
				continue;
			old->is_replaced = next->has_replaced = true;
			LB_TRY(emit(lifecycle, LB_CONTAINER_REPLACED,
				    LB_MAX(old->ended, next->started), next, old->task));
		}
	}
	return NULL;
}

static void tidy_rows(struct lb_lifecycle *lifecycle, const container_list *all)
{
	struct lb_catalog fresh;

	if (lb_catalog_count(&lifecycle->rows, LB_TABLE_TASK) < 2 * all->count + 256)
		return;
	lb_catalog_init(&fresh);

	LB_CLEANUP(lb_translator_release)
	struct lb_translator translator = {&lifecycle->rows, &fresh};

	lb_vector_for_each(each, all)
		(*each)->task = lb_translate(&translator, LB_TABLE_TASK, (*each)->task);
	lb_catalog_release(&lifecycle->rows);
	lifecycle->rows = fresh;
}

struct lb_error *lb_lifecycle_review(struct lb_lifecycle *lifecycle, uint64_t now)
{
	struct lb_capture *capture = lifecycle->capture;
	LB_CLEANUP(lb_vector_release) container_list all = {0};
	struct ending ending = {lifecycle};

	if (!needs_listing(lifecycle, now))
		return NULL;
	LB_TRY(list_processes(lifecycle, now, false));
	forget_old_ends(lifecycle, now);
	lb_map_remove_if(&lifecycle->alive, end_if_empty, &ending);
	LB_TRY(ending.error);
	if (!list_all(lifecycle, &all))
		return lb_error_no_memory();
	LB_TRY(match_replacements(lifecycle, &all));
	tidy_rows(lifecycle, &all);
	LB_TRY(lb_tenant_losses_flush(&lifecycle->losses, capture->catalog, &capture->emitter));
	return lb_catalog_check(&lifecycle->rows);
}

void lb_lifecycle_release(struct lb_lifecycle *lifecycle)
{
	lb_map_release_all(&lifecycle->alive);
	lb_vector_for_each(each, &lifecycle->ended)
		free(*each);
	lb_vector_release(&lifecycle->ended);
	lb_shares_release(&lifecycle->ended_shares);
	lb_catalog_release(&lifecycle->rows);
	lb_fair_rate_release(&lifecycle->rate);
	lb_tenant_losses_release(&lifecycle->losses);
}
