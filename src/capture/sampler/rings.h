/*
 * One perf event on every target of the scope, feeding one ring on each CPU. It follows the scope
 * and the CPUs as they change.
 *
 * Each ring belongs to an idle event on the recorder itself, so it outlives the targets, which
 * only direct their output into it.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/io/loop.h"
#include "capture/scope/scope.h"
#include "ring/kernel.h"

struct lb_attached_event {
	int fd;
	uint64_t cgroup_id;
};

struct lb_cpu_ring {
	struct lb_kernel_ring ring; /* ring.data is NULL until the CPU has been online */
	struct lb_watch watch;
	struct lb_rings *owner;
	int fd;
	uint64_t incarnation;	/* of the CPU, when its events were opened */
	uint64_t scope_version; /* likewise */
	LB_VECTOR(struct lb_attached_event) events;
};

enum lb_wakeup {
	LB_WAKE_EACH_QUARTER, /* of the ring that is written */
	LB_WAKE_AT_ONCE,
	LB_WAKE_WHEN_ASKED, /* by a BPF program; and once a lap, which cannot be turned off */
	LB_WAKE_NEVER,
};

struct lb_rings {
	/* Set these, and zero the rest. */
	struct perf_event_attr attr; /* write_backward chooses the kind of ring */
	size_t size;		     /* a power of two; halved while the kernel refuses it */
	size_t max_record;
	const char *filter; /* optional */
	enum lb_wakeup wakeup;
	bool host_wide;	     /* one event on each CPU, whatever the scope: for BPF output */
	bool has_one_writer; /* see ring/kernel.h */
	/* With LB_WAKE_WHEN_ASKED: the map that gets the output events, and their place in it. */
	int outputs;
	uint32_t sampler;
	/* Optional with those: one more event on each CPU, which runs `program`. */
	struct perf_event_attr trigger;
	int program;
	struct lb_loop *loop;
	struct lb_error *(*woken)(struct lb_rings *rings, struct lb_cpu_ring *cpu);

	struct lb_cpu_ring *cpus;
	size_t cpu_count;
	bool paused;
};

/* Opens what is missing, and closes what has left the scope. `incarnations` is by CPU. */
struct lb_error *lb_rings_sync(struct lb_rings *rings, const struct lb_scope *scope,
			       const uint64_t *incarnations, size_t cpu_count);
void lb_rings_pause(struct lb_rings *rings, bool paused);
void lb_cpu_ring_pause(const struct lb_cpu_ring *cpu, bool paused);
/* Gives its sampling events the owner's attr.sample_period, which holds from the time that it
 * returns. */
uint64_t lb_cpu_ring_renew_period(const struct lb_cpu_ring *cpu);
void lb_rings_close(struct lb_rings *rings);
