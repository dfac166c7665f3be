#include "model/tenant.h"

lb_tenant_id lb_root_tenant(const char *path, size_t length)
{
	/* Anybody can make a namespace at "/", and it holds nothing apart. */
	return length > 1 ? lb_hash_bytes(path, length) : LB_HOST_TENANT;
}

lb_tenant_id lb_container_tenant(const struct lb_catalog *catalog, lb_id container)
{
	const char *root = lb_get_string(
		catalog, lb_get_container(catalog, lb_outermost(catalog, container))->cgroup);

	return lb_root_tenant(root, strlen(root));
}

lb_id lb_whole_tenant(struct lb_catalog *catalog, lb_id task)
{
	lb_id container = lb_outermost(catalog, lb_get_task(catalog, task)->container);
	struct lb_task whole = {.pid = -1,
				.tid = -1,
				.container = container,
				.cgroup = lb_get_container(catalog, container)->cgroup};

	return lb_add_task(catalog, whole);
}

lb_id lb_add_outside(struct lb_catalog *catalog)
{
	return lb_add_container(catalog,
				(struct lb_container){.name = lb_add_string(catalog, "outside")});
}

bool lb_is_outside(const struct lb_catalog *catalog, lb_id container)
{
	const struct lb_container *row = lb_get_container(catalog, container);

	return !row->instance && !row->cgroup &&
	       strcmp(lb_get_string(catalog, row->name), "outside") == 0;
}

void lb_notes_add_for(struct lb_notes *notes, const struct lb_catalog *catalog, lb_id task,
		      struct lb_note note)
{
	lb_id container = lb_outermost(catalog, lb_get_task(catalog, task)->container);
	lb_id name = lb_get_container(catalog, container)->name;

	note.owner = name ? (char *)lb_get_string(catalog, name) : NULL;
	lb_notes_add(notes, &note);
}

bool lb_tenant_losses_add(struct lb_tenant_losses *losses, const struct lb_catalog *catalog,
			  const struct lb_gap *gap)
{
	uint64_t whose = gap->task ? lb_task_tenant(catalog, gap->task) : UINT64_MAX;
	uint64_t key = lb_hash_pair(lb_hash_pair(whose, gap->stream), (uintptr_t)gap->reason);
	struct lb_gap *tally = lb_map_get_or_add(&losses->tallies, key, sizeof(*tally));

	if (!tally)
		return false;
	if (tally->reason) {
		tally->range = lb_range_join(tally->range, gap->range);
		if (__builtin_add_overflow(tally->count, gap->count, &tally->count))
			tally->count = LB_ABSENT;
		return true;
	}
	if (!losses->tasks.generation)
		lb_catalog_init(&losses->tasks);
	*tally = *gap;
	tally->cpu = LB_ABSENT;
	if (gap->task)
		tally->task = lb_whole_tenant(
			&losses->tasks, lb_translate_task(catalog, gap->task, &losses->tasks));
	return true;
}

struct lb_error *lb_tenant_losses_flush(struct lb_tenant_losses *losses, struct lb_catalog *catalog,
					struct lb_sink *sink)
{
	/* The sink may add to `losses`. */
	LB_CLEANUP(lb_tenant_losses_release) struct lb_tenant_losses taken = *losses;
	LB_CLEANUP(lb_translator_release) struct lb_translator translator = {&taken.tasks, catalog};
	struct lb_error *error = NULL;

	*losses = (struct lb_tenant_losses){0};
	lb_map_for_each(entry, &taken.tallies) {
		struct lb_gap *gap = entry->pointer;

		gap->task = lb_translate(&translator, LB_TABLE_TASK, gap->task);

		struct lb_event event = lb_gap_event(catalog, gap);

		lb_error_keep_first(&error, lb_sink_put(sink, &event));
	}
	return error ?: lb_catalog_check(&taken.tasks);
}

void lb_tenant_losses_release(struct lb_tenant_losses *losses)
{
	lb_map_release_all(&losses->tallies);
	lb_catalog_release(&losses->tasks);
	*losses = (struct lb_tenant_losses){0};
}
