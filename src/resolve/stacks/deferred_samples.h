/*
 * Live samples that await a file which is still being read, while all others go past them.
 *
 * Standing still for a slow file would overrun the rings, and storing the sample at once would lose
 * the names of every program's first moments. So the sample is copied, with its process's mappings
 * as they were, and built again when a file has arrived: it gets the names that it would have got
 * at once. Past LB_LONGEST_WAIT, or without room, it is handed on with unnamed frames and a note.
 *
 * A sample of a virtual machine waits too, but only for the end of its harvest. All of them are
 * then built in one lb_vms_run(), which costs a thread.
 */
#pragma once

#include "resolve/queue.h"
#include "resolve/stacks/pipeline.h"

/* Set the first two and zero the rest. */
struct lb_deferred_samples {
	struct lb_pipeline *pipeline;
	struct lb_tasks *tasks;
	struct lb_deferred_batch *batch; /* NULL while there are none */
	uint64_t oldest;		 /* the earliest of their times */
	uint64_t arrivals;		 /* of files, as of the last retry */
	uint64_t changed_at;		 /* when a file last came, or the first was deferred */
	uint64_t retried_at;
	uint64_t retry_cost;
	bool is_closed;
	struct lb_queue for_run;
	size_t built_in_run;
};

/* False, with a note, if it cannot be deferred: the caller then puts the event into the sink. */
bool lb_defer_sample(struct lb_deferred_samples *deferred, const struct lb_sample *sample,
		     const struct lb_process *process, const char *awaited,
		     const struct lb_event *event, struct lb_sink *sink);
/* For one that needs a run. False without room. The catalog must not be cleared before the next. */
bool lb_keep_for_run(struct lb_deferred_samples *deferred, const struct lb_sample *sample,
		     const struct lb_process *process, const struct lb_event *event,
		     struct lb_sink *sink);
/* Builds those, and hands them on or defers them. */
struct lb_error *lb_deferred_samples_run(struct lb_deferred_samples *deferred);
/* Hands on the events whose wait is over. `arrivals` counts the files that have been read. */
struct lb_error *lb_deferred_samples_retry(struct lb_deferred_samples *deferred, uint64_t arrivals);
/* When to call that next; LB_FOREVER if there are none. */
uint64_t lb_deferred_samples_next_look(const struct lb_deferred_samples *deferred);
/* Drops what waits. */
void lb_deferred_samples_release(struct lb_deferred_samples *deferred);

/* No sample from before this time is waiting. */
static inline uint64_t lb_deferred_samples_oldest(const struct lb_deferred_samples *deferred)
{
	return deferred->batch ? deferred->oldest : UINT64_MAX;
}
