/*
 * The simulated machine. The linker's --wrap puts it in place of the count of CPUs, the opening of
 * perf events and the BPF programs for waits and process records. Its rings are shared memory that
 * another process writes as the kernel would.
 */
#pragma once

#include "capture/bpf/sample_abi.h"
#include "capture/processes/bpf/hooks.h"
#include "capture/sampler/rings.h"

struct machine {
	unsigned cpus;
	uint64_t ring_bytes;
	/* As the recorder opened them. */
	struct lb_rings *clock, *waits, *faults;
	struct lb_bpf_ring processes;
	int process_wakeups;
	const struct lb_hook_control *hooks;
	volatile struct lb_bpf_control *controls; /* the real map, which the player shares */
};

extern struct machine machine;

/* A record in the making. */
struct draft {
	struct lb_cpu_ring *cpu;
	uint64_t position;
	uint64_t head; /* once it is published */
	bool wakes;
};

/* `size` is without the header. */
void begin_record(struct draft *draft, struct lb_cpu_ring *cpu, uint32_t type, uint16_t misc,
		  size_t size);
void put_bytes(struct draft *draft, const void *bytes, size_t size);
void publish(const struct draft *draft);
/* `record` starts with a struct lb_hook_head. It is dropped where the ring has no room. */
void send_process_record(const void *record, size_t size, bool wakes);
