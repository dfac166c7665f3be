#include "sources/memory/reclaim.h"

#include <bpf/bpf.h>

#include "base/clock.h"

/* A total that is forgotten starts again from 0. */
#define LIFE LB_HOUR
#define MANY 1024

struct total {
	uint64_t time, written_at;
	/* During a reading. */
	uint64_t rise;
	lb_id task;
};

static struct lb_error *book(struct lb_reclaim_totals *totals, struct lb_capture *capture,
			     uint64_t cgroup_id, const struct lb_reclaim *reclaim, uint64_t now)
{
	struct lb_catalog *catalog = capture->catalog;
	struct lb_task task = *lb_get_task(catalog, lb_resolve_task(capture->resolver, reclaim->pid,
								    reclaim->tid, cgroup_id, now));
	struct lb_container container = *lb_get_container(catalog, task.container);
	lb_id cgroup = task.container ? container.cgroup : task.cgroup;
	const char *path = lb_get_string(catalog, cgroup);
	struct total *total = lb_map_get_or_add(
		&totals->by_owner,
		lb_hash_pair(container.instance, lb_hash_bytes(path, strlen(path))),
		sizeof(*total));

	if (!total)
		return lb_error_no_memory();
	total->rise += reclaim->time;
	total->task =
		lb_add_task(catalog, (struct lb_task){task.cid, -1, -1, .container = task.container,
						      .cgroup = cgroup});
	return NULL;
}

static struct lb_error *write_total(struct lb_capture *capture, struct total *total, uint64_t time)
{
	struct lb_event event = {.stream = LB_STREAM_COUNTER};

	event.at[LB_COL_TIME] = total->written_at = time;
	event.at[LB_COL_TASK] = total->task;
	event.at[LB_COL_SOURCE] = lb_add_string(capture->catalog, "cgroup");
	event.at[LB_COL_PORT] = LB_ABSENT;
	event.at[LB_COL_NAME] = lb_add_string(capture->catalog, "memory.reclaim_ns");
	event.at[LB_COL_VALUE] = total->time;
	return lb_capture_emit(capture, &event);
}

/* The old value shows where the rise began. */
static struct lb_error *write_rise(struct lb_capture *capture, struct total *total,
				   struct lb_range period)
{
	struct lb_error *error = total->written_at == period.since
					 ? NULL
					 : write_total(capture, total, period.since);

	total->time += total->rise;
	total->rise = 0;
	return error ?: write_total(capture, total, period.until);
}

static bool forget_if_stale(struct lb_map_entry *entry, void *before)
{
	struct total *total = entry->pointer;
	bool is_stale = total->written_at < *(const uint64_t *)before;

	if (is_stale)
		free(total);
	return is_stale;
}

struct lb_error *lb_reclaim_totals_read(struct lb_reclaim_totals *totals,
					struct lb_capture *capture,
					const struct lb_memory_hooks *hooks, uint64_t now)
{
	struct lb_range period = {totals->read_at ?: capture->started, now};
	uint64_t booked = *hooks->reclaims_booked, lost = *hooks->reclaims_lost - totals->lost;
	uint64_t stale = lb_sub_or_zero(now, totals->by_owner.count > MANY ? LB_MINUTE : LIFE);
	uint64_t cgroups[LB_MAX_RECLAIMERS];
	struct lb_reclaim reclaims[LB_MAX_RECLAIMERS];
	uint32_t count = LB_MAX_RECLAIMERS, position;
	struct lb_error *error = NULL;

	if (now <= period.since)
		return NULL;
	totals->read_at = now;
	totals->lost += lost;
	if (lost)
		LB_TRY(lb_capture_loss(capture, LB_STREAM_COUNTER, period, "too many cgroups"));
	if (booked == totals->booked)
		return NULL;
	/* ENOENT says that this batch was the last. */
	if (bpf_map_lookup_and_delete_batch(hooks->reclaims, NULL, &position, cgroups, reclaims,
					    &count, NULL) &&
	    errno != ENOENT)
		return lb_error_os(errno, "cannot read a BPF map");
	totals->booked = booked;
	for (size_t i = 0; i < count; i++)
		if (reclaims[i].tid > 0)
			lb_error_keep_first(&error,
					    book(totals, capture, cgroups[i], &reclaims[i], now));
	lb_map_for_each(entry, &totals->by_owner)
		if (((struct total *)entry->pointer)->rise)
			lb_error_keep_first(&error, write_rise(capture, entry->pointer, period));
	lb_map_remove_if(&totals->by_owner, forget_if_stale, &stale);
	return error;
}

void lb_reclaim_totals_release(struct lb_reclaim_totals *totals)
{
	lb_map_release_all(&totals->by_owner);
}
