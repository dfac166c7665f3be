/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The little that the programs know of the kernel. libbpf moves each field to where the running
 * kernel has it, so order is irrelevant here, and one object serves every architecture.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* libbpf's headers expect these from <linux/types.h>, which needs an architecture's headers. */
typedef uint8_t __u8;
typedef uint16_t __u16, __be16;
typedef uint32_t __u32, __be32, __wsum;
typedef int32_t __s32;
typedef uint64_t __u64;
typedef int64_t __s64;

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>

enum {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PERF_EVENT_ARRAY = 4,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_QUEUE = 22,
	BPF_MAP_TYPE_TASK_STORAGE = 29,
	BPF_F_NO_PREALLOC = 1,
	BPF_LOCAL_STORAGE_GET_F_CREATE = 1,
	BPF_NOEXIST = 1,
	BPF_EXIST = 2,

	TASK_RUNNING = 0,
	TASK_UNINTERRUPTIBLE = 0x2,
	TASK_DEAD = 0x80,
	TASK_NOLOAD = 0x400,
	PF_EXITING = 0x4,
	PF_KTHREAD = 0x200000,
	SIGKILL = 9,
	SIGKILL_BIT = 1 << (SIGKILL - 1),
};

#define BPF_F_CURRENT_CPU 0xffffffffULL

#define DEFINE_MAP(name, kind, key_type, value_type, size)                                         \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_##kind);                                                 \
		__type(key, key_type);                                                             \
		__type(value, value_type);                                                         \
		__uint(max_entries, size);                                                         \
	} name SEC(".maps")

enum cgroup_subsys_id {
	perf_event_cgrp_id,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
	uint64_t id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	int level;
	struct cgroup *ancestors[]; /* from Linux 6.1 */
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct cfs_bandwidth {
	uint64_t throttled_time;
};

struct task_group {
	struct cfs_bandwidth cfs_bandwidth;
};

struct rq {
	uint64_t clock;
};

struct cfs_rq {
	struct rq *rq;
	struct task_group *tg;
	int throttle_count;
	/* Three names for its throttled time, each newer than the next. */
	uint64_t throttled_clock_self_time;
	uint64_t throttled_clock_pelt_time;
	uint64_t throttled_clock_task_time;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
	uint64_t sum_exec_runtime;
};

struct sched_info {
	uint64_t run_delay;
	uint64_t last_queued; /* by its run queue's clock; 0 unless it is waiting there */
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned level;
	struct upid numbers[1];
};

struct thread_info {
	uint64_t preempt_count; /* arm64 */
};

typedef struct {
	unsigned long sig[1];
} sigset_t;

struct sigpending {
	sigset_t signal;
};

struct signal_struct {
	int nr_threads;
};

struct ns_common {
	unsigned inum;
};

struct cgroup_namespace {
	struct ns_common ns;
};

struct nsproxy {
	struct cgroup_namespace *cgroup_ns;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned __state;
	unsigned flags;
	int on_cpu;
	int wake_cpu;
	int pid;
	int tgid;
	unsigned in_iowait : 1;
	struct sched_entity se;
	struct sched_info sched_info;
	struct mm_struct *mm;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
	struct nsproxy *nsproxy;
	struct sigpending pending;
	struct signal_struct *signal;
	unsigned long nvcsw, nivcsw;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
