/* The cpu stream: samples by the kernel's CPU clock, which every machine has. */
#include <inttypes.h>

#include "base/clock.h"
#include "capture/sampler/sampler.h"
#include "capture/source.h"
#include "host/cpus.h"
#include "model/tenant.h"
#include "sources/cpu/thinning.h"

/* Of the recorder, that costs no sample. */
#define LONGEST_STALL (1500 * LB_MILLISECOND)
/* Less than either is not worth a warning. */
#define LEAST_MISSED (200 * LB_MILLISECOND)
#define LEAST_MISSED_PERCENT 20

/* The CPU time that the events have counted since some moment, against their samples. */
struct tally {
	uint64_t counted_before;
	uint64_t sampled;
	uint64_t births;
	bool spoiled; /* by a loss that has a gap of its own */
};

struct cpu_source {
	struct lb_capture *capture;
	struct lb_sampler *sampler;
	uint64_t period;
	struct tally tally;
	unsigned slowdown;
	struct lb_thinning thinning;
};

static struct lb_error *on_sample(void *context, const struct lb_sample *sample)
{
	struct cpu_source *source = context;
	struct lb_capture *capture = source->capture;
	struct lb_event event = {.stream = LB_STREAM_CPU};

	source->tally.sampled += sample->period;
	if (!sample->pid)
		lb_note_as(&capture->meta->notes, LB_NOTE_HOST,
			   "tasks outside the recorder's PID namespace have no "
			   "names; run it in the host's");
	if (source->slowdown > 1) {
		lb_id task = lb_resolve_task(capture->resolver, sample->pid, sample->tid,
					     sample->cgroup_id, sample->time);
		struct lb_sample drawn = *sample;

		drawn.period *= lb_thinning_draw(
			&source->thinning, lb_task_tenant(capture->catalog, task), sample->period);
		return drawn.period ? lb_resolve_sample(capture->resolver, &drawn, &event,
							&capture->emitter)
				    : NULL;
	}
	return lb_resolve_sample(capture->resolver, sample, &event, &capture->emitter);
}

static struct lb_error *plan_rates(void *state, uint64_t now)
{
	struct cpu_source *source = state;

	if (source->slowdown <= 1)
		return NULL;
	return lb_sampler_slow_down(source->sampler,
				    lb_thinning_plan(&source->thinning, source->slowdown));
}

/* A lower rate begins with the next tick, which has seen who is busy. */
static struct lb_error *slow_down(void *state, unsigned factor)
{
	struct cpu_source *source = state;

	source->slowdown = factor;
	if (factor > 1)
		return NULL;
	lb_thinning_release(&source->thinning);
	return lb_sampler_slow_down(source->sampler, 1);
}

static void close_cpu(void *state)
{
	lb_thinning_release(&((struct cpu_source *)state)->thinning);
	free(state);
}

static void on_loss(void *context, struct lb_range range)
{
	((struct cpu_source *)context)->tally.spoiled = true;
}

/* The events go on counting during a pause. */
static void on_pause(void *state, bool paused)
{
	struct cpu_source *source = state;

	if (!paused && !source->capture->bpf)
		source->tally = (struct tally){.counted_before = lb_sampler_count(source->sampler)};
}

static void count_births(void *state, const struct lb_record *record)
{
	((struct cpu_source *)state)->tally.births += record->type == PERF_RECORD_FORK;
}

static uint64_t most_used_since(const struct lb_capture *capture, uint64_t time)
{
	size_t alive = 0;

	lb_map_for_each(entry, &capture->tasks->threads)
		alive += !((const struct lb_thread *)entry->pointer)->exit_time;
	return (lb_now() - time) * LB_MIN(alive, lb_cpus_online());
}

/*
 * An event on a task starts a whole period afresh in each new thread, so each can use up to that
 * much unseen. Nobody knows when, which makes it a warning and not a gap.
 */
static struct lb_error *look_for_short_threads(void *state, uint64_t now, uint64_t min_duration,
					       struct lb_sink *sink)
{
	struct cpu_source *source = state;
	struct lb_meta *meta = source->capture->meta;
	struct tally *tally = &source->tally;

	if (min_duration || source->capture->bpf ||
	    source->capture->scope->kind != LB_SCOPE_PROCESS ||
	    tally->births * source->period < LEAST_MISSED)
		return NULL;

	uint64_t count = lb_sampler_count(source->sampler);
	uint64_t counted = lb_sub_or_zero(count, tally->counted_before);
	uint64_t missed =
		LB_MIN(lb_sub_or_zero(counted, tally->sampled), tally->births * source->period);
	uint64_t enough = LB_MAX(LEAST_MISSED, counted / 100 * LEAST_MISSED_PERCENT);

	if (tally->spoiled) {
		*tally = (struct tally){.counted_before = count};
		return NULL;
	}
	if (missed < enough + most_used_since(source->capture, now))
		return NULL;
	lb_note_as(
		&meta->notes, LB_NOTE_SOURCE,
		"threads that use less CPU than one sampling period are mostly missed, and there "
		"are many; raise --frequency, or record their cgroup");
	return lb_meta_set(meta, LB_UNSAMPLED_PROPERTY, "up to %.0f%% of the CPU time",
			   100.0 * missed / counted);
}

static struct lb_error *open_cpu(struct lb_capture *capture, void **state)
{
	const struct lb_capture_settings *settings = capture->settings;
	struct cpu_source *source = *state = calloc(1, sizeof(*source));

	if (!source)
		return lb_error_no_memory();
	source->capture = capture;
	source->period = LB_SECOND / settings->frequency;

	struct lb_sampler_spec spec = {
		.stream = LB_STREAM_CPU,
		.attr.type = PERF_TYPE_SOFTWARE,
		.attr.config = PERF_COUNT_SW_CPU_CLOCK,
		.attr.sample_period = source->period,
		.attr.exclude_idle = true,
		.by_bpf = LB_BPF_CLOCK,
		/* A plain ring holds the second between two harvests too. */
		.ring_records =
			LB_MAX(settings->frequency *
				       (LONGEST_STALL + (capture->bpf ? 0 : LB_SECOND)) / LB_SECOND,
			       64),
		.is_clock = true,
		.context = source,
		.on_sample = on_sample,
		.on_loss = on_loss,
		.opened = &source->sampler,
	};

	LB_TRY(lb_sampler_open(capture, &spec));
	capture->meta->streams |= LB_STREAM_BIT(LB_STREAM_CPU);
	LB_TRY(lb_meta_set(capture->meta, "frequency", "%" PRIu64, settings->frequency));
	return lb_meta_set(capture->meta, "stacks", "%s", lb_stack_mode_names[settings->stacks]);
}

const struct lb_source lb_cpu_source = {
	.name = "CPU samples",
	.required = true,
	.open = open_cpu,
	.close = close_cpu,
	.tick = plan_rates,
	.slow_down = slow_down,
	.ongoing = look_for_short_threads,
	.ongoing_is_archived = true,
	.pause = on_pause,
	.notice = count_births,
};
