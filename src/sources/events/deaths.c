/*
 * Crashes and OOM kills, in the `event` stream. A crash is sampled in the dying thread, so it has
 * the stack at the fault. Without BPF both come from perf events on the scope's own tasks, which
 * miss a kill that a task outside the scope sets off.
 */
#include <signal.h>
#include <stdio.h>

#include "capture/sampler/sampler.h"
#include "capture/source.h"
#include "host/events/tracefs.h"
#include "host/namespaces.h"
#include "model/incident.h"
#include "sources/events/deaths_by_bpf.h"

#define RAW_SIZE 256
#define RING_RECORDS 28
#define BPF_RING (128 * LB_KIB)

struct watched {
	struct lb_capture *capture;
	struct lb_tracepoint_field field;
};

struct deaths {
	struct watched crashes; /* the field is the signal */
	struct watched kills;	/* the field is the victim */
	struct lb_bpf_deaths *by_bpf;
};

static bool read_field(const struct watched *watched, const struct lb_sample *sample,
		       int64_t *value)
{
	return lb_tracepoint_number(&watched->field, lb_cursor_over(sample->raw, sample->raw_size),
				    value);
}

static struct lb_error *on_signal(void *context, const struct lb_sample *sample)
{
	const struct watched *crashes = context;
	struct lb_event event = {.stream = LB_STREAM_EVENT};
	int64_t signal;

	if (!read_field(crashes, sample, &signal) || !lb_signal_is_crash(signal))
		return NULL;
	event.at[LB_COL_NAME] = lb_add_string(crashes->capture->catalog, LB_EVENT_CRASH);
	event.at[LB_COL_VALUE] = signal;
	return lb_resolve_crash(crashes->capture->resolver, sample, &event,
				&crashes->capture->emitter);
}

static struct lb_error *report_kill(void *context, const void *item, size_t size)
{
	struct deaths *deaths = context;
	const struct lb_oom_victim *victim = item;
	struct lb_capture *capture = deaths->kills.capture;

	return lb_capture_death(capture, LB_EVENT_OOM, SIGKILL,
				lb_resolve_task(capture->resolver, victim->pid, victim->tid,
						victim->cgroup, victim->time),
				victim->time);
}

static struct lb_error *on_victim(void *context, const struct lb_sample *sample)
{
	struct deaths *deaths = LB_CONTAINER_OF(context, struct deaths, kills);
	const struct lb_map *threads = &deaths->kills.capture->tasks->threads;
	int64_t tid;
	const struct lb_thread *thread =
		read_field(&deaths->kills, sample, &tid) ? lb_map_get_pointer(threads, tid) : NULL;

	/* A task of the scope can run out of memory and cost one outside it its life. */
	if (!thread)
		return NULL;

	struct lb_oom_victim victim = {.time = sample->time,
				       .cgroup = thread->tid == sample->tid ? sample->cgroup_id : 0,
				       .pid = thread->process->pid,
				       .tid = thread->tid};

	return report_kill(deaths, &victim, sizeof(victim));
}

static struct lb_error *watch(struct watched *watched, const char *name, const char *field_name,
			      struct lb_sampler_spec spec)
{
	LB_OWNED(lb_tracepoint) tracepoint = NULL;
	struct lb_error *error = lb_tracepoint_find(name, &tracepoint);

	if (error) {
		error->usage = false; /* the name is ours, not the user's */
		return error;
	}

	const struct lb_tracepoint_field *field = lb_tracepoint_field(tracepoint, field_name);

	if (!field)
		return lb_error_new("%s has no field %s", name, field_name);
	watched->field = *field;
	spec.stream = LB_STREAM_EVENT;
	spec.attr = (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT,
					     .config = tracepoint->id,
					     .sample_period = 1,
					     .sample_type = PERF_SAMPLE_RAW};
	spec.raw_size = RAW_SIZE;
	spec.ring_records = RING_RECORDS;
	spec.context = watched;
	return lb_sampler_open(watched->capture, &spec);
}

static const char *crash_filter(void)
{
	static char filter[256];
	int length = snprintf(filter, sizeof(filter), "sa_handler == 0 && (sig == 0");

	for (int signal = 1; signal < SIGRTMIN; signal++)
		if (lb_signal_is_crash(signal))
			length += snprintf(filter + length, sizeof(filter) - length,
					   " || sig == %d", signal);
	snprintf(filter + length, sizeof(filter) - length, ")");
	return filter;
}

static struct lb_error *watch_tracepoints(struct deaths *deaths)
{
	LB_TRY(watch(&deaths->crashes, "signal:signal_deliver", "sig",
		     (struct lb_sampler_spec){.on_sample = on_signal, .filter = crash_filter()}));
	/* The tracepoint numbers its victim as the initial PID namespace does. */
	if (lb_proc_namespace(getpid(), "pid") != LB_INITIAL_PID_NAMESPACE)
		return NULL;
	return watch(&deaths->kills, "oom:mark_victim", "pid",
		     (struct lb_sampler_spec){.on_sample = on_victim, .no_stacks = true});
}

static struct lb_error *watch_by_bpf(struct deaths *deaths, struct lb_capture *capture)
{
	struct lb_sampler_spec spec = {
		.stream = LB_STREAM_EVENT,
		.attr.type = PERF_TYPE_SOFTWARE,
		.attr.config = PERF_COUNT_SW_BPF_OUTPUT,
		.attr.sample_period = 1,
		.by_bpf = LB_BPF_CRASHES,
		.ring_records = RING_RECORDS,
		.ring_bytes = BPF_RING,
		.context = &deaths->crashes,
		.on_sample = on_signal,
	};

	deaths->crashes.field =
		(struct lb_tracepoint_field){.size = sizeof(uint64_t), .is_number = true};
	LB_TRY(lb_sampler_open(capture, &spec));
	return lb_bpf_deaths_open(capture, &deaths->by_bpf);
}

static struct lb_error *open_deaths(struct lb_capture *capture, void **state)
{
	/* Tracepoints are in the kernel, and a note has said that it is out of reach. */
	if (!capture->abilities.kernel)
		return NULL;

	struct deaths *deaths = *state = calloc(1, sizeof(*deaths));

	if (!deaths)
		return lb_error_no_memory();
	deaths->crashes.capture = deaths->kills.capture = capture;
	LB_TRY(capture->bpf ? watch_by_bpf(deaths, capture) : watch_tracepoints(deaths));
	capture->sees_crashes = true;
	capture->meta->streams |= LB_STREAM_BIT(LB_STREAM_EVENT);
	return NULL;
}

static struct lb_error *harvest_deaths(void *state, uint64_t now)
{
	struct deaths *deaths = state;

	return deaths->by_bpf ? lb_bpf_deaths_harvest(deaths->by_bpf, now, report_kill, deaths)
			      : NULL;
}

static void close_deaths(void *state)
{
	struct deaths *deaths = state;

	lb_bpf_deaths_free(deaths->by_bpf);
	free(deaths);
}

const struct lb_source lb_deaths_source = {
	.name = "crash and OOM reports",
	.open = open_deaths,
	.close = close_deaths,
	.harvest = harvest_deaths,
};
