#include "capture/capture.h"

#include <sys/epoll.h>

#include "base/clock.h"
#include "capture/bpf/kernel_types.h"
#include "capture/bpf/tenant_roots.h"
#include "capture/processes/processes.h"
#include "capture/sampler/harvest.h"
#include "capture/sampler/ring_budget.h"
#include "capture/sampler/slices.h"
#include "capture/source.h"
#include "host/cpus.h"

#define QUEUE_CAPACITY (64 * LB_MIB)
#define TICK LB_SECOND
/* In an overload the next harvest is always due, and clients and timers would never get a turn. */
#define LONG_HARVEST (50 * LB_MILLISECOND)
#define YIELD (2 * LB_MILLISECOND)
#define STALL (3 * LB_SECOND)
/* For the files of threads that a trigger looks at. It looks again in a second. */
#define TRIGGERS_WAIT (100 * LB_MILLISECOND)

static void note(struct lb_capture *capture, struct lb_error *error)
{
	lb_note_error(&capture->meta->notes, error);
}

static struct lb_error *emit_from_sink(struct lb_sink *sink, const struct lb_event *event)
{
	return lb_capture_emit(LB_CONTAINER_OF(sink, struct lb_capture, emitter), event);
}

static struct lb_gap total_gap(struct lb_range range, const char *reason)
{
	return (struct lb_gap){LB_STREAM_COUNT, range, reason, LB_ABSENT, LB_ABSENT};
}

static void report(struct lb_capture *capture, struct lb_gap gap)
{
	note(capture, lb_capture_gap(capture, &gap));
}

static struct lb_error *open_sources(struct lb_capture *capture)
{
	capture->tasks->cgroups.roots = &capture->settings->runtime_roots;
	for (const struct lb_source *const *type = capture->source_types; *type; type++)
		LB_TRY(lb_source_open(capture, *type));
	lb_kernel_types_forget();
	/* Nothing tells whether they inherited an event, and a second would count them twice. */
	if (capture->scope->kind == LB_SCOPE_PROCESS &&
	    !lb_processes_come_from_bpf(capture->processes) &&
	    lb_scope_count_new_threads(capture->scope))
		lb_note_as(
			&capture->meta->notes, LB_NOTE_SOURCE,
			"threads began while the recorder was attaching, and may not be recorded; "
			"recording their cgroup would miss none");
	/* After the sources, so that they hear of the mappings that are already there. */
	return lb_processes_survey(capture->processes);
}

static struct lb_error *refresh_scope(struct lb_capture *capture)
{
	struct lb_error *error = lb_scope_refresh(capture->scope, capture->cgroups,
						  &capture->settings->runtime_roots);

	if (capture->bpf)
		lb_error_keep_first(&error, lb_bpf_filter_follow(capture->bpf));
	return error;
}

static struct lb_error *on_scope_news(struct lb_watch *watch)
{
	struct lb_capture *capture = LB_CONTAINER_OF(watch, struct lb_capture, scope_watch);

	capture->scope_has_news = true;
	lb_capture_harvest_by(capture, 0);
	return NULL;
}

static struct lb_error *open_scope(struct lb_capture *capture)
{
	LB_TRY(refresh_scope(capture));
	if (lb_scope_news_fd(capture->scope) < 0)
		return NULL;
	capture->scope_watch.ready = on_scope_news;
	return lb_loop_add(capture->loop, lb_scope_news_fd(capture->scope), EPOLLIN,
			   &capture->scope_watch);
}

static struct lb_error *open_bpf(struct lb_capture *capture)
{
	LB_TRY(lb_bpf_filter_open(capture->scope, lb_cgroups_on_v1(capture->cgroups, "perf_event"),
				  &capture->bpf));
	return lb_bpf_sampling_open(&capture->sampling, capture->bpf);
}

static void close_bpf(struct lb_capture *capture)
{
	lb_bpf_sampling_close(&capture->sampling);
	lb_bpf_filter_free(LB_STEAL(capture->bpf));
}

