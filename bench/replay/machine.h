/*
 * The simulated machine. The linker's --wrap puts it in place of the count of CPUs, the opening of
 * perf events and the BPF program for waits. Its rings are shared memory that another process
 * writes as the kernel would.
 */
#pragma once

#include "capture/bpf/sample_abi.h"
#include "capture/sampler/rings.h"

struct machine {
	unsigned cpus;
	uint64_t ring_bytes;
	/* As the recorder opened them. */
	struct lb_rings *clock, *waits, *faults, *processes;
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

/* False where a forward ring has no room. `size` is without the header. */
bool begin_record(struct draft *draft, struct lb_cpu_ring *cpu, uint32_t type, uint16_t misc,
		  size_t size);
void put_bytes(struct draft *draft, const void *bytes, size_t size);
void publish(const struct draft *draft);
