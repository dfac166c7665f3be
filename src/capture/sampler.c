#include "capture/sampler.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/ring_budget.h"
#include "capture/slowdown.h"

/* The queue's last part is kept for process records, whose loss would cost more. */
#define QUEUE_RESERVE (8 * LB_MIB)
#define FIXED_FIELDS_SIZE 512
#define DEFAULT_CHAIN_LENGTH 127
#define CHAIN_MARKERS 8
#define FEWEST_RECORDS 16
/* A timer any faster would cost an idle host more than wakeups cost a busy one. */
#define SHORTEST_TIMER (100 * LB_MILLISECOND)

struct cpu_state {
	uint64_t harvested_at;
	bool has_news; /* at the last look */
	uint64_t throttled_at;
	uint64_t announced; /* the incarnation that on_open knows of */
};

struct lb_sampler {
	struct lb_capture *capture;
	struct lb_sampler_spec spec;
	struct lb_rings rings;
	struct lb_slowdown slowdown;
	struct cpu_state *cpus;
};

/* One ring being read. */
struct reading {
	struct lb_sampler *sampler;
	unsigned cpu;
	void *copy; /* the record that awaits its verdict; NULL if there was no room */
	size_t copy_size;
	bool left_out; /* by the slowdown */
	uint64_t horizon;
	uint64_t oldest_time;
	uint64_t waiting_time; /* of the record that was left for the next read */
	size_t waiting_size;
	uint64_t dropped;
};

static struct lb_error *report_loss(struct lb_sampler *sampler, unsigned cpu, struct lb_range range,
				    const char *reason, uint64_t count)
{
	if (sampler->spec.on_loss)
		sampler->spec.on_loss(sampler->spec.context, range);
	return lb_capture_gap(sampler->capture,
			      &(struct lb_gap){sampler->spec.stream, range, reason, count, cpu});
}

static struct lb_error *handle_record(struct lb_sampler *sampler, const struct lb_record *record)
{
	if (record->cpu >= sampler->rings.cpu_count)
		return NULL;

	uint64_t *throttled_at = &sampler->cpus[record->cpu].throttled_at;
	struct lb_range range = {*throttled_at, record->time};

	switch (record->type) {
	case PERF_RECORD_LOST:
		/* An overwrite ring drops records only while we pause it, which we report. */
		return NULL;
	case PERF_RECORD_THROTTLE:
		*throttled_at = record->time;
		return NULL;
	case PERF_RECORD_UNTHROTTLE:
		*throttled_at = 0;
		return range.since ? report_loss(sampler, record->cpu, range,
						 "throttled by the kernel", LB_ABSENT)
				   : NULL;
	default:
		return sampler->spec.on_record
			       ? sampler->spec.on_record(sampler->spec.context, record)
			       : NULL;
	}
}

static struct lb_error *handle(void *context, const void *bytes, size_t size)
{
	struct lb_sampler *sampler = context;
	struct lb_sample sample;
	struct lb_record record;

	if (lb_record_type(bytes) != PERF_RECORD_SAMPLE)
		return lb_record_parse(&sampler->rings.attr, bytes, size, &record)
			       ? handle_record(sampler, &record)
			       : NULL;
	if (!lb_sample_parse(&sampler->rings.attr, bytes, size, &sample))
		return NULL;
	if (sampler->slowdown.factor && sample.cpu < sampler->rings.cpu_count)
		sample.period = sampler->slowdown.usual_period *
				lb_slowdown_at(&sampler->slowdown, sample.cpu, sample.time);
	return sampler->spec.on_sample(sampler->spec.context, &sample);
}

/* See lb_header_is_wiped(). Without this, all that is older in the ring would be lost. */
static size_t measure_sample(struct lb_ring_reader *reader, const void *bytes, size_t available)
{
	const struct reading *reading = reader->context;
	const struct lb_sampler *sampler = reading->sampler;
	struct lb_sample sample;
	bool plausible = lb_sample_parse(&sampler->rings.attr, bytes, available, &sample) &&
			 lb_header_is_wiped(bytes) && sample.size % sizeof(uint64_t) == 0 &&
			 sample.cpu == reading->cpu &&
			 sample.time + LB_SECOND > sampler->cpus[reading->cpu].harvested_at &&
			 sample.time <= lb_now();

	return plausible ? sample.size : 0;
}

static bool is_past_horizon(struct lb_ring_reader *reader, const void *bytes, size_t size)
{
	struct reading *reading = reader->context;

	if (lb_header_is_wiped(bytes))
		return false;
	reading->waiting_size = size;
	reading->waiting_time = lb_record_time(&reading->sampler->rings.attr, bytes, size);
	return reading->waiting_time > reading->horizon;
}

