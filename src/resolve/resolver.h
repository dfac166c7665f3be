/*
 * Raw records in, model events out: one path for live capture and for perf.data.
 *
 * Live, everything goes through its queue. Changes to tasks (tasks/change.h) are applied as that
 * drains, so a handler that calls the functions below sees processes as they were at its item's
 * time.
 */
#pragma once

#include "base/io/loop.h"
#include "binary/unwind/unwind.h"
#include "resolve/queue.h"
#include "resolve/tasks/change.h"

struct lb_bpf_walkers;
struct lb_language;
struct lb_resolver;

/* It starts knowing nothing of this host. `catalog` may be cleared between two drains. */
struct lb_error *lb_resolver_new(struct lb_catalog *catalog, struct lb_notes *notes,
				 size_t queue_capacity, struct lb_resolver **resolver);
void lb_resolver_free(struct lb_resolver *resolver);
LB_DEFINE_OWNER(lb_resolver)

/* The records are of this host, now. With `whole_host` they tell of every process. */
void lb_resolver_go_live(struct lb_resolver *resolver, struct lb_loop *loop,
			 struct lb_cgroups *cgroups, bool whole_host);

/*
 * The records are from a file, and in order: they are applied and resolved at once, and the
 * resolver is never advanced, nor its catalog cleared. Takes over `languages`. With
 * `functions_only`, frames get no offsets.
 */
void lb_resolver_use_recording(struct lb_resolver *resolver, struct lb_file_finder *finder,
			       struct lb_language *languages, bool functions_only);
/* Borrows them, until it is given others or NULL. See languages/vm.h. */
void lb_resolver_set_bpf_walkers(struct lb_resolver *resolver, struct lb_bpf_walkers *walkers);
void lb_resolver_set_arch(struct lb_resolver *resolver, enum lb_arch arch);
/* The finder may now give other names in the kernel. */
void lb_resolver_forget_kernel(struct lb_resolver *resolver);

/* The parts that those who feed it work on. They last as long as it does. */
struct lb_queue *lb_resolver_queue(struct lb_resolver *resolver);
struct lb_tasks *lb_resolver_tasks(struct lb_resolver *resolver);
struct lb_files *lb_resolver_files(struct lb_resolver *resolver);
struct lb_catalog *lb_resolver_catalog(struct lb_resolver *resolver);

/* Both take over what the change owns. */
void lb_resolver_apply(struct lb_resolver *resolver, const struct lb_change *change);
/* Applies it when the queue reaches its time. False if the queue is full. */
bool lb_resolver_enqueue(struct lb_resolver *resolver, const struct lb_change *change);

/* Drains the queue up to `horizon`, and lets go of what no later item can need. */
struct lb_error *lb_resolver_advance(struct lb_resolver *resolver, uint64_t horizon);
/* Once the catalog has been cleared: frees the caches of its ids, rather than at their next use. */
void lb_resolver_forget_ids(struct lb_resolver *resolver);

/*
 * Sets the event's time, task, cpu, weight, stack and stack_end, and puts it into `sink`, unless
 * that is NULL. If the stack needs a file that is still being read, a later advance puts it there,
 * so the sink must last as long as the resolver.
 */
struct lb_error *lb_resolve_sample(struct lb_resolver *resolver, const struct lb_sample *sample,
				   struct lb_event *event, struct lb_sink *sink);
/* The same for an access to memory. It also sets the address, the page sizes and the mapping. */
struct lb_error *lb_resolve_access(struct lb_resolver *resolver, const struct lb_sample *sample,
				   struct lb_event *event, struct lb_sink *sink);
/* The same for a signal that kills. The stack is without the frames of the tracing itself. */
struct lb_error *lb_resolve_crash(struct lb_resolver *resolver, const struct lb_sample *sample,
				  struct lb_event *event, struct lb_sink *sink);
/* Likewise for the parts of one wait, which keep their own times and weights. */
struct lb_error *lb_resolve_wait(struct lb_resolver *resolver, const struct lb_sample *sample,
				 struct lb_event *parts, size_t count, struct lb_sink *sink);
/*
 * For a recording. The first gives a digest for the second, and starts to fetch what is known of
 * the sample. Done for several at a time, whatever happens between them, it makes their misses of
 * the CPU's cache overlap.
 */
uint64_t lb_resolver_prefetch(const struct lb_resolver *resolver, const struct lb_sample *sample);
struct lb_error *lb_resolve_prefetched(struct lb_resolver *resolver, const struct lb_sample *sample,
				       uint64_t digest, bool is_access, struct lb_event *event,
				       struct lb_sink *sink);
/* A thread's row in the catalog. `cgroup_id` is 0 where there is none. */
lb_id lb_resolve_task(struct lb_resolver *resolver, pid_t pid, pid_t tid, uint64_t cgroup_id,
		      uint64_t time);
/* The container of a task that is known only by these two, of which the second may be 0. */
lb_id lb_resolve_container(struct lb_resolver *resolver, uint64_t cgroup_id,
			   uint64_t cgroup_namespace);

enum lb_visit {
	LB_EACH_THREAD,
	LB_EACH_PROCESS, /* one of its live threads, the main one if it can */
};

/* Visits the live tasks that records have told of, which are those in the recorded scope. */
struct lb_error *lb_resolver_each(struct lb_resolver *resolver, enum lb_visit which, uint64_t now,
				  struct lb_error *(*visit)(void *context, lb_id task),
				  void *context);

/* No sample from before this time is waiting for a file. */
uint64_t lb_resolver_settled(const struct lb_resolver *resolver);
/* When to advance next for their sake, or that of a young runtime; or LB_FOREVER. */
uint64_t lb_resolver_next_look(const struct lb_resolver *resolver);
/*
 * For stacks that are needed at once, outside a drain. Between these two no sample is deferred: the
 * resolver stands still for its files, up to `limit` in all, or until meanwhile() gives false.
 * `stored` asks for a warning if that was not enough.
 */
void lb_resolver_begin_waiting(struct lb_resolver *resolver, uint64_t limit,
			       bool (*meanwhile)(void *context), void *context);
void lb_resolver_end_waiting(struct lb_resolver *resolver, bool stored);

/* Reads the kernel's symbols now, where their first use would be a bad moment. */
void lb_resolver_prepare_kernel(struct lb_resolver *resolver);
/* Records that would have told of changes to the kernel's code may be lost. */
void lb_resolver_miss_kernel_changes(struct lb_resolver *resolver);
/* Call it as soon as a process maps a file as code. Gives when to advance next, or LB_FOREVER. */
uint64_t lb_resolver_see_code_file(struct lb_resolver *resolver, const struct lb_file *file);
/* Call it as soon as a process maps anonymous code, while its files can still be reached. */
void lb_resolver_see_anonymous_code(struct lb_resolver *resolver, pid_t pid, pid_t tid);
/*
 * Closes what was held open for the names of that code, once the process has ended. False where it
 * must be asked again, since that is still in use.
 */
bool lb_resolver_let_go(struct lb_resolver *resolver, pid_t pid, uint64_t exit_time);
