#include "sources/processes/storms.h"

#include "base/clock.h"

/* 200 a second, after the first 1,000. */
#define COST (5 * LB_MILLISECOND)
#define BURST (5 * LB_SECOND)
#define MAX_SUMS 1024

/* What the events of one sum have in common. */
static struct lb_event generalize(struct lb_catalog *catalog, const struct lb_event *event)
{
	struct lb_task task = *lb_get_task(catalog, event->at[LB_COL_TASK]);
	struct lb_event common = *event;

	common.at[LB_COL_TASK] =
		lb_add_task(catalog, (struct lb_task){task.cid, -1, -1, .container = task.container,
						      .cgroup = task.cgroup});
	common.at[LB_COL_TIME] = common.at[LB_COL_WEIGHT] = common.at[LB_COL_LIFETIME] = 0;
	common.at[LB_COL_ARGUMENTS] = 0;
	return common;
}

/* Parents that are themselves of the storm would make a sum each. */
static uint64_t key_of(const struct lb_catalog *catalog, struct lb_event common)
{
	common.at[LB_COL_OTHER_TASK] = lb_get_task(catalog, common.at[LB_COL_OTHER_TASK])->comm;
	common.at[LB_COL_PARENT] = 0;
	return lb_hash_bytes(common.at, sizeof(common.at));
}

static struct lb_error *report_loss(struct lb_storms *storms, const struct lb_event *event)
{
	struct lb_gap gap = {LB_STREAM_PROCESS, lb_event_range(event), "too many programs", 1,
			     LB_ABSENT,		event->at[LB_COL_TASK]};

	return lb_tenant_losses_add(&storms->losses, storms->capture->catalog, &gap)
		       ? NULL
		       : lb_error_no_memory();
}

static struct lb_error *add_up(struct lb_storms *storms, lb_tenant_id tenant,
			       const struct lb_event *event)
{
	struct lb_catalog *catalog = storms->capture->catalog;
	struct lb_event common = generalize(catalog, event);
	uint64_t key = key_of(catalog, common);
	struct lb_event *sum = lb_map_get_pointer(&storms->sums, key);

	if (!sum) {
		storms->shares.bound = MAX_SUMS;
		if (!lb_shares_admit(&storms->shares, tenant, 1))
			return report_loss(storms, event);
		if (!(sum = lb_map_get_or_add(&storms->sums, key, sizeof(*sum))))
			return lb_error_no_memory();
		*sum = common;
		sum->at[LB_COL_TIME] = event->at[LB_COL_TIME];
	}
	sum->at[LB_COL_WEIGHT]++;
	if (sum->at[LB_COL_PARENT] != event->at[LB_COL_PARENT])
		sum->at[LB_COL_PARENT] = LB_ABSENT;
	if (__builtin_add_overflow(sum->at[LB_COL_LIFETIME], event->at[LB_COL_LIFETIME],
				   &sum->at[LB_COL_LIFETIME]))
		sum->at[LB_COL_LIFETIME] = LB_ABSENT;
	return NULL;
}

struct lb_error *lb_storms_put(struct lb_storms *storms, const struct lb_event *event)
{
	lb_tenant_id tenant = lb_task_tenant(storms->capture->catalog, event->at[LB_COL_TASK]);
	uint64_t time = LB_MAX(event->at[LB_COL_TIME], storms->rate.halved_at);

	storms->rate.burst = BURST;
	if (!lb_fair_rate_allows(&storms->rate, tenant, time))
		return add_up(storms, tenant, event);
	lb_fair_rate_charge(&storms->rate, tenant, time, COST);
	return lb_capture_emit(storms->capture, event);
}

struct lb_error *lb_storms_flush(struct lb_storms *storms)
{
	struct lb_capture *capture = storms->capture;
	struct lb_error *error =
		lb_tenant_losses_flush(&storms->losses, capture->catalog, &capture->emitter);

	lb_map_for_each(entry, &storms->sums) {
		struct lb_event *sum = entry->pointer;

		if (sum->at[LB_COL_LIFETIME] != LB_ABSENT)
			sum->at[LB_COL_LIFETIME] /= sum->at[LB_COL_WEIGHT];
		if (sum->at[LB_COL_PARENT] == LB_ABSENT && sum->at[LB_COL_OTHER_TASK]) {
			struct lb_task parents =
				*lb_get_task(capture->catalog, sum->at[LB_COL_OTHER_TASK]);

			parents.pid = parents.tid = -1;
			sum->at[LB_COL_OTHER_TASK] = lb_add_task(capture->catalog, parents);
		}
		lb_error_keep_first(&error, lb_capture_emit(capture, sum));
	}
	lb_map_release_all(&storms->sums);
	lb_shares_clear(&storms->shares);
	return error;
}

void lb_storms_release(struct lb_storms *storms)
{
	lb_fair_rate_release(&storms->rate);
	lb_map_release_all(&storms->sums);
	lb_shares_release(&storms->shares);
	lb_tenant_losses_release(&storms->losses);
}
