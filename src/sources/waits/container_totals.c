#include "sources/waits/container_totals.h"

#include "base/clock.h"

/* An entry that is forgotten starts its counter again from 0. */
#define LIFE (10 * LB_MINUTE)
/* Where containers come and go, most entries are those of the dead. */
#define MANY 256
#define LIFE_AMONG_MANY (15 * LB_SECOND)

struct lb_waits_container *lb_waits_totals_of(struct lb_waits_totals *totals, lb_id task_id,
					      bool outermost)
{
	struct lb_catalog *catalog = totals->capture->catalog;
	struct lb_task task = *lb_get_task(catalog, task_id);
	lb_id owner = outermost ? lb_get_container(catalog, task.container)->owner : 0;
	const struct lb_container *container = lb_get_container(catalog, owner ?: task.container);
	struct lb_waits_container *tally =
		lb_map_get_or_add(&totals->by_instance, container->instance, sizeof(*tally));

	if (!tally)
		return NULL;
	tally->task =
		lb_add_task(catalog, (struct lb_task){
					     .cid = task.container && !owner ? task.cid : 0,
					     .pid = -1,
					     .tid = -1,
					     .container = owner ?: task.container,
					     .cgroup = task.container ? container->cgroup
								      : lb_add_string(catalog, "/"),
				     });
	tally->task_generation = catalog->generation;
	return tally;
}

void lb_waits_container_add_delay(struct lb_waits_container *tally, uint64_t time, uint64_t delay)
{
	struct lb_waits_step *rise = &tally->rises[time / LB_WAITS_STEP % LB_WAITS_STEPS];

	rise->time = LB_MAX(rise->time, time);
	rise->delay += delay;
}

static struct lb_error *write_delay(struct lb_capture *capture, struct lb_waits_container *tally,
				    uint64_t time, uint64_t delay)
{
	struct lb_event event = {.stream = LB_STREAM_COUNTER};

	event.at[LB_COL_TIME] = tally->written_at = time;
	event.at[LB_COL_TASK] = tally->task;
	event.at[LB_COL_SOURCE] = lb_add_string(capture->catalog, "cgroup");
	event.at[LB_COL_PORT] = LB_ABSENT;
	event.at[LB_COL_NAME] = lb_add_string(capture->catalog, "cpu.wait_ns");
	event.at[LB_COL_VALUE] = tally->written_delay = delay;
	return lb_capture_emit(capture, &event);
}

static struct lb_error *write_rise(struct lb_capture *capture, struct lb_waits_container *tally,
				   struct lb_waits_step *rise)
{
	uint64_t time = LB_MAX(rise->time, tally->written_at + 1), delay = rise->delay;

	*rise = (struct lb_waits_step){0};
	if (!delay)
		return NULL;
	/* The old value shows where the rise began. A new container may have no earlier time. */
	if (!tally->written_at)
		LB_TRY(write_delay(capture, tally, time - 1, 0));
	else if (time - tally->written_at > 2 * LB_WAITS_STEP)
		LB_TRY(write_delay(capture, tally, time - LB_WAITS_STEP, tally->written_delay));
	return write_delay(capture, tally, time, tally->written_delay + delay);
}

static int by_time(const void *a, const void *b)
{
	return LB_COMPARE(((const struct lb_waits_step *)a)->time,
			  ((const struct lb_waits_step *)b)->time);
}

static struct lb_error *write_entry(struct lb_capture *capture, struct lb_waits_container *tally,
				    struct lb_range period)
{
	struct lb_gap gap = {LB_STREAM_WAIT, period,	"rate limit",
			     tally->dropped, LB_ABSENT, tally->task};

	tally->dropped = 0;
	if (gap.count)
		LB_TRY(lb_capture_gap(capture, &gap));
	qsort(tally->rises, LB_WAITS_STEPS, sizeof(tally->rises[0]), by_time);
	for (size_t i = 0; i < LB_WAITS_STEPS; i++)
		LB_TRY(write_rise(capture, tally, &tally->rises[i]));
	return NULL;
}

static bool forget_if_stale(struct lb_map_entry *entry, void *before)
{
	struct lb_waits_container *tally = entry->pointer;
	bool stale = tally->used_at < *(uint64_t *)before;

	if (stale)
		free(tally);
	return stale;
}

struct lb_error *lb_waits_totals_flush(struct lb_waits_totals *totals, uint64_t now)
{
	struct lb_range period = {totals->flushed_at ?: totals->capture->harvested, now};
	uint64_t stale_before =
		lb_sub_or_zero(now, totals->by_instance.count > MANY ? LIFE_AMONG_MANY : LIFE);
	struct lb_error *error = NULL;

	totals->flushed_at = now;
	lb_map_for_each(entry, &totals->by_instance) {
		struct lb_waits_container *tally = entry->pointer;

		if (tally->task_generation != totals->capture->catalog->generation)
			continue;
		error = error ?: write_entry(totals->capture, tally, period);
		tally->task_generation = 0;
		tally->used_at = now;
	}
	lb_map_remove_if(&totals->by_instance, forget_if_stale, &stale_before);
	return error;
}

void lb_waits_totals_release(struct lb_waits_totals *totals)
{
	lb_map_release_all(&totals->by_instance);
}
