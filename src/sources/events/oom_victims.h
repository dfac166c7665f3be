/*
 * The scope's OOM victims, from a BPF program. The killer runs in whichever task asked for memory,
 * and a perf event on the scope misses it there. One on the whole host would copy out the others.
 */
#pragma once

#include "capture/context.h"
#include "sources/events/oom_abi.h"

struct lb_oom_victims;

/* Borrows `capture`. */
struct lb_error *lb_oom_victims_open(struct lb_capture *capture, struct lb_oom_victims **victims);
/* Follows the scope, and queues each new struct lb_oom_victim for `handler`. Losses are gaps. */
struct lb_error *lb_oom_victims_harvest(struct lb_oom_victims *victims, uint64_t now,
					lb_queue_handler *handler, void *context);
void lb_oom_victims_free(struct lb_oom_victims *victims);
LB_DEFINE_OWNER(lb_oom_victims)
