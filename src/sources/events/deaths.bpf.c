/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Samples the scope's threads as a signal is about to end them, and lists those that the OOM killer
 * ends, whichever task it runs in.
 *
 * Before Linux 6.9 mark_victim gives only a number, from which no cgroup can be had. But the killer
 * has just sent the task SIGKILL, and cannot have left its CPU since.
 */
#include "capture/bpf/sample_shares.bpf.h"
#include "deaths_abi.h"

#define SEND_SIG_PRIV 1
#define MAX_VICTIMS 1024

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct sigaction {
	void *sa_handler;
};

struct k_sigaction {
	struct sigaction sa;
};

#pragma clang attribute pop

const volatile uint64_t crash_signals = 0; /* a bit for each */

/* Runtimes handle some of these signals in their normal work. */
SEC("tp_btf/signal_deliver")
int on_delivery(uint64_t *arguments)
{
	uint64_t signal = (uint32_t)arguments[0];
	struct k_sigaction *action = (void *)arguments[2];

	if (signal < 64 && crash_signals >> signal & 1 && in_scope(bpf_get_current_task_btf()) &&
	    !BPF_CORE_READ(action, sa.sa_handler) && admit_sample(LB_BPF_CRASHES))
		send_sample(arguments, LB_BPF_CRASHES, &signal, sizeof(signal));
	return 0;
}

/* The last task that the kernel killed from this CPU, if it was in the scope. */
struct killed {
	uint64_t task; /* its address, or 0 */
	uint64_t kernel_tid;
	struct lb_oom_victim victim;
};

DEFINE_MAP(last_killed, PERCPU_ARRAY, uint32_t, struct killed, 1);

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__type(value, struct lb_oom_victim);
	__uint(max_entries, MAX_VICTIMS);
} victims SEC(".maps");

/* The kernel kills one at a time. */
static uint64_t serial;

static struct killed *find_killed(void)
{
	uint32_t index = 0;

	return bpf_map_lookup_elem(&last_killed, &index);
}

SEC("raw_tp/signal_generate")
int on_signal(uint64_t *arguments)
{
	struct task_struct *task = (void *)arguments[2];
	struct killed *killed;

	if ((int)arguments[0] != SIGKILL || arguments[1] != SEND_SIG_PRIV ||
	    !(killed = find_killed()))
		return 0;
	killed->task = 0;
	if (!address_in_scope(task) || !(killed->victim.tid = visible_tid(task)))
		return 0;
	killed->task = (uint64_t)task;
	killed->kernel_tid = BPF_CORE_READ(task, pid);
	killed->victim.pid = visible_pid(task);
	killed->victim.cgroup = cgroup_id_of(task);
	return 0;
}

SEC("raw_tp/mark_victim")
int on_victim(uint64_t *arguments)
{
	struct killed *killed = find_killed();

	if (!killed || !killed->task ||
	    (arguments[0] != killed->task && arguments[0] != killed->kernel_tid))
		return 0;
	killed->task = 0;
	killed->victim.serial = ++serial;
	killed->victim.time = bpf_ktime_get_ns();
	/* With this flag a full queue drops its oldest. */
	bpf_map_push_elem(&victims, &killed->victim, BPF_EXIST);
	return 0;
}
