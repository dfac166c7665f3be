#include "sources/waits/container_totals.h"

#include "base/clock.h"

/* A page that is forgotten starts its counter again from 0. */
#define PAGE_LIFE (10 * LB_MINUTE)
/* Where containers come and go, most pages are those of the dead. */
#define CROWD 256
#define PAGE_LIFE_IN_A_CROWD (15 * LB_SECOND)

struct lb_waits_page *lb_waits_ledger_page(struct lb_waits_ledger *ledger, lb_id task_id,
					   bool outermost)
{
	struct lb_catalog *catalog = ledger->capture->catalog;
	struct lb_task task = *lb_get_task(catalog, task_id);
	lb_id owner = outermost ? lb_get_container(catalog, task.container)->owner : 0;
	const struct lb_container *container = lb_get_container(catalog, owner ?: task.container);
	struct lb_waits_page *page = lb_map_get_pointer(&ledger->pages, container->instance);

	if (!page) {
		page = calloc(1, sizeof(*page));
		if (!page || !lb_map_put_pointer(&ledger->pages, container->instance, page)) {
			free(page);
			return NULL;
		}
	}
	page->task =
		lb_add_task(catalog, (struct lb_task){
					     .cid = task.container && !owner ? task.cid : 0,
					     .pid = -1,
					     .tid = -1,
					     .container = owner ?: task.container,
					     .cgroup = task.container ? container->cgroup
								      : lb_add_string(catalog, "/"),
				     });
	page->task_generation = catalog->generation;
	return page;
}

void lb_waits_page_add_delay(struct lb_waits_page *page, uint64_t time, uint64_t delay)
{
	struct lb_waits_step *rise = &page->rises[time / LB_WAITS_STEP % LB_WAITS_STEPS];

	rise->time = LB_MAX(rise->time, time);
	rise->delay += delay;
}

static struct lb_error *write_delay(struct lb_capture *capture, struct lb_waits_page *page,
				    uint64_t time, uint64_t delay)
{
	struct lb_event event = {.stream = LB_STREAM_COUNTER};

	event.at[LB_COL_TIME] = page->written_at = time;
	event.at[LB_COL_TASK] = page->task;
	event.at[LB_COL_SOURCE] = lb_add_string(capture->catalog, "cgroup");
	event.at[LB_COL_PORT] = LB_ABSENT;
	event.at[LB_COL_NAME] = lb_add_string(capture->catalog, "cpu.wait_ns");
	event.at[LB_COL_VALUE] = page->written_delay = delay;
	return lb_capture_emit(capture, &event);
}

static struct lb_error *write_rise(struct lb_capture *capture, struct lb_waits_page *page,
				   struct lb_waits_step *rise)
{
	uint64_t time = LB_MAX(rise->time, page->written_at + 1), delay = rise->delay;

	*rise = (struct lb_waits_step){0};
	if (!delay)
		return NULL;
	/* The old value shows where the rise began. A new container may have had no earlier time.
	 */
	if (!page->written_at)
		LB_TRY(write_delay(capture, page, time - 1, 0));
	else if (time - page->written_at > 2 * LB_WAITS_STEP)
		LB_TRY(write_delay(capture, page, time - LB_WAITS_STEP, page->written_delay));
	return write_delay(capture, page, time, page->written_delay + delay);
}

static int by_time(const void *a, const void *b)
{
	return LB_COMPARE(((const struct lb_waits_step *)a)->time,
			  ((const struct lb_waits_step *)b)->time);
}

static struct lb_error *write_page(struct lb_capture *capture, struct lb_waits_page *page,
				   struct lb_range period)
{
	struct lb_gap gap = {LB_STREAM_WAIT, period,	"rate limit",
			     page->dropped,  LB_ABSENT, page->task};

	page->dropped = 0;
	if (gap.count)
		LB_TRY(lb_capture_gap(capture, &gap));
	qsort(page->rises, LB_WAITS_STEPS, sizeof(page->rises[0]), by_time);
	for (size_t i = 0; i < LB_WAITS_STEPS; i++)
		LB_TRY(write_rise(capture, page, &page->rises[i]));
	return NULL;
}

static bool forget_if_stale(struct lb_map_entry *entry, void *before)
{
	struct lb_waits_page *page = entry->pointer;
	bool stale = page->used_at < *(uint64_t *)before;

	if (stale)
		free(page);
	return stale;
}

struct lb_error *lb_waits_ledger_flush(struct lb_waits_ledger *ledger, uint64_t now)
{
	struct lb_range period = {ledger->flushed_at ?: ledger->capture->harvested, now};
	uint64_t stale_before =
		lb_sub_or_zero(now, ledger->pages.count > CROWD ? PAGE_LIFE_IN_A_CROWD : PAGE_LIFE);
	struct lb_error *error = NULL;

	ledger->flushed_at = now;
	lb_map_for_each(entry, &ledger->pages) {
		struct lb_waits_page *page = entry->pointer;

		if (page->task_generation != ledger->capture->catalog->generation)
			continue;
		error = error ?: write_page(ledger->capture, page, period);
		page->task_generation = 0;
		page->used_at = now;
	}
	lb_map_remove_if(&ledger->pages, forget_if_stale, &stale_before);
	return error;
}

void lb_waits_ledger_release(struct lb_waits_ledger *ledger)
{
	lb_map_for_each(entry, &ledger->pages)
		free(entry->pointer);
	lb_map_release(&ledger->pages);
}
