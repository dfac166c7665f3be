/* The cpu stream: samples by the kernel's CPU clock, which every machine has. */
#include <inttypes.h>

#include "base/clock.h"
#include "capture/sampler.h"
#include "capture/source.h"

static struct lb_error *on_sample(void *context, const struct lb_sample *sample)
{
	struct lb_capture *capture = context;
	struct lb_event event = {.stream = LB_STREAM_CPU};

	if (!sample->pid)
		lb_note(&capture->meta->notes, "tasks outside the recorder's PID namespace have no "
					       "names; run it in the host's");
	lb_resolve_sample(capture->resolver, sample, &event);
	return lb_capture_emit(capture, &event);
}

static struct lb_error *open_cpu(struct lb_capture *capture, void **state)
{
	const struct lb_capture_settings *settings = capture->settings;
	struct lb_sampler_spec spec = {
		.stream = LB_STREAM_CPU,
		.attr.type = PERF_TYPE_SOFTWARE,
		.attr.config = PERF_COUNT_SW_CPU_CLOCK,
		.attr.sample_period = LB_SECOND / settings->frequency,
		.attr.exclude_idle = true,
		/* Less than half fills between two harvests, so the ring never asks for another. */
		.ring_records = LB_MAX(settings->frequency * 5 / 2, 64),
		.context = capture,
		.on_sample = on_sample,
	};

	LB_TRY(lb_sampler_open(capture, &spec));
	*state = capture;
	capture->meta->streams |= LB_STREAM_BIT(LB_STREAM_CPU);
	LB_TRY(lb_meta_set(capture->meta, "frequency", "%" PRIu64, settings->frequency));
	return lb_meta_set(capture->meta, "stacks", "%s", lb_stack_mode_names[settings->stacks]);
}

const struct lb_source lb_cpu_source = {.name = "CPU samples", .required = true, .open = open_cpu};
