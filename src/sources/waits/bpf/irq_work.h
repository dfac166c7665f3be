/*
 * Runs BPF in a thread that has just got a CPU, on kernels that have no tracepoint there.
 *
 * A kprobe could, but every switch of the host would pay for it. Instead the program writes, at
 * the switch, to a ring that wakes its readers at each record. The kernel does that by sending its
 * own CPU an interrupt (irq_work), which has a tracepoint. Interrupts are off until the switch is
 * complete, so it comes in the new thread, still inside the scheduler. Nobody reads these rings.
 */
#pragma once

#include "capture/context.h"
#include "capture/sampler/rings.h"

struct bpf_map;

/* Keeps `map` filled with a ring for each CPU that is online. Zero `rings` before the first call.
 */
struct lb_error *lb_waits_irq_work_sync(struct lb_rings *rings, const struct lb_capture *capture,
					const struct bpf_map *map);
