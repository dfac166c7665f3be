/* Reads the BPF program's totals, which are by cgroup, and reports them by container. */
#pragma once

#include "sources/waits/bpf/program.h"
#include "sources/waits/container_totals.h"

/* Set `skeleton` and `totals.capture`, and zero the rest. */
struct lb_waits_accounts {
	struct lookback_waits *skeleton;
	struct lb_waits_totals totals;
	struct lb_waits_status status;
	uint64_t read_at;
	bool near_pause; /* what was lost since the last reading was lost to a pause */
	/* Room for one reading. */
	uint64_t keys[LB_BPF_MAX_CGROUPS];
	struct lb_waits_account values[LB_BPF_MAX_CGROUPS];
};

/* Must run in the resolver's queue, since it resolves tasks. */
struct lb_error *lb_waits_accounts_read(struct lb_waits_accounts *accounts, uint64_t now);
void lb_waits_accounts_release(struct lb_waits_accounts *accounts);
