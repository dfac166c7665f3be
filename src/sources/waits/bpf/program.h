/* Fits waits.bpf.c to the running kernel, and starts it. */
#pragma once

#include "capture/bpf/filter.h"
#include "sources/waits/bpf/abi.h"

/* Generated, and in need of the types above. */
#include "sources/lookback_waits.skel.h"

struct lb_waits_program {
	struct lookback_waits *skeleton;
	struct lb_bpf bpf;
};

/* lookback_waits__destroy() is needed even after a failure. */
struct lb_error *lb_waits_program_start(struct lb_waits_program *program, uint64_t threshold,
					const struct lb_scope *scope,
					const struct lb_bpf_filter *filter);
