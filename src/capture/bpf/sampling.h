/* The program for the sampling events (sampling.bpf.c), and the maps that all samples go through.
 */
#pragma once

#include "capture/bpf/filter.h"
#include "capture/bpf/sample_abi.h"
#include "capture/bpf/walkers.h"

struct lb_bpf_sampling {
	struct lookback_sample *skeleton;
	volatile struct lb_bpf_control *controls; /* by enum lb_bpf_sampler */
	/* Descriptors, of which the skeleton is the owner. */
	int program, outputs, refusals, tenant_roots;
	struct lb_bpf_walk_table walks;
};

/* Programs that are loaded with `filter` afterward share its maps. Close it after a failure too. */
struct lb_error *lb_bpf_sampling_open(struct lb_bpf_sampling *sampling,
				      struct lb_bpf_filter *filter);
void lb_bpf_sampling_close(struct lb_bpf_sampling *sampling);
