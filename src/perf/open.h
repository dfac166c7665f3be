/* Opening perf events, and what the kernel lets this process ask for. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/error.h"

/* The system call. `cgroup_fd`, unless it is -1, stands in for `tid`. */
int lb_perf_event_open(const struct perf_event_attr *attr, pid_t tid, int cgroup_fd, int cpu);
/* An event that counts nothing, on our clock, which any user may open where sampling is allowed. */
struct perf_event_attr lb_perf_dummy(void);

struct lb_perf_abilities {
	bool kernel; /* samples in the kernel, and its stacks */
	bool namespace_records;
	bool cgroup_ids;
};

/* Fails where even the process's own user mode cannot be sampled. */
struct lb_error *lb_perf_probe(struct lb_perf_abilities *abilities);
/* "cannot sample WHAT: ...", with the setting at fault and the fix. */
struct lb_error *lb_perf_refusal(int os_error, const char *what);