static struct lb_error *open_resolver(struct lb_capture *capture)
{
	LB_TRY(lb_resolver_new(capture->catalog, &capture->meta->notes, QUEUE_CAPACITY,
			       &capture->resolver));
	lb_resolver_go_live(capture->resolver, capture->loop, capture->cgroups,
			    capture->scope->kind == LB_SCOPE_ALL);
	if (capture->bpf)
		lb_resolver_set_bpf_walkers(capture->resolver, &capture->sampling.walks.walkers);
	capture->queue = lb_resolver_queue(capture->resolver);
	capture->tasks = lb_resolver_tasks(capture->resolver);
	capture->emitter.accept = emit_from_sink;
	return lb_resolver_advance(capture->resolver, lb_now());
}

static void note_limits(struct lb_capture *capture)
{
	if (!capture->abilities.kernel)
		lb_note_as(&capture->meta->notes, LB_NOTE_HOST,
			   "without root or CAP_PERFMON, time in the kernel is not sampled");
	else if (!capture->abilities.cgroup_ids || !lb_cgroups_ids_work(capture->cgroups))
		lb_note_as(&capture->meta->notes, LB_NOTE_HOST,
			   "the kernel gives no cgroup ids, so cgroups are read from /proc");
}

static void pause_all(struct lb_capture *capture, bool paused)
{
	lb_vector_for_each(sampler, &capture->samplers)
		lb_sampler_pause(*sampler, paused);
	lb_vector_for_each(source, &capture->sources)
		if (source->type->pause)
			source->type->pause(source->state, paused);
}

/* Loading BPF, reading kallsyms and the survey can take longer than a ring lasts. */
static struct lb_error *start_sources_together(struct lb_capture *capture)
{
	capture->pause = (struct lb_range){capture->started, LB_FOREVER};
	if (capture->abilities.kernel)
		lb_resolver_prepare_kernel(capture->resolver);
	LB_TRY(open_sources(capture));
	capture->started = capture->harvested = lb_now();
	pause_all(capture, false);
	capture->pause = (struct lb_range){0};
	lb_sources_begin(capture);
	return NULL;
}

struct lb_error *lb_capture_open(struct lb_capture *capture)
{
	LB_TRY(lb_perf_probe(&capture->abilities));
	LB_TRY(lb_cgroups_open("/", &capture->cgroups));
	LB_TRY(open_scope(capture));
	capture->no_bpf = open_bpf(capture);
	if (capture->no_bpf)
		close_bpf(capture);
	LB_TRY(open_resolver(capture));
	capture->cpu_count = lb_cpu_limit();
	capture->cpus = calloc(capture->cpu_count, sizeof(*capture->cpus));
	if (!capture->cpus)
		return lb_error_no_memory();
	for (unsigned cpu = 0; cpu < capture->cpu_count; cpu++)
		capture->cpus[cpu] = lb_cpu_incarnation(cpu);
	LB_TRY(lb_ring_budget(capture->settings->ring_budget, capture->bpf, &capture->ring_memory));
	capture->process_ring_memory = capture->ring_memory;
	capture->meta->streams |= LB_STREAM_BIT(LB_STREAM_GAP);
	capture->started = capture->harvested = lb_now();
	LB_TRY(lb_processes_open(capture, &capture->processes));
	capture->process_ring_memory -= capture->ring_memory;
	LB_TRY(start_sources_together(capture));
	note_limits(capture);
	capture->ticked = lb_now() - TICK;
	return NULL;
}

static bool empty_rings_while_there_is_room(void *context)
{
	struct lb_capture *capture = context;
	const struct lb_queue *queue = capture->queue;

	if (!lb_queue_if_one_slice(capture))
		return false;
	note(capture, lb_processes_drain(capture->processes));
	if (queue->used > queue->capacity / 16)
		lb_capture_harvest_by(capture, 0);
	return queue->used < queue->capacity * 3 / 8;
}

void lb_capture_begin_waiting(struct lb_capture *capture, uint64_t limit)
{
	lb_resolver_begin_waiting(capture->resolver, limit, empty_rings_while_there_is_room,
				  capture);
}

