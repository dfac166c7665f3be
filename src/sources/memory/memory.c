/*
 * The memory stream, and the counters of large processes and of reclaim.
 *
 * Sampled first touches go into their process's table of pages. A background job looks up which are
 * still resident, and their sum by stack is the process's census. Nothing can be looked up of a
 * process that the OOM killer has struck, so its last census is made from the table alone.
 */
#include "capture/sampler/sampler.h"
#include "capture/source.h"
#include "model/census.h"
#include "model/incident.h"
#include "model/region.h"
#include "sources/memory/census.h"
#include "sources/memory/reclaim.h"
#include "sources/memory/survey.h"

#define RING LB_MIB
#define RING_RECORDS 128
#define LONGEST_WAIT (200 * LB_MILLISECOND)
/* A victim's census stands for this long, so that the snapshot of its death still answers for it.
 */
#define VICTIM_STAYS LB_MINUTE
/* A command's recording ends with it, and so with the processes that it has just waited for. */
#define COMMANDS_END (50 * LB_MILLISECOND)

struct lb_memory_source {
	struct lb_capture *capture;
	struct lb_memory_hooks hooks;
	struct lb_holders holders; /* its `hooks` are NULL where touches are not sampled */
	struct lb_memory_survey survey;
	struct lb_reclaim_totals reclaim;
	uint64_t opened_at;
	uint32_t samples;
	bool is_command;
	uint64_t command_ended_at;
};

static void see_oom_kill(struct lb_memory_source *memory, const struct lb_event *kill)
{
	struct lb_holder *holder = lb_map_get_pointer(
		&memory->holders.by_pid,
		lb_get_task(memory->capture->catalog, kill->at[LB_COL_TASK])->pid);

	if (holder && !holder->is_oom_victim) {
		holder->is_oom_victim = true;
		holder->ended_at = kill->at[LB_COL_TIME];
	}
}

/* A sample can wait for a file until after a reload, so this sink is the capture's. */
static struct lb_error *hear(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_capture *capture = LB_CONTAINER_OF(sink, struct lb_capture, to_memory);
	struct lb_memory_source *memory = capture->memory;

	if (!memory || event->at[LB_COL_TIME] < memory->opened_at)
		return NULL;
	if (event->stream == LB_STREAM_MEMORY)
		return lb_holders_take_stack(&memory->holders, event->at[LB_COL_VALUE],
					     event->at[LB_COL_STACK], event->at[LB_COL_STACK_END]);
	if (strcmp(lb_get_string(capture->catalog, event->at[LB_COL_NAME]), LB_EVENT_OOM) == 0)
		see_oom_kill(memory, event);
	return NULL;
}

/* A first guess, which pagemap corrects. */
static enum lb_backing backing_at(const struct lb_process *process, uint64_t address)
{
	const struct lb_mapping *mapping = lb_mappings_find(process->data, address);

	return mapping && lb_backing_by_name(mapping->file->path, true) == LB_BACKING_SHARED
		       ? LB_BACKING_SHARED
		       : LB_BACKING_ANONYMOUS;
}

static struct lb_error *apply_touch(struct lb_memory_source *memory, struct lb_holder *holder,
				    const struct lb_touch *touch, enum lb_backing backing)
{
	struct lb_footprint *has = &holder->state.footprint;

	has->anonymous = touch->anonymous;
	if (touch->kind == LB_MOVED)
		return lb_pages_move(&holder->pages, touch) ? NULL : lb_error_no_memory();
	if (touch->kind == LB_FREED) {
		has->anonymous = lb_sub_or_zero(
			has->anonymous, lb_pages_unmap(&holder->pages, touch->start, touch->size));
		return NULL;
	}
	if (backing == LB_BACKING_SHARED)
		has->shared += touch->grains * LB_MAX(touch->size, LB_CENSUS_GRAIN);
	else
		has->anonymous += touch->size;
	return lb_holder_touch(&memory->holders, holder, touch, memory->samples, backing);
}

static struct lb_error *on_sample(void *context, const struct lb_sample *sample)
{
	struct lb_memory_source *memory = context;
	struct lb_capture *capture = memory->capture;
	struct lb_event event = {.stream = LB_STREAM_MEMORY};
	struct lb_touch touch;

