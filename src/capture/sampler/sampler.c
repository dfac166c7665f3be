#include "capture/sampler/sampler.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "capture/sampler/ring_budget.h"

#define FIXED_FIELDS_SIZE 512
#define DEFAULT_CHAIN_LENGTH 127
#define CHAIN_MARKERS 8
#define LONGEST_CHAIN 1024
#define FEWEST_RECORDS 16
/* A plain event's copy takes its full size in the ring, however shallow the stack. */
#define USUAL_PLAIN_COPY (32 * LB_KIB)
/* A timer any faster would cost an idle host more than wakeups cost a busy one. */
#define SHORTEST_TIMER (100 * LB_MILLISECOND)

static bool is_inherited(const struct lb_sampler *sampler)
{
	return sampler->capture->scope->kind == LB_SCOPE_PROCESS && !sampler->rings.host_wide;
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

	/* For plain events the next wakeup is a quarter away. */
	if (sampler->bpf.control ? sampler->bpf.control->has_woken
				 : lb_ring_unread_backward(&cpu->ring) > cpu->ring.size * 5 / 16)
		lb_capture_harvest_by(sampler->capture, 0);
	return NULL;
}

struct lb_error *lb_sampler_sync(struct lb_sampler *sampler)
{
	struct lb_capture *capture = sampler->capture;

	return lb_rings_sync(&sampler->rings, capture->scope, capture->cpus, capture->cpu_count);
}

static unsigned longest_chain(void)
{
	int64_t length = DEFAULT_CHAIN_LENGTH;

	lb_read_number(AT_FDCWD, "/proc/sys/kernel/perf_event_max_stack", &length);
	return LB_MIN(length, LONGEST_CHAIN);
}

static size_t chain_size(const struct perf_event_attr *attr)
{
	return attr->sample_max_stack ? (attr->sample_max_stack + CHAIN_MARKERS) * sizeof(uint64_t)
				      : 0;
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
	attr->sample_max_stack = longest_chain();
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

static void size_rings_for_bpf(struct lb_sampler *sampler)
{
	const struct lb_sampler_spec *spec = &sampler->spec;
	struct lb_rings *rings = &sampler->rings;

	rings->size = lb_ring_budget_take(&sampler->capture->ring_memory,
					  spec->ring_bytes ?: lb_bpf_ring_size(spec->ring_records));
	if (!rings->size)
		return;
	/* The kernel does not shorten raw data to fit, and a record must hold the longest chain. */
	rings->attr.sample_max_stack = LB_MIN(rings->attr.sample_max_stack, rings->size / 128);
	sampler->bpf.sampler = spec->by_bpf;
	lb_bpf_samples_prepare(&sampler->bpf, sampler->capture, rings, spec->ring_records,
			       FIXED_FIELDS_SIZE + chain_size(&rings->attr));
}

static void size_plain_rings(struct lb_sampler *sampler)
{
	const struct lb_sampler_spec *spec = &sampler->spec;
	struct lb_rings *rings = &sampler->rings;
	uint32_t *stack = &rings->attr.sample_stack_user;
	size_t rest = FIXED_FIELDS_SIZE + spec->raw_size;

	if (!sampler->capture->settings->stack_size_is_chosen)
		*stack = LB_MIN(*stack, USUAL_PLAIN_COPY);
	rings->size = lb_ring_budget_take(&sampler->capture->ring_memory,
					  spec->ring_bytes ? spec->ring_bytes
							   : spec->ring_records * (*stack + rest));
	/* In a small ring, short copies are better than room for hardly any samples. */
	*stack = LB_MIN(*stack, rings->size / FEWEST_RECORDS) & ~7u;
	rings->max_record = LB_MIN(*stack + rest + chain_size(&rings->attr), LB_RING_MAX_RECORD);
	/* Tasks have a clock each, and many may come due at once. */
	if (spec->is_clock && !is_inherited(sampler) &&
	    lb_clock_safe_interval(rings) >= SHORTEST_TIMER)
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
	sampler->rings.filter = spec->filter;
	sampler->rings.loop = capture->loop;
	sampler->rings.woken = harvest_if_filling;
	sampler->rings.paused = lb_capture_is_paused(capture);
	for (size_t cpu = 0; cpu < capture->cpu_count; cpu++)
		sampler->cpus[cpu].harvested_at = lb_now();
	describe_event(capture, spec, &sampler->rings.attr);

	size_t memory_before = capture->ring_memory;

	if (spec->by_bpf && capture->bpf)
		size_rings_for_bpf(sampler);
	else
		size_plain_rings(sampler);

	struct lb_error *error =
		sampler->rings.size
			? lb_sampler_sync(sampler)
			: lb_error_hint(lb_error_new("no memory is left for their rings"),
					"raise --ring-budget, or ulimit -l");

	if (error) {
		capture->ring_memory = memory_before;
		lb_sampler_free(capture->samplers.items[--capture->samplers.count]);
		return error;
	}
	if (sampler->bpf.control)
		sampler->bpf.control->is_on = !sampler->rings.paused;
	if (spec->opened)
		*spec->opened = sampler;
	return NULL;
}

struct lb_error *lb_sampler_report_drops(struct lb_sampler *sampler, struct lb_range range)
{
	return sampler->bpf.control ? lb_bpf_samples_report(&sampler->bpf, sampler->capture,
							    sampler->spec.stream, range)
				    : NULL;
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

/* A program that found its ring paused would count a loss, which the pause's own gap covers. */
void lb_sampler_pause(struct lb_sampler *sampler, bool paused)
{
	if (sampler->bpf.control && paused)
		sampler->bpf.control->is_on = false;
	lb_rings_pause(&sampler->rings, paused);
	if (sampler->bpf.control)
		sampler->bpf.control->is_on = !paused;
}

void lb_sampler_free(struct lb_sampler *sampler)
{
	if (!sampler)
		return;
	if (sampler->bpf.control)
		sampler->bpf.control->is_on = false;
	lb_rings_close(&sampler->rings);
	lb_slowdown_release(&sampler->slowdown);
	free(sampler->cpus);
	free(sampler);
}
