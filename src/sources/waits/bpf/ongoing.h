/* The waits that the BPF program is still timing, with stacks read from outside their threads. */
#pragma once

#include "capture/context.h"
#include "sources/waits/bpf/program.h"

struct lb_waits_listing {
	struct lb_capture *capture;
	struct lookback_waits *skeleton;
	struct lb_sink *sink;
	uint64_t now;
	struct lb_range began;
	/* Waits that are timed from before the end of this really began before its start. */
	struct lb_range starting;
};

struct lb_error *lb_waits_list_ongoing(const struct lb_waits_listing *listing);