static bool is_left_out(struct reading *reading, const void *bytes, size_t size)
{
	struct lb_sampler *sampler = reading->sampler;

	if (!sampler->slowdown.by_drawing)
		return false;

	bool wiped = lb_header_is_wiped(bytes);
	uint64_t time = wiped ? lb_now() : lb_record_time(&sampler->rings.attr, bytes, size);

	return (wiped || lb_record_type(bytes) == PERF_RECORD_SAMPLE) &&
	       !lb_slowdown_keeps(&sampler->slowdown, reading->cpu, time);
}

static void copy_record(struct lb_ring_reader *reader, const void *bytes, size_t size)
{
	struct reading *reading = reader->context;
	struct lb_sampler *sampler = reading->sampler;

	reading->left_out = is_left_out(reading, bytes, size);
	if (reading->left_out)
		return;
	reading->copy = lb_queue_reserve(&sampler->capture->resolver->queue, size + QUEUE_RESERVE);
	reading->copy_size = size;
	if (!reading->copy)
		return;
	if (lb_record_type(bytes) == PERF_RECORD_SAMPLE || lb_header_is_wiped(bytes))
		reading->copy_size =
			lb_sample_compact(&sampler->rings.attr, bytes, size, reading->copy);
	else
		memcpy(reading->copy, bytes, size);
	if (reading->copy_size && lb_header_is_wiped(reading->copy))
		lb_sample_restore_header(&sampler->rings.attr, reading->copy, reading->copy_size);
}

static void queue_record(struct lb_ring_reader *reader, bool whole)
{
	struct reading *reading = reader->context;
	struct lb_sampler *sampler = reading->sampler;

	if (!whole || reading->left_out)
		return;
	if (!reading->copy || !reading->copy_size) {
		reading->dropped++;
		return;
	}

	uint64_t time = lb_record_time(&sampler->rings.attr, reading->copy, reading->copy_size);

	reading->oldest_time = LB_MIN(reading->oldest_time, time);
	lb_queue_commit(&sampler->capture->resolver->queue, time, reading->copy_size, handle,
			sampler);
}

/* Sets *lapped if the writer overtook us so often that nothing could be read. */
static struct lb_error *read_ring(struct lb_sampler *sampler, unsigned cpu, uint64_t horizon,
				  bool *lapped)
{
	struct lb_ring_reader *reader = &sampler->capture->reader;
	struct reading reading = {
		.sampler = sampler, .cpu = cpu, .horizon = horizon, .oldest_time = UINT64_MAX};
	uint64_t since = sampler->cpus[cpu].harvested_at;

	reader->context = &reading;
	reader->record = copy_record;
	reader->verdict = queue_record;
	reader->measure = measure_sample;
	reader->can_wait = horizon == LB_FOREVER ? NULL : is_past_horizon;

	struct lb_ring_harvest got = lb_ring_read_backward(&sampler->rings.cpus[cpu].ring, reader);

	reader->context = NULL;
	*lapped = got.lost_bytes && !got.records && !got.stopped;
	if (got.stopped)
		reading.oldest_time = LB_MIN(reading.oldest_time, reading.waiting_time);
	if (reading.dropped)
		LB_TRY(report_loss(sampler, cpu, (struct lb_range){since, lb_now()},
				   "recorder overloaded", reading.dropped));
	if (!got.lost_bytes)
		return NULL;

	/* Records of one event are of nearly one size, so their bytes give their number. */
	uint64_t typical =
		got.records ? LB_MAX(got.bytes / got.records, sampler->rings.attr.sample_stack_user)
			    : got.stopped * LB_MAX(reading.waiting_size,
						   sampler->rings.attr.sample_stack_user);
	uint64_t count = typical ? LB_MAX((got.lost_bytes + typical / 2) / typical, 1) : LB_ABSENT;
	uint64_t until = reading.oldest_time == UINT64_MAX ? lb_now() : reading.oldest_time;

	return report_loss(sampler, cpu, (struct lb_range){since, until}, "ring overrun", count);
}

static struct lb_error *read_paused(struct lb_sampler *sampler, unsigned cpu)
{
	struct lb_cpu_ring *ring = &sampler->rings.cpus[cpu];
	uint64_t start = lb_now();
	bool lapped;

	lb_cpu_ring_pause(ring, true);

	struct lb_error *error = read_ring(sampler, cpu, LB_FOREVER, &lapped);

	lb_cpu_ring_pause(ring, sampler->rings.paused);
	return error ? error
		     : report_loss(sampler, cpu, (struct lb_range){start, lb_now()},
				   "paused to be read", LB_ABSENT);
}

