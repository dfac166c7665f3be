/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The way out for every sample with a stack: it goes into a backward ring as an ordinary perf
 * sample, whose raw data holds the live part of the stack. The kernel's own copy would take its
 * full size in the ring, however shallow the stack.
 *
 * A ring is small, and must still outlast a recorder that gets no CPU. So the program counts what
 * is unread. At one mark it wakes the recorder; past the next it cuts the copies short, so that
 * what is left holds a known number of samples.
 */
#pragma once

#include "base/macros.h"
#include "binary/unwind/go_abi.h"
#include "capture/bpf/sample_abi.h"
#include "capture/bpf/scope.bpf.h"
#include "capture/bpf/walk.bpf.h"

/* Every page size is a multiple of it. */
#define PAGE 4096
#define BPF_F_MMAPABLE 1024

struct workspace {
	uint64_t is_taken;
	struct lb_bpf_sample header;
	/* The verifier cannot see that a last piece is shorter than a page. */
	uint8_t parts[LB_BPF_MAX_RAW + PAGE];
};

struct ring_use {
	uint64_t harvests;
	uint64_t unread;
};

/* capture/bpf/sampling.c makes these, and other programs get them by name. */
DEFINE_MAP(sample_outputs, PERF_EVENT_ARRAY, uint32_t, uint32_t, 1);
DEFINE_MAP(workspaces, ARRAY, uint32_t, struct workspace, 1);
DEFINE_MAP(ring_uses, PERCPU_ARRAY, uint32_t, struct ring_use, LB_BPF_SAMPLER_COUNT);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, uint32_t);
	__type(value, struct lb_bpf_control);
	__uint(max_entries, LB_BPF_SAMPLER_COUNT);
} sample_controls SEC(".maps");

/* NULL while the sampler is paused or closed. */
static __always_inline struct lb_bpf_control *control_of(uint32_t sampler)
{
	struct lb_bpf_control *control = bpf_map_lookup_elem(&sample_controls, &sampler);

	return control && control->is_on ? control : NULL;
}

/* Of this CPU's ring. */
static __always_inline struct ring_use *use_of(uint32_t sampler,
					       const struct lb_bpf_control *control)
{
	struct ring_use *use = bpf_map_lookup_elem(&ring_uses, &sampler);

	if (use && use->harvests != control->harvests)
		*use = (struct ring_use){control->harvests};
	return use;
}

/* An interrupt gives its workspace back before the interrupted program goes on. */
static __always_inline struct workspace *take_workspace(uint32_t cpu)
{
	uint32_t key = cpu * LB_BPF_WORKSPACES;
	struct workspace *space = bpf_map_lookup_elem(&workspaces, &key);

	if (space && *(volatile uint64_t *)&space->is_taken) {
		key++;
		space = bpf_map_lookup_elem(&workspaces, &key);
	}
	if (!space || *(volatile uint64_t *)&space->is_taken)
		return NULL;
	*(volatile uint64_t *)&space->is_taken = true;
	return space;
}

/* Up to the first page that is not resident. Global, so that the verifier goes through it once. */
__noinline int copy_stack(struct workspace *space, uint64_t offset, uint64_t sp, uint64_t size)
{
	uint64_t copied = 0;

	for (int pages = 0; space && copied < size && pages <= LB_BPF_MAX_RAW / PAGE; pages++) {
		uint64_t piece = LB_MIN(PAGE - (sp + copied) % PAGE, size - copied);
		uint64_t at = offset + copied;

		barrier_var(piece);
		barrier_var(at);
		if (piece > PAGE || at > LB_BPF_MAX_RAW ||
		    bpf_probe_read_user(space->parts + at, piece, (void *)(sp + copied)))
			break;
		copied += piece;
	}
	return copied;
}

/* Gives the bytes that it has put at `offset`: a multiple of 8, and at most `room`. */
__noinline int copy_go_system_stack(struct workspace *space, uint64_t offset, uint64_t room)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct lb_go_system_stack header = {LB_GO_SYSTEM_STACK_TAG};
	uint64_t size;

	if (!space || offset > LB_BPF_MAX_OWN_BYTES || room <= sizeof(header) ||
	    !(header.start = go_callback_stack(task, user_stack_pointer(task))))
		return 0;
	size = copy_stack(space, offset + sizeof(header), header.start,
			  live_stack_size(task, header.start, room - sizeof(header))) &
	       ~7;
	bpf_probe_read_kernel(space->parts + offset, sizeof(header), &header);
	return size ? sizeof(header) + size : 0;
}

static __always_inline void add_user_state(struct workspace *space,
					   const struct lb_bpf_control *control, uint64_t unread,
					   uint32_t own_size)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct lb_bpf_sample *header = &space->header;
	uint64_t used, limit, sp;

	if (!has_user_state(task))
		return;
	header->language_size =
		walk_language(space->parts + own_size,
			      lb_sub_or_zero(control->largest_raw, sizeof(*header) + own_size));
	used = own_size + header->language_size;
	if (!control->longest_copy)
		return;
	limit = LB_MAX(lb_sub_or_zero(control->cut_at, unread), control->shortest_copy);
	limit = LB_MIN(limit, control->longest_copy);
	limit = LB_MIN(limit, lb_sub_or_zero(control->largest_raw, sizeof(*header) + used));
	if (!header->language_size) {
		header->language_size = copy_go_system_stack(space, used, limit / 2);
		used += header->language_size;
		limit = lb_sub_or_zero(limit, header->language_size);
	}
	sp = user_stack_pointer(task);
	header->stack_size = copy_stack(space, used, sp, live_stack_size(task, sp, limit));
}

/*
 * Sends a sample of the current task, which the caller has found to be in the scope. `own` is the
 * source's, and its size a constant multiple of 8. Gives about the bytes that it took of the ring,
 * or 0. A failure is counted, and becomes a gap.
 */
static __always_inline uint64_t send_sample(void *context, uint32_t sampler, const void *own,
					    uint32_t own_size)
{
	struct lb_bpf_control *control = control_of(sampler);
	uint32_t cpu = bpf_get_smp_processor_id(), wakes;
	struct workspace *space;
	struct ring_use *use;
	uint64_t size, taken;
	long failed;

	if (!control || !(use = use_of(sampler, control)))
		return 0;
	if (!(space = take_workspace(cpu))) {
		__sync_fetch_and_add(&control->dropped, 1);
		return 0;
	}
	space->header = (struct lb_bpf_sample){own_size};
	space->header.cgroup_namespace = bpf_get_current_task_btf()->nsproxy->cgroup_ns->ns.inum;
	if (pid_namespace && !pid_namespace_level)
		space->header.tid = bpf_get_current_task_btf()->pid;
	if (own_size)
		bpf_probe_read_kernel(space->parts, own_size, own);
	add_user_state(space, control, use->unread, own_size);
	size = sizeof(space->header) + own_size + space->header.language_size +
	       space->header.stack_size;
	taken = size + LB_BPF_RECORD_OVERHEAD;
	wakes = use->unread < control->wake_at && use->unread + taken >= control->wake_at;
	if (wakes)
		control->has_woken = true;
	barrier_var(size);
	failed =
		size > LB_BPF_MAX_RAW ||
		bpf_perf_event_output(context, &sample_outputs,
				      lb_bpf_output_key(sampler, cpu, wakes), &space->header, size);
	*(volatile uint64_t *)&space->is_taken = false;
	if (!failed)
		use->unread += taken;
	else if (control->is_on)
		__sync_fetch_and_add(&control->dropped, 1);
	return failed ? 0 : taken;
}