	if (sample->raw_size < sizeof(touch))
		return NULL;
	memcpy(&touch, sample->raw, sizeof(touch));
	if (touch.kind == LB_TOUCHED) {
		event.at[LB_COL_VALUE] = memory->samples =
			(memory->samples + 1) % (1 << LB_PAGE_STACK_BITS);
		LB_TRY(lb_resolve_sample(capture->resolver, sample, &event, &capture->to_memory));
	}

	const struct lb_thread *thread = lb_tasks_find(capture->tasks, sample->pid, sample->tid);
	struct lb_holder *holder = thread ? lb_holder_of(&memory->holders, thread) : NULL;

	if (!holder)
		return thread ? lb_error_no_memory() : NULL;
	if (touch.kind != LB_FREED) {
		holder->was_touched = true;
		holder->touched_at = sample->time;
	}
	return apply_touch(memory, holder, &touch, backing_at(thread->process, touch.start));
}

struct sweep {
	struct lb_memory_source *memory;
	uint64_t now;
	struct lb_sink *snapshot; /* or NULL */
	struct lb_error *error;
};

static struct lb_error *write_last_census(const struct sweep *sweep, struct lb_holder *holder)
{
	struct lb_memory_source *memory = sweep->memory;

	if (holder->has_last_census || (holder->awaits_stacks && !sweep->snapshot &&
					lb_capture_settled(memory->capture) < holder->ended_at))
		return NULL;
	holder->has_last_census = true;
	LB_TRY(lb_census_write(&memory->holders, holder, holder->ended_at, true, sweep->snapshot));
	lb_map_release(&holder->pages.map);
	return NULL;
}

static bool forget_if_over(struct lb_map_entry *entry, void *context)
{
	struct sweep *sweep = context;
	struct lb_memory_source *memory = sweep->memory;
	struct lb_holder *holder = entry->pointer;
	uint64_t end = holder->ended_at;
	bool stays = holder->is_oom_victim ||
		     (memory->command_ended_at && end + COMMANDS_END >= memory->command_ended_at);

	if (!end)
		return false;
	if (stays && memory->holders.hooks && sweep->now < end + VICTIM_STAYS) {
		lb_error_keep_first(&sweep->error, write_last_census(sweep, holder));
		return false;
	}
	if (memory->is_command && !sweep->snapshot && sweep->now < end + COMMANDS_END)
		return false;
	end = stays ? sweep->now : LB_MAX(end, memory->capture->pause.until);
	lb_error_keep_first(&sweep->error,
			    lb_census_end(&memory->holders, holder, end, sweep->snapshot));
	lb_holder_free(holder);
	return true;
}

static struct lb_error *follow_processes(struct lb_memory_source *memory, uint64_t now,
					 struct lb_sink *snapshot)
{
	struct sweep sweep = {memory, now, snapshot};
	pid_t command = memory->capture->scope->pid;
	const struct lb_thread *main =
		memory->is_command ? lb_tasks_find(memory->capture->tasks, command, command) : NULL;

	if (main)
		memory->command_ended_at = main->exit_time;
	LB_TRY(lb_holders_settle(&memory->holders));
	LB_TRY(lb_holders_follow(&memory->holders, now));
	lb_map_remove_if(&memory->holders.by_pid, forget_if_over, &sweep);
	return sweep.error;
}

/* Those of live processes that are older than `before`. */
static struct lb_error *repeat_censuses(struct lb_memory_source *memory, uint64_t now,
					uint64_t before, struct lb_sink *snapshot)
{
	lb_map_for_each(entry, &memory->holders.by_pid) {
		struct lb_holder *holder = entry->pointer;

		if (memory->holders.hooks && !holder->ended_at &&
		    (snapshot || (holder->told.count && holder->told_at < before)))
			LB_TRY(lb_census_write(&memory->holders, holder, now, true, snapshot));
	}
	return NULL;
}

static struct lb_error *read_reclaim(struct lb_memory_source *memory, uint64_t now)
{
	return memory->hooks.skeleton ? lb_reclaim_totals_read(&memory->reclaim, memory->capture,
							       &memory->hooks, now)
				      : NULL;
}

/* Before the drain, while the tables are still as the round saw them. */
static struct lb_error *harvest(void *state, uint64_t now)
{
	return lb_memory_survey_collect(&((struct lb_memory_source *)state)->survey, 0, NULL);
}

