/*
 * Process records from BPF, so that no task carries a perf event for their sake.
 *
 * The program (hooks.bpf.c) writes to one ring for all CPUs. A wakeup costs the recorded task more
 * than all else, so the recorder tells the program what it need not hurry for, and the other
 * records wait for the next harvest. A tenant that would overrun the ring is refused its records,
 * process by process, and a refusal in the ring says so.
 */
#pragma once

#include "capture/context.h"
#include "capture/processes/bpf/abi.h"
#include "capture/processes/bpf/ring.h"

struct lb_hooks;

/* Fails where the kernel lacks the hooks. `woken` is called when the ring should be read. */
struct lb_error *lb_hooks_open(struct lb_capture *capture, struct lb_watch *woken,
			       struct lb_hooks **hooks);
void lb_hooks_free(struct lb_hooks *hooks);
LB_DEFINE_OWNER(lb_hooks)
/* Only finds out whether lb_hooks_open() would have its hooks. */
struct lb_error *lb_hooks_try(const struct lb_bpf_filter *filter);

struct lb_hook_control *lb_hooks_control(const struct lb_hooks *hooks);
/* Each record starts with a struct lb_hook_head. False if some are lost without a refusal. */
bool lb_hooks_read(struct lb_hooks *hooks, lb_bpf_ring_visitor *visit, void *context);
void lb_hooks_peek(const struct lb_hooks *hooks, lb_bpf_ring_visitor *visit, void *context);
/* Whether the kernel may have skipped a hook since the last call. It takes a dozen system calls. */
bool lb_hooks_were_skipped(struct lb_hooks *hooks);
