/*
 * The region stream: what is resident in the scope's large mappings. It is read for each snapshot,
 * and now and then in between, for the sake of processes that will have ended by then.
 */
#include "base/background_job.h"
#include "base/clock.h"
#include "base/rate_limit.h"
#include "capture/source.h"
#include "host/memory/huge_pages.h"
#include "model/tenant.h"
#include "sources/regions/round.h"

/* Rounds thin out as the recording ages, and as they cost more. */
#define SHORTEST_INTERVAL (100 * LB_MILLISECOND)
#define LONGEST_INTERVAL (30 * LB_SECOND)
#define TIME_PER_CPU_TIME 5000
/* For the first rounds. A command's snapshot comes too late to read anything, so it gets more. */
#define FREE_CPU_TIME (5 * LB_MILLISECOND)
#define FREE_CPU_TIME_FOR_A_COMMAND (40 * LB_MILLISECOND)

/* A round takes a few milliseconds, unless the machine is overloaded or a process is stuck. */
#define LONGEST_WAIT (250 * LB_MILLISECOND)

struct regions {
	struct lb_capture *capture;
	struct lb_background_job *job;
	struct lb_region_round *round; /* the background job's while that is under way */
	bool is_command;	       /* the scope is a command that we started */
	uint64_t started;
	uint64_t due;
	struct lb_rate_limit cpu_time;
};

static struct lb_error *add_target(void *context, lb_id id)
{
	struct regions *regions = context;
	const struct lb_task *task = lb_get_task(regions->capture->catalog, id);
	struct lb_region_target target = {
		task->pid, {.pid = task->tid}, lb_task_tenant(regions->capture->catalog, id)};

	return lb_vector_push(&regions->round->targets, target) ? NULL : lb_error_no_memory();
}

static struct lb_error *start_round(struct regions *regions, uint64_t now)
{
	if (lb_background_job_is_under_way(regions->job))
		return NULL;
	regions->round->targets.count = regions->round->unread = 0;
	regions->started = lb_now();
	LB_TRY(lb_describe_huge_pages(regions->capture->meta));
	LB_TRY(lb_resolver_each(regions->capture->resolver, LB_EACH_PROCESS, now, add_target,
				regions));
	regions->round->target_count = regions->round->targets.count;
	return regions->round->target_count ? lb_background_job_start(regions->job) : NULL;
}

static struct lb_error *on_due(void *context, const void *item, size_t size)
{
	return start_round(context, *(const uint64_t *)item);
}

/* Hands a region to the history, and to `also`. */
static struct lb_error *emit(struct lb_capture *capture, const struct lb_found_region *found,
			     uint64_t time, struct lb_sink *also)
{
	if (!lb_tasks_find(capture->tasks, found->pid, found->tid))
		return NULL;

	lb_id task = lb_resolve_task(capture->resolver, found->pid, found->tid, 0, time);
	struct lb_event event = lb_region_event(&found->region, time, task,
						lb_add_string(capture->catalog, found->mapping));

	LB_TRY(lb_capture_emit(capture, &event));
	return also ? lb_sink_put(also, &event) : NULL;
}

static struct lb_error *on_found(void *context, const void *item, size_t size)
{
	const struct lb_found_region *found = item;

	return emit(context, found, found->time, NULL);
}

static struct lb_error *say_what_is_unread(struct regions *regions)
{
	size_t unread = lb_background_job_is_under_way(regions->job) ? regions->round->target_count
								     : regions->round->unread;

	return unread || lb_meta_get(regions->capture->meta, LB_PROPERTY_UNREAD)
		       ? lb_meta_set(regions->capture->meta, LB_PROPERTY_UNREAD, "%zu", unread)
		       : NULL;
}

/* Through the queue, so that each goes to its process as that was at the time. */
static struct lb_error *queue_found(struct regions *regions)
{
	lb_rate_charge(&regions->cpu_time, lb_now(), regions->round->cpu_time * TIME_PER_CPU_TIME);
	lb_vector_for_each(found, &regions->round->found)
		if (!lb_queue_push(regions->capture->queue, found->time, found, sizeof(*found),
				   on_found, regions->capture))
			return lb_capture_loss(regions->capture, LB_STREAM_REGION,
					       (struct lb_range){found->time, lb_now()},
					       "recorder overloaded");
	return say_what_is_unread(regions);
}

static struct lb_error *harvest(void *state, uint64_t now)
{
	struct regions *regions = state;
	struct lb_capture *capture = regions->capture;
	uint64_t burst = (regions->is_command ? FREE_CPU_TIME_FOR_A_COMMAND : FREE_CPU_TIME) *
			 TIME_PER_CPU_TIME;

	if (lb_background_job_collect(regions->job, 0))
		LB_TRY(queue_found(regions));
	if (now >= regions->due && lb_rate_allows(&regions->cpu_time, now, burst) &&
	    !lb_capture_is_paused(capture)) {
		uint64_t interval = LB_MAX((now - capture->started) / 2, SHORTEST_INTERVAL);

		regions->due = now + LB_MIN(interval, LONGEST_INTERVAL);
		/* Only after the drain does the resolver know of the newest processes. */
		lb_queue_push(capture->queue, now, &now, sizeof(now), on_due, regions);
	}
	/* A command may be over before the first tick. */
	if (regions->is_command && regions->due > now && now < capture->started + 2 * LB_SECOND)
		lb_capture_harvest_by(capture, regions->due);
	return NULL;
}

/* A snapshot ends at `now`, so what is read for it, a moment later, gets that time. */
static struct lb_error *collect_for_snapshot(struct regions *regions, uint64_t now,
					     uint64_t deadline, struct lb_sink *sink)
{
	if (lb_background_job_collect(regions->job,
				      LB_MIN(deadline, regions->started + LONGEST_WAIT)))
		lb_vector_for_each(found, &regions->round->found)
			LB_TRY(emit(regions->capture, found, LB_MIN(found->time, now), sink));
	return NULL;
}

static struct lb_error *ongoing(void *state, uint64_t now, uint64_t min_duration,
				struct lb_sink *sink)
{
	struct regions *regions = state;
	uint64_t deadline = lb_now() + LONGEST_WAIT;

	if (min_duration)
		return NULL;
	if (regions->started < now)
		LB_TRY(collect_for_snapshot(regions, now - 1, deadline, sink));
	LB_TRY(start_round(regions, now));
	LB_TRY(collect_for_snapshot(regions, now, deadline, sink));
	return say_what_is_unread(regions);
}

static struct lb_error *open_regions(struct lb_capture *capture, void **state)
{
	if (!capture->settings->fault_period)
		return NULL;

	struct regions *regions = *state = calloc(1, sizeof(*regions));

	if (!regions)
		return lb_error_no_memory();
	regions->capture = capture;
	regions->is_command = capture->scope->held;
	regions->due = regions->is_command ? lb_now() + SHORTEST_INTERVAL : 0;
	regions->round = calloc(1, sizeof(*regions->round));
	LB_TRY(lb_background_job_new(lb_region_round_run, lb_region_round_free, regions->round,
				     &regions->job));
	capture->meta->streams |= LB_STREAM_BIT(LB_STREAM_REGION);
	return lb_describe_huge_pages(capture->meta);
}

static void close_regions(void *state)
{
	struct regions *regions = state;

	lb_background_job_free(regions->job);
	free(regions);
}

const struct lb_source lb_region_source = {
	.name = "readings of large mappings",
	.open = open_regions,
	.close = close_regions,
	.harvest = harvest,
	.ongoing = ongoing,
};
