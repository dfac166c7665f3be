/* Turns what the BPF program saw of one wait into the model's events. */
#pragma once

#include "resolve/resolver.h"
#include "sources/waits/bpf/abi.h"

/*
 * `sample` gives the thread and its stacks. A wait whose sleep and whose time in the queue each
 * reach `threshold` is two events; a shorter part is left out or counted with the other.
 */
struct lb_error *lb_waits_emit(struct lb_resolver *resolver, const struct lb_sample *sample,
			       const struct lb_waits_record *record, uint64_t threshold,
			       bool ongoing, struct lb_sink *sink);
/*
 * Loading the program and opening the other sources takes a while, and the recording starts only
 * then. False if less than `threshold` of the wait is left after `start`.
 */
bool lb_waits_cut(struct lb_waits_record *record, uint64_t start, uint64_t threshold);
/* For a wait with no end: if it was first seen during `starting`, it starts where that does. */
void lb_waits_backdate(struct lb_waits_record *record, struct lb_range starting);
