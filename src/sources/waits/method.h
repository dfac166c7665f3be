/* The two ways of seeing waits, behind the one source in waits.c. */
#pragma once

#include "base/clock.h"
#include "capture/sampler/sampler.h"

/* However often harvests come, counters and waiting threads are looked at no more than this. */
#define LB_WAITS_POLL (100 * LB_MILLISECOND)

/* As struct lb_source, except where a comment says otherwise. */
struct lb_waits_method {
	const char *name;
	/* A failure leaves no sampler behind. */
	struct lb_error *(*open)(struct lb_capture *capture, void **state);
	void (*close)(void *state);
	/* `poll` is true at most once in every LB_WAITS_POLL. */
	struct lb_error *(*harvest)(void *state, uint64_t now, bool poll);
	struct lb_error *(*tick)(void *state, uint64_t now);
	/* Only the waits whose start lies within `began`. */
	struct lb_error *(*ongoing)(void *state, uint64_t now, struct lb_range began,
				    struct lb_sink *sink);
	void (*pause)(void *state, bool paused);
};

extern const struct lb_waits_method lb_waits_by_bpf;
extern const struct lb_waits_method lb_waits_by_switches;

/* Loads and attaches the BPF program, with a scope that holds nobody, and removes it again. */
struct lb_error *lb_waits_try_bpf(const struct lb_scope *scope, struct lb_bpf_filter *filter);
/* The rings that the BPF program writes to, without their handlers. */
struct lb_sampler_spec lb_waits_sampler_spec(void);
