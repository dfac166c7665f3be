/*
 * What follows when the BPF program refuses a process its records, as its tenant has had its share
 * of the ring: what they might have changed is forgotten, for that process alone, and read again
 * from /proc. The tenant gets a gap.
 */
#pragma once

#include "capture/context.h"
#include "capture/processes/bpf/abi.h"
#include "model/tenant.h"

struct lb_refusals {
	struct lb_capture *capture;
	struct lb_tenant_losses losses;
};

/* The refusal lasted until `until`. False if the resolver's queue is full. */
bool lb_refusals_queue(struct lb_refusals *refusals, const struct lb_hook_head *refusal,
		       uint64_t until);
/* After each harvest. */
struct lb_error *lb_refusals_report(struct lb_refusals *refusals);
void lb_refusals_release(struct lb_refusals *refusals);
