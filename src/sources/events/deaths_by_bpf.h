/*
 * The scope's crashes and OOM victims, from a BPF program. The OOM killer runs in whichever task
 * asked for memory, where a perf event on the scope would miss it.
 */
#pragma once

#include "capture/context.h"
#include "sources/events/deaths_abi.h"

struct lb_bpf_deaths;

/* Borrows `capture`. Crashes go to the sampler LB_BPF_CRASHES, with the signal as 8 own bytes. */
struct lb_error *lb_bpf_deaths_open(struct lb_capture *capture, struct lb_bpf_deaths **deaths);
/* Queues each new struct lb_oom_victim for `handler`. Losses are gaps. */
struct lb_error *lb_bpf_deaths_harvest(struct lb_bpf_deaths *deaths, uint64_t now,
				       lb_queue_handler *handler, void *context);
void lb_bpf_deaths_free(struct lb_bpf_deaths *deaths);
LB_DEFINE_OWNER(lb_bpf_deaths)
