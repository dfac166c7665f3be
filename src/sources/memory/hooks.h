/* Loads hooks.bpf.c, and attaches what the kernel has a place for. */
#pragma once

#include "capture/bpf/filter.h"
#include "sources/memory/abi.h"

/* No other architecture has tracepoints for page faults. */
#ifdef __x86_64__
#define LB_CAN_SAMPLE_TOUCHES true
#else
#define LB_CAN_SAMPLE_TOUCHES false
#endif

struct lb_memory_hooks {
	struct lookback_memory *skeleton;
	LB_VECTOR(struct bpf_link *) links;
	uint64_t salt;
	/* The program's. */
	volatile uint32_t *unsampled;
	const volatile uint64_t *reclaims_booked, *reclaims_lost;
	int reclaims;
};

/* Times reclaim. Start with all zeroes, and close it after a failure too. */
struct lb_error *lb_memory_hooks_open(struct lb_memory_hooks *hooks,
				      const struct lb_bpf_filter *filter);
/* Also samples first touches. */
struct lb_error *lb_memory_hooks_sample(struct lb_memory_hooks *hooks);
void lb_memory_hooks_close(struct lb_memory_hooks *hooks);
