/* A wait's target in the model's terms. */
#pragma once

#include "resolve/resolver.h"
#include "sources/waits/targets/abi.h"

/* Sets the columns that tell of the target, in a sleep that already has its cause. */
void lb_waits_put_target(struct lb_resolver *resolver, const struct lb_waits_target *target,
			 struct lb_event *sleep);
/* Without BPF: what is certain from /proc/TID/syscall, if the thread is still in that call after
 * it. */
struct lb_waits_target lb_waits_target_from_proc(pid_t pid, uint64_t call, uint64_t first);