uint64_t lb_sampler_look(struct lb_sampler *sampler)
{
	uint64_t bytes = 0;

	for (size_t cpu = 0; cpu < sampler->rings.cpu_count; cpu++) {
		const struct lb_kernel_ring *ring = &sampler->rings.cpus[cpu].ring;
		uint64_t unread = ring->data ? lb_ring_unread_backward(ring) : 0;

		sampler->cpus[cpu].has_news = unread;
		bytes += LB_MIN(unread, ring->size);
	}
	return bytes;
}

struct preview {
	struct reading reading;
	lb_record_weigher *weigh;
	void *context;
};

static void preview_record(struct lb_ring_reader *reader, const void *bytes, size_t size)
{
	const struct preview *preview = LB_CONTAINER_OF(reader->context, struct preview, reading);

	preview->weigh(preview->context,
		       lb_record_time(&preview->reading.sampler->rings.attr, bytes, size), size);
}

static void ignore_verdict(struct lb_ring_reader *reader, bool whole)
{
}

void lb_sampler_preview(struct lb_sampler *sampler, lb_record_weigher *weigh, void *context)
{
	struct lb_ring_reader *reader = &sampler->capture->reader;
	struct preview preview = {{sampler}, weigh, context};

	reader->context = &preview.reading;
	reader->record = preview_record;
	reader->verdict = ignore_verdict;
	reader->measure = measure_sample;
	reader->can_wait = NULL;
	for (unsigned cpu = 0; cpu < sampler->rings.cpu_count; cpu++) {
		struct lb_kernel_ring copy = sampler->rings.cpus[cpu].ring;

		preview.reading.cpu = cpu;
		if (sampler->cpus[cpu].has_news)
			lb_ring_read_backward(&copy, reader);
	}
	reader->context = NULL;
}

/* Half of what a busy CPU takes to fill a clock's ring. */
static uint64_t safe_interval(const struct lb_rings *rings)
{
	return rings->size / rings->max_record * rings->attr.sample_period / 2;
}

struct lb_error *lb_sampler_harvest(struct lb_sampler *sampler, uint64_t now, uint64_t horizon)
{
	if (sampler->rings.wakeup == LB_WAKE_NEVER)
		lb_capture_harvest_by(sampler->capture, now + safe_interval(&sampler->rings));
	for (unsigned cpu = 0; cpu < sampler->rings.cpu_count; cpu++) {
		bool lapped = false;

		if (sampler->cpus[cpu].has_news)
			LB_TRY(read_ring(sampler, cpu, horizon, &lapped));
		if (lapped)
			LB_TRY(read_paused(sampler, cpu));
		sampler->cpus[cpu].harvested_at = LB_MIN(now, horizon);
	}
	return NULL;
}

static bool is_inherited(const struct lb_sampler *sampler)
{
	return sampler->capture->scope->kind == LB_SCOPE_PROCESS;
}

struct lb_error *lb_sampler_slow_down(struct lb_sampler *sampler, unsigned factor)
{
	if (!sampler->spec.is_clock)
		return NULL;
	/* The timer may have been set for a longer period. */
	lb_capture_harvest_by(sampler->capture, 0);
	return lb_slowdown_set(&sampler->slowdown, &sampler->rings, is_inherited(sampler), factor);
}

static struct lb_error *harvest_if_filling(struct lb_rings *rings, struct lb_cpu_ring *cpu)
{
	struct lb_sampler *sampler = LB_CONTAINER_OF(rings, struct lb_sampler, rings);

	/* The next wakeup is a quarter away, and BPF stops sending waits at 10/16. */
	if (lb_ring_unread_backward(&cpu->ring) > cpu->ring.size * 5 / 16)
		lb_capture_harvest_by(sampler->capture, 0);
	return NULL;
}

struct lb_error *lb_sampler_sync(struct lb_sampler *sampler)
{
	struct lb_capture *capture = sampler->capture;

	LB_TRY(lb_rings_sync(&sampler->rings, capture->scope, capture->cpus, capture->cpu_count));
	for (unsigned i = 0; sampler->spec.on_open && i < capture->cpu_count; i++) {
		const struct lb_cpu_ring *cpu = &sampler->rings.cpus[i];

		if (!cpu->events.count || sampler->cpus[i].announced == cpu->incarnation)
			continue;
		LB_TRY(sampler->spec.on_open(sampler->spec.context, i, cpu->events.items[0].fd));
		sampler->cpus[i].announced = cpu->incarnation;
	}
	return NULL;
}

static size_t longest_chain(void)
{
	int64_t length = DEFAULT_CHAIN_LENGTH;

	lb_read_number(AT_FDCWD, "/proc/sys/kernel/perf_event_max_stack", &length);
	return (length + CHAIN_MARKERS) * sizeof(uint64_t);
}