static struct lb_error *tick(void *state, uint64_t now)
{
	struct lb_memory_source *memory = state;

	LB_TRY(read_reclaim(memory, now));
	if (lb_capture_is_paused(memory->capture))
		return NULL;
	LB_TRY(follow_processes(memory, now, NULL));
	LB_TRY(repeat_censuses(memory, now, lb_sub_or_zero(now, LB_CENSUS_RETELL), NULL));
	return lb_memory_survey_start(&memory->survey, now, false);
}

static struct lb_error *ongoing(void *state, uint64_t now, uint64_t min_duration,
				struct lb_sink *sink)
{
	struct lb_memory_source *memory = state;
	struct lb_memory_survey *survey = &memory->survey;
	uint64_t deadline = lb_now() + LONGEST_WAIT;

	if (min_duration)
		return NULL;
	LB_TRY(follow_processes(memory, now, sink));
	LB_TRY(lb_memory_survey_collect(survey, survey->time + LONGEST_WAIT, sink));
	LB_TRY(lb_memory_survey_start(survey, now, true));
	LB_TRY(lb_memory_survey_collect(survey, survey->time == now ? deadline : 0, sink));
	return repeat_censuses(memory, now, now, sink);
}

static struct lb_error *open_hooks(struct lb_memory_source *memory)
{
	struct lb_capture *capture = memory->capture;
	struct lb_sampler_spec spec = {
		.stream = LB_STREAM_MEMORY,
		.attr.type = PERF_TYPE_SOFTWARE,
		.attr.config = PERF_COUNT_SW_BPF_OUTPUT,
		.attr.sample_period = 1,
		.attr.exclude_kernel = true, /* only from the stacks */
		.by_bpf = LB_BPF_TOUCHES,
		.ring_records = RING_RECORDS,
		.ring_bytes = RING,
		.context = memory,
		.on_sample = on_sample,
	};
	struct lb_error *error = lb_memory_hooks_open(&memory->hooks, capture->bpf);

	if (error) {
		lb_memory_hooks_close(&memory->hooks);
		return error;
	}
	if (!LB_CAN_SAMPLE_TOUCHES)
		return NULL;
	LB_TRY(lb_memory_hooks_sample(&memory->hooks));
	LB_TRY(lb_sampler_open(capture, &spec));
	memory->holders.hooks = &memory->hooks;
	capture->meta->streams |= LB_STREAM_BIT(LB_STREAM_MEMORY);
	return NULL;
}

static struct lb_error *open_memory(struct lb_capture *capture, void **state)
{
	if (!capture->settings->fault_period)
		return NULL;

	struct lb_memory_source *memory = *state = calloc(1, sizeof(*memory));

	if (!memory)
		return lb_error_no_memory();
	memory->capture = capture;
	memory->opened_at = lb_now();
	memory->survey.holders = &memory->holders;
	lb_holders_init(&memory->holders, capture, NULL);
	memory->holders.has_listed = memory->is_command = capture->scope->held;
	capture->memory = memory;
	capture->to_memory.accept = hear;
	capture->meta->streams |= LB_STREAM_BIT(LB_STREAM_COUNTER);
	if (capture->bpf)
		lb_note_error_as(&capture->meta->notes, LB_NOTE_SOURCE,
				 lb_error_prefix(open_hooks(memory), "the memory stream is off"));
	return NULL;
}

static void close_memory(void *state)
{
	struct lb_memory_source *memory = state;

	memory->capture->memory = NULL;
	/* After a reload nobody would know of them. */
	lb_map_for_each(entry, &memory->holders.by_pid) {
		struct lb_holder *holder = entry->pointer;

		if (holder->ended_at)
			lb_note_error(&memory->capture->meta->notes,
				      lb_census_end(&memory->holders, holder, lb_now(), NULL));
	}
	lb_memory_survey_release(&memory->survey);
	lb_holders_release(&memory->holders);
	lb_reclaim_totals_release(&memory->reclaim);
	lb_memory_hooks_close(&memory->hooks);
	free(memory);
}

const struct lb_source lb_memory_source = {
	.name = "readings of memory",
	.open = open_memory,
	.close = close_memory,
	.harvest = harvest,
	.tick = tick,
	.ongoing = ongoing,
};
