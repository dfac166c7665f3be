/*
 * Raw records in, model events out: one path for live capture and for perf.data.
 *
 * Everything goes through `queue`. Changes to tasks (change.h) are applied as it drains, so a
 * handler that calls the functions below sees processes as they were at its item's time.
 */
#pragma once

#include "binary/unwind/unwind.h"
#include "resolve/jit.h"
#include "resolve/kernel/frames.h"
#include "resolve/queue.h"
#include "resolve/stacks/deferred_samples.h"
#include "resolve/tasks/tasks.h"

/* Fills in, from a live host, what the records never said about a thread as of `time`. */
struct lb_inspector {
	void (*inspect)(struct lb_inspector *inspector, struct lb_thread *thread, uint64_t time);
};

struct lb_resolver {
	struct lb_catalog *catalog; /* may be cleared between two drains */
	struct lb_notes *notes;
	struct lb_notes unnamed; /* why frames have no names, until it is known whose they are */
	enum lb_arch arch;
	struct lb_inspector *inspector; /* optional */
	bool functions_only;		/* frames get no offsets */

	struct lb_queue queue;
	struct lb_files files;
	struct lb_cgroup_paths cgroups;
	struct lb_tasks tasks;
	struct lb_kernel kernel;
	struct lb_jits jits;
	struct lb_deferred_samples waiting;

	/* For frames.c, for one generation of the catalog. */
	uint64_t generation;
	struct lb_map frame_tags; /* module and binary -> a small number */
	struct lb_map frames;	  /* that number and an offset -> frame id */
	struct lb_map functions;  /* that number and a function's key -> one of its frames */
	uint64_t fleeting_frames; /* counts those named without a binary */
	uint64_t visits;
	struct lb_known_callers *callers; /* optional, and only without a file finder; owned */
};

/* It starts knowing nothing of this host: the caller says what is ours in the members. */
struct lb_error *lb_resolver_new(struct lb_catalog *catalog, struct lb_notes *notes,
				 size_t queue_capacity, struct lb_resolver **resolver);
void lb_resolver_free(struct lb_resolver *resolver);
LB_DEFINE_OWNER(lb_resolver)

/* Once the catalog has been cleared: frees the caches of its ids, rather than at their next use. */
void lb_resolver_forget_ids(struct lb_resolver *resolver);

/* Drains the queue up to `horizon`, and lets go of what no later item can need. */
struct lb_error *lb_resolver_advance(struct lb_resolver *resolver, uint64_t horizon);

/* Sets the event's time, task, cpu, weight, stack and stack_end. Live, see
 * resolve/stacks/deferred_samples.h next. */
void lb_resolve_sample(struct lb_resolver *resolver, const struct lb_sample *sample,
		       struct lb_event *event);
/* Hands on the reasons for missing names since the last call, as those of this task, or of none. */
void lb_resolver_report_unnamed(struct lb_resolver *resolver, lb_id task);
/* Sets its address, page sizes and mapping. */
void lb_resolve_memory(struct lb_resolver *resolver, const struct lb_sample *sample,
		       struct lb_event *event);
/* A thread's row in the catalog. `cgroup_id` is 0 where there is none. */
lb_id lb_resolve_task(struct lb_resolver *resolver, pid_t pid, pid_t tid, uint64_t cgroup_id,
		      uint64_t time);

/* The thread, made as complete as it can be. NULL without memory. */
struct lb_thread *lb_resolver_thread(struct lb_resolver *resolver, pid_t pid, pid_t tid,
				     uint64_t time);

enum lb_visit {
	LB_EACH_THREAD,
	LB_EACH_PROCESS, /* one of its live threads, the main one if it can */
};

/* Visits the live tasks that records have told of, which are those in the recorded scope. */
struct lb_error *lb_resolver_each(struct lb_resolver *resolver, enum lb_visit which, uint64_t now,
				  struct lb_error *(*visit)(void *context, lb_id task),
				  void *context);
