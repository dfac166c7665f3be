/*
 * Moves a sampler's records from its rings to the queue, and turns its losses into gaps.
 *
 * The kernel is not paused for this, since it drops samples while it is. It may therefore overwrite
 * a record that is being read: each is copied to the queue first, and committed only once the ring
 * says that it was whole. Only a ring that laps the reader outright is paused.
 *
 * A busy host's stacks fit in no cache, so the queue would double their trips to memory. A BPF
 * program's sample therefore stays in a ring that has room, and is copied and checked in its turn.
 * Meanwhile the program is told that its rings are smaller by that much.
 */
#pragma once

#include "capture/sampler/sampler.h"

/* The bytes that wait in its rings. The next two read only the rings that had any. */
uint64_t lb_sampler_look(struct lb_sampler *sampler);
/* Tells of each record, and leaves it there. A time may be wrong. */
typedef void lb_record_weigher(void *context, uint64_t time, size_t size);
void lb_sampler_preview(struct lb_sampler *sampler, lb_record_weigher *weigh, void *context);
/*
 * Queues the records up to `horizon`, which may be LB_FOREVER. With `may_leave`, the caller goes on
 * to drain the queue up to `now`, and then ends the harvest.
 */
struct lb_error *lb_sampler_harvest(struct lb_sampler *sampler, uint64_t now, uint64_t horizon,
				    bool may_leave);
struct lb_error *lb_sampler_end_harvest(struct lb_sampler *sampler);
