/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What sample.bpf.h and the recorder tell each other. Both are built from this file. */
#pragma once

#include <stdint.h>

#define LB_BPF_MAX_RAW 65536
#define LB_BPF_MAX_OWN_BYTES 2048
#define LB_MAX_LANGUAGE_BYTES 16384
/* About what the kernel adds to a record: ids, registers and the call chain. */
#define LB_BPF_RECORD_OVERHEAD 1024
/* Each CPU can be building a sample for a task, and another in an interrupt. */
#define LB_BPF_WORKSPACES 2

/* Where the recorded programs choose the rate: 10,000 samples a second, after 100,000 at once. */
#define LB_SAMPLE_COST 100000ULL
#define LB_SAMPLE_BURST (100000 * LB_SAMPLE_COST)

/* Each has a ring on every CPU. */
enum lb_bpf_sampler {
	LB_BPF_NO_SAMPLER,
	LB_BPF_CLOCK,
	LB_BPF_MINOR_FAULTS,
	LB_BPF_MAJOR_FAULTS,
	LB_BPF_WAITS,
	LB_BPF_CRASHES,
	LB_BPF_TOUCHES,
	LB_BPF_SAMPLER_COUNT,
};

/* A ring has two output events. The second wakes the recorder. */
static inline uint32_t lb_bpf_output_key(uint32_t sampler, uint32_t cpu, uint32_t wakes)
{
	return (cpu * LB_BPF_SAMPLER_COUNT + sampler) * 2 + wakes;
}

/* A sample's raw data begins with this, and the three parts follow in this order. */
struct lb_bpf_sample {
	uint16_t own_size; /* the source's */
	uint16_t language_size;
	uint32_t stack_size;
	uint32_t cgroup_namespace; /* 0 late in an exit */
	/* Later still, perf's own field reads -1. This is 0 outside the initial PID namespace. */
	int32_t tid;
};

/* A fault's own bytes. The recorder fills in the page sizes: see capture/sampler/bpf_samples.h. */
struct lb_bpf_access {
	uint64_t address;
	uint64_t data_page_size, code_page_size;
};

/* One for each sampler. All zeroes sends nothing. */
struct lb_bpf_control {
	/* Written by the recorder. */
	uint64_t harvests; /* changes whenever the rings are read */
	uint32_t is_on;
	uint32_t largest_raw;
	uint32_t longest_copy, shortest_copy;
	/* Unread bytes at which the recorder is woken, copies are cut, and the ring is full. */
	uint32_t wake_at, cut_at, full_at;

	/* Written by the programs. */
	uint32_t has_woken;
	uint64_t dropped;  /* samples that the kernel gave no program, or that found no way out */
	uint64_t refusals; /* changes with the map of that name */
};

enum lb_bpf_refusal_reason {
	LB_BPF_OVER_RATE,
	LB_BPF_OVER_SHARE,
};

struct lb_bpf_tenant_key {
	uint64_t tenant;
	uint32_t sampler;
	uint32_t reason; /* in `refusals`; among accounts, 0 or a further one of the source's */
};

struct lb_bpf_refusal {
	uint64_t count;
	/* The first task that it befell, by which the recorder finds the tenant. */
	uint64_t time;
	uint64_t cgroup;
	int32_t pid, tid;
};