static void describe_event(const struct lb_capture *capture, const struct lb_sampler_spec *spec,
			   struct perf_event_attr *attr)
{
	*attr = spec->attr;
	attr->size = sizeof(*attr);
	attr->write_backward = attr->sample_id_all = attr->use_clockid = attr->exclude_hv = true;
	attr->clockid = CLOCK_MONOTONIC;
	attr->exclude_kernel |= !capture->abilities.kernel;
	attr->sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
			     (capture->abilities.cgroup_ids ? PERF_SAMPLE_CGROUP : 0);
	if (spec->no_stacks)
		return;
	/* The chain has the kernel's frames, and user frames for where the stack's copy ends. */
	attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN;
	attr->exclude_callchain_kernel = attr->exclude_kernel;
	if (capture->settings->stacks == LB_STACKS_UNWIND) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = lb_unwind_register_mask(LB_ARCH_NATIVE);
		attr->sample_stack_user =
			spec->stack_size ? spec->stack_size : capture->settings->stack_size;
	} else if (lb_unwind_chain_register_mask(LB_ARCH_NATIVE)) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
		attr->sample_regs_user = lb_unwind_chain_register_mask(LB_ARCH_NATIVE);
	}
}

static void size_rings(struct lb_sampler *sampler)
{
	const struct lb_sampler_spec *spec = &sampler->spec;
	struct lb_rings *rings = &sampler->rings;
	uint32_t *stack = &rings->attr.sample_stack_user;
	size_t rest = FIXED_FIELDS_SIZE + spec->raw_size;

	rings->size = lb_ring_budget_take(&sampler->capture->ring_memory,
					  spec->ring_bytes ? spec->ring_bytes
							   : spec->ring_records * (*stack + rest));
	/* In a small ring, short copies are better than room for hardly any samples. */
	*stack = LB_MIN(*stack, rings->size / (spec->fewest_records ?: FEWEST_RECORDS)) & ~7u;
	rings->max_record =
		LB_MIN(*stack + rest + (spec->no_stacks ? 0 : longest_chain()), LB_RING_MAX_RECORD);
	/* Tasks have a clock each, and many may come due at once. */
	if (spec->is_clock && !is_inherited(sampler) && safe_interval(rings) >= SHORTEST_TIMER)
		rings->wakeup = LB_WAKE_NEVER;
}

struct lb_error *lb_sampler_open(struct lb_capture *capture, const struct lb_sampler_spec *spec)
{
	struct lb_sampler *sampler = calloc(1, sizeof(*sampler));

	if (!sampler || !(sampler->cpus = calloc(capture->cpu_count, sizeof(*sampler->cpus))) ||
	    !lb_vector_push(&capture->samplers, sampler)) {
		lb_sampler_free(sampler);
		return lb_error_no_memory();
	}
	sampler->capture = capture;
	sampler->spec = *spec;
	sampler->rings.host_wide = spec->host_wide;
	sampler->rings.filter = spec->filter;
	sampler->rings.loop = capture->loop;
	sampler->rings.woken = harvest_if_filling;
	sampler->rings.paused = lb_capture_is_paused(capture);
	for (size_t cpu = 0; cpu < capture->cpu_count; cpu++)
		sampler->cpus[cpu].harvested_at = lb_now();
	describe_event(capture, spec, &sampler->rings.attr);

	size_t memory_before = capture->ring_memory;

	size_rings(sampler);

	struct lb_error *error =
		sampler->rings.size
			? lb_sampler_sync(sampler)
			: lb_error_hint(lb_error_new("no memory is left for their rings"),
					"raise --ring-budget, or ulimit -l");

	if (error) {
		capture->ring_memory = memory_before;
		lb_sampler_free(capture->samplers.items[--capture->samplers.count]);
	} else if (spec->opened) {
		*spec->opened = sampler;
	}
	return error;
}

size_t lb_sampler_capacity(const struct lb_sampler *sampler)
{
	const struct lb_rings *rings = &sampler->rings;

	return rings->size /
	       (rings->attr.sample_stack_user + sampler->spec.raw_size + FIXED_FIELDS_SIZE);
}

uint64_t lb_sampler_count(const struct lb_sampler *sampler)
{
	uint64_t total = 0, count;

	for (size_t cpu = 0; cpu < sampler->rings.cpu_count; cpu++)
		lb_vector_for_each(event, &sampler->rings.cpus[cpu].events)
			if (read(event->fd, &count, sizeof(count)) == sizeof(count))
				total += count;
	return total;
}

void lb_sampler_pause(struct lb_sampler *sampler, bool paused)
{
	lb_rings_pause(&sampler->rings, paused);
}

void lb_sampler_free(struct lb_sampler *sampler)
{
	if (!sampler)
		return;
	lb_rings_close(&sampler->rings);
	lb_slowdown_release(&sampler->slowdown);
	free(sampler->cpus);
	free(sampler);
}
