#include "capture/sampler/sampler.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "capture/bpf/program.h"
#include "capture/sampler/ring_budget.h"

#define FIXED_FIELDS_SIZE 512
#define DEFAULT_CHAIN_LENGTH 127
#define CHAIN_MARKERS 8
#define FEWEST_RECORDS 16
/* A timer any faster would cost an idle host more than wakeups cost a busy one. */
#define SHORTEST_TIMER (100 * LB_MILLISECOND)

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
	for (unsigned i = 0; sampler->spec.bpf_rings && i < capture->cpu_count; i++) {
		const struct lb_cpu_ring *cpu = &sampler->rings.cpus[i];

		if (!cpu->events.count || sampler->cpus[i].announced == cpu->incarnation)
			continue;
		LB_TRY(lb_bpf_set_ring(sampler->spec.bpf_rings, i, cpu->events.items[0].fd));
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