static void gather(struct lb_capture *capture, uint64_t now)
{
	struct lb_slices slices;

	lb_slices_plan(&slices, capture, now);

	uint64_t horizon = lb_slices_queue_next(&slices);

	/* After the samples: whatever a sample depends on was published before it. */
	note(capture, lb_processes_drain(capture->processes));
	lb_vector_for_each(source, &capture->sources)
		if (source->type->harvest)
			note(capture, source->type->harvest(source->state, now));
	for (; horizon < now; horizon = lb_slices_queue_next(&slices))
		note(capture, lb_resolver_advance(capture->resolver, horizon));
	note(capture, lb_resolver_advance(capture->resolver, now));
	lb_vector_for_each(sampler, &capture->samplers) {
		note(capture, lb_sampler_end_harvest(*sampler));
		note(capture,
		     lb_sampler_report_drops(*sampler, (struct lb_range){capture->harvested, now}));
	}
	lb_vector_for_each(source, &capture->sources)
		if (source->type->end_harvest)
			note(capture, source->type->end_harvest(source->state, now));
	capture->harvested = now;
	lb_processes_caught_up(capture->processes);
	lb_capture_harvest_by(capture, lb_resolver_next_look(capture->resolver));
}

/* Not by /proc, where orphans have left the family, and the first pid may be another's. */
static struct lb_error *keep_threads(struct lb_capture *capture)
{
	LB_CLEANUP(lb_vector_release) lb_pid_list tids = {0};

	lb_map_for_each(entry, &capture->tasks->threads) {
		const struct lb_thread *thread = entry->pointer;

		if (!thread->exit_time && thread->tid > 0 && thread->process->pid != getpid() &&
		    !lb_vector_push(&tids, thread->tid))
			return lb_error_no_memory();
	}
	return lb_scope_set_threads(capture->scope, &tids);
}

struct lb_error *lb_capture_reopen(struct lb_capture *capture,
				   const struct lb_capture_settings *settings)
{
	uint64_t start = lb_now();
	size_t ring_memory;

	LB_TRY(lb_ring_budget(settings->ring_budget, capture->bpf, &ring_memory));
	gather(capture, start);
	/* What came in meanwhile refers to the sources, so it cannot wait for its time. */
	note(capture, lb_queue_drain(capture->queue, LB_FOREVER));
	lb_sources_close(capture);
	lb_notes_end(&capture->meta->notes, LB_NOTE_SOURCE);
	capture->settings = settings;
	capture->ring_memory = lb_sub_or_zero(ring_memory, capture->process_ring_memory);
	note(capture, capture->scope->kind == LB_SCOPE_PROCESS ? keep_threads(capture)
							       : refresh_scope(capture));

	struct lb_error *error = open_sources(capture);

	lb_sources_begin(capture);
	report(capture, total_gap((struct lb_range){start, lb_now()}, "settings reloaded"));
	return error;
}

/* True if a CPU has come, or come back. Its events died some time after the last tick. */
static bool follow_cpus(struct lb_capture *capture, struct lb_range since_last)
{
	bool came = false;

	for (unsigned cpu = 0; cpu < capture->cpu_count; cpu++) {
		uint64_t incarnation = lb_cpu_incarnation(cpu);
		struct lb_gap gap = total_gap(since_last, "CPU came online");

		gap.cpu = cpu;
		if (incarnation && incarnation != capture->cpus[cpu]) {
			came = true;
			report(capture, gap);
		}
		capture->cpus[cpu] = incarnation;
	}
	return came;
}

static void follow_scope(struct lb_capture *capture, bool cpu_came)
{
	struct lb_scope *scope = capture->scope;
	uint64_t version = scope->version, last_refresh = scope->refreshed;

	capture->scope_has_news = false;
	if (scope->kind != LB_SCOPE_PROCESS || cpu_came)
		note(capture, refresh_scope(capture));
	note(capture, lb_processes_sync(capture->processes));
	lb_vector_for_each(sampler, &capture->samplers)
		note(capture, lb_sampler_sync(*sampler));
	if (scope->kind == LB_SCOPE_PROCESS || scope->newest_target <= version)
		return;
	report(capture, total_gap((struct lb_range){last_refresh, lb_now()}, "cgroup appeared"));
	note(capture, lb_processes_survey(capture->processes));
	/* Sources that follow the scope by themselves do so at a harvest. */
	lb_capture_harvest_by(capture, 0);
}

