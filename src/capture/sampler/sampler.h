/*
 * A perf event with backward overwrite rings of its own, so that the kernel never waits, the newest
 * data wins, and a storm here evicts nothing elsewhere. Once open, the capture harvests it, pauses
 * it, keeps it on the scope and the CPUs, and turns its losses into gaps.
 *
 * With BPF there is one event on each CPU, and a program picks out the scope. Without, there is one
 * for each of the scope's cgroups or tasks, which the kernel must move at every context switch.
 */
#pragma once

#include "capture/sampler/bpf_samples.h"
#include "capture/sampler/slowdown.h"

struct lb_sampler_spec {
	enum lb_stream stream; /* for its gaps */
	/*
	 * The event, its period, and any fields beyond the usual ones: tid, time, cpu and cgroup
	 * are added, as are the stack's unless `no_stacks`. With PERF_SAMPLE_PERIOD and a fixed
	 * period, the kernel samples every software event: leave it out.
	 */
	struct perf_event_attr attr;
	/*
	 * Where BPF is in use, its samples come from send_sample() under this name. Any event but
	 * PERF_COUNT_SW_BPF_OUTPUT then runs capture/bpf/sampling.bpf.c.
	 */
	enum lb_bpf_sampler by_bpf;
	const char *filter; /* a tracepoint's, in the kernel's syntax; borrowed, and optional */
	bool no_stacks;
	uint32_t stack_size; /* 0 for the setting's */
	size_t raw_size;     /* the most that PERF_SAMPLE_RAW can hold */
	/*
	 * How many records each CPU's ring should hold; it gets less where memory is short. With
	 * BPF, how many more once it is so full that their copies are cut short.
	 */
	size_t ring_records;
	size_t ring_bytes; /* or this, where it is not 0 */
	bool is_clock;	   /* a CPU gives at most one sample a period; it can be slowed down */

	void *context;
	/* These run in order of time with all else, so they can call resolver.h's functions. */
	struct lb_error *(*on_sample)(void *context, const struct lb_sample *sample);
	struct lb_error *(*on_record)(void *context, const struct lb_record *record); /* optional */
	/* Optional: hears of lost records at once, ahead of the queue. */
	void (*on_loss)(void *context, struct lb_range range);
	struct lb_sampler **opened; /* optional: where to put the sampler */
};

struct lb_sampler_cpu {
	uint64_t harvested_at;
	bool has_news; /* at the last look */
	uint64_t throttled_at;
};

/* Private to capture/sampler/. */
struct lb_sampler {
	struct lb_capture *capture;
	struct lb_sampler_spec spec;
	struct lb_rings rings;
	struct lb_bpf_samples bpf;
	struct lb_slowdown slowdown;
	struct lb_sampler_cpu *cpus;
	/* As last seen. An event's records are of nearly one size, so lost bytes give a count. */
	uint64_t record_size;
	/* During a harvest that has left samples in the rings. */
	uint32_t left_bytes; /* the most in any one ring */
	uint64_t overwritten;
	struct lb_range overwritten_in;
};

/* Half of what a busy CPU takes to fill a clock's ring. */
static inline uint64_t lb_clock_safe_interval(const struct lb_rings *rings)
{
	return rings->size / rings->max_record * rings->attr.sample_period / 2;
}

/* The sampler belongs to the source that is being opened, and is closed just before it. */
struct lb_error *lb_sampler_open(struct lb_capture *capture, const struct lb_sampler_spec *spec);
/* What its events have counted, sampled or not. It costs a system call for each of them. */
uint64_t lb_sampler_count(const struct lb_sampler *sampler);
/* Multiplies a clock's period. Only just after a harvest. */
struct lb_error *lb_sampler_slow_down(struct lb_sampler *sampler, unsigned factor);

/* For capture.c. */
/* After the resolver has come to the end of `range`, which began with the last call. */
struct lb_error *lb_sampler_report_drops(struct lb_sampler *sampler, struct lb_range range);
struct lb_error *lb_sampler_sync(struct lb_sampler *sampler);
void lb_sampler_pause(struct lb_sampler *sampler, bool paused);
/* Nothing of it may be left in the queue. */
void lb_sampler_free(struct lb_sampler *sampler);
