/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Runs on the one event that each CPU has for its clock, and for each kind of fault. Those events
 * belong to no task or cgroup, so the kernel never switches or copies them, and they see the
 * shortest of threads. They have no stack and, unless this program says so, write no sample.
 */
#include "capture/bpf/sample_shares.bpf.h"
#include "capture/bpf/socket_tables.bpf.h"

#define PERF_COUNT_SW_CPU_CLOCK 0
#define PERF_COUNT_SW_PAGE_FAULTS_MIN 5
/* The kernel sets its timer again a little after the program has read the clock. */
#define TIMER_SLACK 50000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct perf_event_attr {
	uint64_t config;
};

struct hrtimer {
	int64_t _softexpires;
};

struct hw_perf_event {
	struct hrtimer hrtimer;
	uint64_t sample_period;
};

struct perf_event {
	struct perf_event_attr attr;
	struct hw_perf_event hw;
};

struct perf_sample_data {
	uint64_t addr;
};

/* What the context really is. Its public form begins with an architecture's registers. */
struct bpf_perf_event_data_kern {
	struct perf_sample_data *data;
	struct perf_event *event;
};

#pragma clang attribute pop

/* Of one CPU's clock, as its last tick left it. */
struct ticks {
	struct perf_event *event;
	uint64_t next, period;
	bool was_recorded;
};

DEFINE_MAP(clock_ticks, PERCPU_ARRAY, uint32_t, struct ticks, 1);

static __always_inline uint64_t next_due(struct perf_event *event)
{
	return BPF_CORE_READ(event, hw.hrtimer._softexpires);
}

/*
 * While a CPU is in a kprobe's or a perf event's program, or in a system call on a map, the kernel
 * runs no program for a tick, and counts nothing. A tick that is merely late keeps its due time, so
 * only these leave a hole. Whose it was is not known: it counts if a neighbouring tick was ours.
 */
static __always_inline void count_skipped_ticks(struct ticks *ticks, struct perf_event *event,
						bool is_recorded)
{
	uint64_t due = next_due(event);
	uint64_t period = BPF_CORE_READ(event, hw.sample_period), late;
	struct lb_bpf_control *control = control_of(LB_BPF_CLOCK);

	if (!period)
		return;
	/* An event that was stopped begins on another beat. */
	if (control && ticks->next && due > ticks->next && (due - ticks->next) % period == 0 &&
	    (is_recorded || ticks->was_recorded))
		__sync_fetch_and_add(&control->dropped, (due - ticks->next) / period);
	late = lb_sub_or_zero(bpf_ktime_get_ns() + TIMER_SLACK, due);
	*ticks = (struct ticks){event, due + (late / period + 1) * period, period, is_recorded};
}

static __noinline bool send(void *context, uint32_t sampler, uint64_t address)
{
	struct lb_bpf_access access = {address};

	return send_sample(context, sampler, &access, sizeof(access));
}

/*
 * A tick that falls into this program is skipped too, which would hide a part of all code that
 * faults much. The timer's moving on shows it, and the fault's stack is then that tick's.
 */
static __always_inline bool sample_fault(struct bpf_perf_event_data_kern *context, uint32_t sampler,
					 struct ticks *ticks)
{
	bool was_on_time = ticks->next && next_due(ticks->event) == ticks->next;
	bool is_sent =
		admit_sample(sampler) && send(context, sampler, BPF_CORE_READ(context, data, addr));

	if (was_on_time && next_due(ticks->event) == ticks->next + ticks->period) {
		ticks->next += ticks->period;
		send(context, LB_BPF_CLOCK, 0);
	}
	return is_sent;
}

/* 1 lets the event write its own sample as well, which for a fault has the page sizes. */
SEC("perf_event")
int on_overflow(struct bpf_perf_event_data_kern *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct perf_event *event = BPF_CORE_READ(context, event);
	uint64_t config = BPF_CORE_READ(event, attr.config);
	bool is_recorded = task->pid && in_scope(task);
	uint32_t only = 0;
	struct ticks *ticks = bpf_map_lookup_elem(&clock_ticks, &only);

	if (!ticks)
		return 0;
	if (config != PERF_COUNT_SW_CPU_CLOCK)
		return is_recorded &&
		       sample_fault(context,
				    config == PERF_COUNT_SW_PAGE_FAULTS_MIN ? LB_BPF_MINOR_FAULTS
									    : LB_BPF_MAJOR_FAULTS,
				    ticks);
	if (is_recorded)
		send(context, LB_BPF_CLOCK, 0);
	count_skipped_ticks(ticks, event, is_recorded);
	return 0;
}
