#include "sources/devices/totals.h"

#include "base/clock.h"

/* A total that is forgotten starts again from 0. Among many, most are those of the dead. */
#define LIFE (60 * LB_MINUTE)
#define MANY 2048
#define LIFE_AMONG_MANY (15 * LB_SECOND)

struct total {
	uint64_t written[LB_IO_STAT_COUNT], added[LB_IO_STAT_COUNT];
	uint64_t written_at;
	lb_id task; /* 0 unless something was added */
};

static bool add_to(struct lb_io_totals *totals, struct lb_task whose, enum lb_cgroup_stat stat,
		   uint64_t amount)
{
	struct lb_catalog *catalog = totals->capture->catalog;
	const char *path = lb_get_string(catalog, whose.cgroup);
	uint64_t key = lb_hash_pair(lb_get_container(catalog, whose.container)->instance,
				    lb_hash_bytes(path, strlen(path)));
	struct total *total = lb_map_get_or_add(&totals->rows, key, sizeof(*total));

	if (!total)
		return false;
	whose.pid = whose.tid = -1;
	if (!total->task || whose.cid)
		total->task = lb_add_task(catalog, whose);
	total->added[stat - LB_FIRST_IO_STAT] += amount;
	return true;
}

static struct lb_task whole(const struct lb_catalog *catalog, lb_id container, uint64_t cid)
{
	return (struct lb_task){cid, .container = container,
				.cgroup = lb_get_container(catalog, container)->cgroup};
}

/* As for the other counters, a scope's cgroups stand in for the containers of what has none. */
bool lb_io_totals_add(struct lb_io_totals *totals, lb_id id, enum lb_cgroup_stat stat,
		      uint64_t amount)
{
	struct lb_catalog *catalog = totals->capture->catalog;
	const struct lb_scope *scope = totals->capture->scope;
	struct lb_task task = *lb_get_task(catalog, id);
	lb_id owner = lb_get_container(catalog, task.container)->owner;

	if (task.container)
		return add_to(totals, whole(catalog, task.container, task.cid), stat, amount) &&
		       (!owner || add_to(totals, whole(catalog, owner, 0), stat, amount));

	bool by_cgroup = scope->kind == LB_SCOPE_CGROUP;
	lb_id root = lb_add_string(catalog, by_cgroup ? scope->cgroup_path : "/");

	return add_to(totals, (struct lb_task){task.cid, .cgroup = root}, stat, amount) &&
	       (!by_cgroup || task.cgroup == root ||
		add_to(totals, (struct lb_task){task.cid, .cgroup = task.cgroup}, stat, amount));
}

static struct lb_error *write_total(struct lb_io_totals *totals, struct total *total, uint64_t time)
{
	struct lb_catalog *catalog = totals->capture->catalog;
	struct lb_event event = {.stream = LB_STREAM_COUNTER};

	event.at[LB_COL_TIME] = total->written_at = time;
	event.at[LB_COL_TASK] = total->task;
	event.at[LB_COL_SOURCE] = lb_add_string(catalog, "cgroup");
	event.at[LB_COL_PORT] = LB_ABSENT;
	for (int i = 0; i < LB_IO_STAT_COUNT; i++) {
		if (!(totals->recorded & 1u << (LB_FIRST_IO_STAT + i)))
			continue;
		event.at[LB_COL_NAME] =
			lb_add_string(catalog, lb_cgroup_stat_names[LB_FIRST_IO_STAT + i]);
		event.at[LB_COL_VALUE] = total->written[i];
		LB_TRY(lb_capture_emit(totals->capture, &event));
	}
	return NULL;
}

static struct lb_error *write_rise(struct lb_io_totals *totals, struct total *total,
				   struct lb_range period)
{
	/* The old values show where the rise began. */
	struct lb_error *error =
		total->written_at < period.since ? write_total(totals, total, period.since) : NULL;

	for (int i = 0; i < LB_IO_STAT_COUNT; i++) {
		total->written[i] += total->added[i];
		total->added[i] = 0;
	}
	lb_error_keep_first(&error, write_total(totals, total, period.until));
	total->task = 0;
	return error;
}

static bool forget_if_stale(struct lb_map_entry *entry, void *before)
{
	struct total *total = entry->pointer;
	bool stale = total->written_at < *(uint64_t *)before;

	if (stale)
		free(total);
	return stale;
}

struct lb_error *lb_io_totals_flush(struct lb_io_totals *totals, struct lb_range period)
{
	uint64_t stale_before =
		lb_sub_or_zero(period.until, totals->rows.count > MANY ? LIFE_AMONG_MANY : LIFE);
	struct lb_error *error = NULL;

	lb_map_for_each(entry, &totals->rows)
		if (((struct total *)entry->pointer)->task)
			lb_error_keep_first(&error, write_rise(totals, entry->pointer, period));
	lb_map_remove_if(&totals->rows, forget_if_stale, &stale_before);
	return error;
}

void lb_io_totals_release(struct lb_io_totals *totals)
{
	lb_map_release_all(&totals->rows);
}
