/* Turns what the BPF program saw of one wait into the model's events. */
#pragma once

#include "sources/waits/bpf/abi.h"
#include "sources/waits/bpf/waker_stacks.h"

/*
 * `sample` gives the thread and its stacks. A wait whose sleep and whose time in the queue each
 * reach `threshold` is two events; a shorter part is sampled, or counted with the other.
 * `wakers` is NULL for a wait that is ongoing.
 */
struct lb_error *lb_waits_emit(struct lb_resolver *resolver, const struct lb_sample *sample,
			       const struct lb_waits_record *record, uint64_t threshold,
			       const struct lb_waker_stacks *wakers, struct lb_sink *sink);
/*
 * Loading the program and opening the other sources takes a while, and the recording starts only
 * then. False if too little of the wait is left after `start`.
 */
bool lb_waits_cut(struct lb_waits_record *record, uint64_t start, uint64_t threshold);
/* For a wait with no end: if it was first seen during `starting`, it starts where that does. */
void lb_waits_backdate(struct lb_waits_record *record, struct lb_range starting);