static void tick(struct lb_capture *capture, uint64_t now)
{
	struct lb_range since_last = {capture->ticked, now};

	if (now - capture->ticked > STALL)
		note(capture,
		     lb_capture_loss(capture, LB_STREAM_COUNTER, since_last, "recorder stalled"));
	/* On the beat, unless we have fallen behind it. */
	capture->ticked = now - capture->ticked < 2 * TICK ? capture->ticked + TICK : now;
	follow_scope(capture, follow_cpus(capture, since_last));
	note(capture, lb_processes_sweep(capture->processes, now));
	if (capture->bpf)
		note(capture,
		     lb_tenant_roots_follow(capture->sampling.tenant_roots, capture->tasks));
	lb_vector_for_each(source, &capture->sources)
		if (source->type->tick)
			note(capture, source->type->tick(source->state, now));
}

void lb_capture_harvest(struct lb_capture *capture)
{
	uint64_t now = lb_now();

	capture->next_harvest = LB_FOREVER;
	gather(capture, now);
	if (now >= capture->ticked + TICK)
		tick(capture, now);
	else if (capture->scope_has_news || now >= lb_scope_next_refresh(capture->scope))
		follow_scope(capture, false);
	if (lb_now() - now > LONG_HARVEST)
		capture->yields_until = lb_now() + YIELD;
	lb_capture_harvest_by(capture, lb_scope_next_refresh(capture->scope));
	lb_capture_harvest_by(capture, capture->ticked + TICK);
}

static void list_ongoing(struct lb_capture *capture, uint64_t min_duration, bool for_archive,
			 struct lb_sink *sink)
{
	uint64_t now = capture->harvested;

	if (lb_capture_is_paused(capture)) {
		struct lb_gap gap =
			total_gap((struct lb_range){capture->pause.since, now}, "paused");
		struct lb_event event = lb_gap_event(capture->catalog, &gap);

		note(capture, lb_sink_put(sink, &event));
		return;
	}
	lb_capture_begin_waiting(capture, min_duration ? TRIGGERS_WAIT : LB_LONGEST_WAIT);
	lb_vector_for_each(source, &capture->sources)
		if (source->type->ongoing && (!for_archive || source->type->ongoing_is_archived))
			note(capture,
			     source->type->ongoing(source->state, now, min_duration, sink));
	lb_resolver_end_waiting(capture->resolver, !min_duration);
}

void lb_capture_ongoing(struct lb_capture *capture, uint64_t min_duration, struct lb_sink *sink)
{
	list_ongoing(capture, min_duration, false, sink);
}

void lb_capture_ongoing_for_archive(struct lb_capture *capture, struct lb_sink *sink)
{
	list_ongoing(capture, 0, true, sink);
}

void lb_capture_ongoing_of(struct lb_capture *capture, const char *name, struct lb_sink *sink)
{
	lb_vector_for_each(source, &capture->sources)
		if (strcmp(source->type->name, name) == 0 && !lb_capture_is_paused(capture))
			note(capture,
			     source->type->ongoing(source->state, capture->harvested, 0, sink));
}

void lb_capture_shrink(struct lb_capture *capture)
{
	lb_queue_shrink(capture->queue);
	lb_processes_shrink(capture->processes);
}

void lb_capture_pause(struct lb_capture *capture, bool paused)
{
	uint64_t before = lb_now();

	if (paused == lb_capture_is_paused(capture))
		return;
	pause_all(capture, paused);
	if (paused) {
		capture->pause = (struct lb_range){before, LB_FOREVER};
		return;
	}
	capture->pause.until = lb_now();
	report(capture, total_gap(capture->pause, "paused"));
}

void lb_capture_slow_down(struct lb_capture *capture, unsigned factor)
{
	lb_vector_for_each(source, &capture->sources)
		if (source->type->slow_down)
			note(capture, source->type->slow_down(source->state, factor));
}

void lb_capture_close(struct lb_capture *capture)
{
	if (LB_STEAL(capture->scope_watch.ready))
		lb_loop_remove(capture->loop, lb_scope_news_fd(capture->scope));
	lb_sources_close(capture);
	lb_vector_release(&capture->sources);
	lb_vector_release(&capture->samplers);
	lb_processes_free(LB_STEAL(capture->processes));
	close_bpf(capture);
	lb_error_free(LB_STEAL(capture->no_bpf));
	lb_resolver_free(LB_STEAL(capture->resolver));
	lb_cgroups_free(LB_STEAL(capture->cgroups));
	lb_ring_reader_release(&capture->reader);
	free(LB_STEAL(capture->cpus));
}
