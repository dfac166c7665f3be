#include "resolve/resolver.h"

#include "base/clock.h"
#include "base/text.h"
#include "languages/perf_map/live.h"
#include "resolve/files/binary_cache.h"
#include "resolve/kernel/memory_waits.h"
#include "resolve/stacks/deferred_samples.h"
#include "resolve/tasks/task_rows.h"

/* A task still runs, and is sampled, for a while after its EXIT record. */
#define EXIT_GRACE LB_SECOND
#define MAX_TRACING_FRAMES 32
#define RECENT_TASKS 64

struct recent_task {
	uint64_t changes;
	uint64_t cgroup_id;
	pid_t pid, tid;
	struct lb_thread *thread; /* NULL without memory */
	lb_id task;
};

struct lb_resolver {
	struct lb_catalog *catalog;
	struct lb_queue queue;
	struct lb_files files;
	struct lb_tasks tasks;
	struct lb_pipeline pipeline;
	struct lb_vms vms;
	struct lb_tenant_finder tenants;
	struct lb_deferred_samples deferred;
	bool is_advancing;
	struct recent_task recent[RECENT_TASKS];
	char unread[128]; /* the first file that a stack lacked since lb_resolver_begin_waiting() */
};

struct lb_error *lb_resolver_new(struct lb_catalog *catalog, struct lb_notes *notes,
				 size_t queue_capacity, struct lb_resolver **made)
{
	LB_OWNED(lb_resolver) resolver = calloc(1, sizeof(*resolver));

	if (!resolver)
		return lb_error_no_memory();
	resolver->catalog = catalog;
	resolver->deferred = (struct lb_deferred_samples){&resolver->pipeline, &resolver->tasks};
	lb_files_init(&resolver->files, &resolver->pipeline.unnamed);
	LB_TRY(lb_pipeline_init(&resolver->pipeline, catalog, notes));
	LB_TRY(lb_queue_init(&resolver->queue, queue_capacity));
	*made = LB_STEAL(resolver);
	return NULL;
}

static lb_tenant_id find_tenant(struct lb_tenant_finder *finder, pid_t pid, pid_t tid)
{
	return lb_tenant_of_live_thread(
		&LB_CONTAINER_OF(finder, struct lb_resolver, tenants)->tasks, pid, tid);
}

void lb_resolver_go_live(struct lb_resolver *resolver, struct lb_loop *loop,
			 struct lb_cgroups *cgroups, bool whole_host)
{
	struct lb_pipeline *pipeline = &resolver->pipeline;

	pipeline->late_replies = &resolver->files.parsers.late_replies;
	lb_share_lookups(resolver->files.tenants = &resolver->tenants);
	resolver->tenants.find = find_tenant;
	pipeline->arch = LB_ARCH_NATIVE;
	resolver->vms =
		(struct lb_vms){&resolver->tasks, &resolver->files.deadline, &pipeline->unnamed};
	lb_vms_init(pipeline->vms = &resolver->vms);
	/* An image holds a process's memory, and a whole host has other people's. */
	if (!whole_host)
		lb_vms_allow_images(&resolver->vms);
	pipeline->cache.mask /= 2; /* the half that is never touched costs no memory */
	pipeline->kernel.is_ours = resolver->files.vdso_is_ours = true;
	pipeline->kernel.names.hears_of_all_bpf = whole_host;
	resolver->tasks.cgroups.host = cgroups;
	resolver->tasks.namespaces.hosts = lb_host_cgroup_namespace();
	lb_note_error_as(pipeline->notes, LB_NOTE_HOST,
			 lb_error_prefix(lb_live_perf_maps_new(
						 loop, &resolver->files.parsers, &resolver->tenants,
						 &pipeline->unnamed, &pipeline->languages),
					 "JIT-compiled code has no names"));
}

void lb_resolver_use_recording(struct lb_resolver *resolver, struct lb_file_finder *finder,
			       struct lb_language *languages, bool functions_only)
{
	struct lb_pipeline *pipeline = &resolver->pipeline;

	pipeline->is_recording = resolver->tasks.cgroups.ids_work = true;
	pipeline->languages = languages;
	pipeline->kernel.finder = resolver->files.finder = finder;
	pipeline->kernel.functions_only = pipeline->native.functions_only = functions_only;
}

void lb_resolver_set_bpf_walkers(struct lb_resolver *resolver, struct lb_bpf_walkers *walkers)
{
	lb_vms_set_walkers(&resolver->vms, walkers);
}

void lb_resolver_set_arch(struct lb_resolver *resolver, enum lb_arch arch)
{
	resolver->pipeline.arch = arch;
}

struct lb_queue *lb_resolver_queue(struct lb_resolver *resolver)
{
	return &resolver->queue;
}

struct lb_tasks *lb_resolver_tasks(struct lb_resolver *resolver)
{
	return &resolver->tasks;
}

struct lb_files *lb_resolver_files(struct lb_resolver *resolver)
{
	return &resolver->files;
}

struct lb_catalog *lb_resolver_catalog(struct lb_resolver *resolver)
{
	return resolver->catalog;
}

void lb_resolver_forget_ids(struct lb_resolver *resolver)
{
	lb_native_frames_forget(&resolver->pipeline.native);
	lb_kernel_forget_frames(&resolver->pipeline.kernel);
}

void lb_resolver_apply(struct lb_resolver *resolver, const struct lb_change *change)
{
	if (change->kind == LB_CHANGE_KERNEL_SYMBOL)
		lb_kernel_change_symbol(&resolver->pipeline.kernel, change->range.start,
					change->range.end, change->text);
	else
		lb_change_apply(&resolver->tasks, change);
	lb_change_release(change);
}

static struct lb_error *apply_queued(void *resolver, const void *change, size_t size)
{
	lb_resolver_apply(resolver, change);
	return NULL;
}

bool lb_resolver_enqueue(struct lb_resolver *resolver, const struct lb_change *change)
{
	if (lb_queue_push(&resolver->queue, change->time, change, sizeof(*change), apply_queued,
			  resolver))
		return true;
	lb_change_release(change);
	return false;
}

void lb_resolver_free(struct lb_resolver *resolver)
{
	if (!resolver)
		return;
	if (resolver->files.tenants)
		lb_share_lookups(NULL);
	lb_deferred_samples_release(&resolver->deferred);
	lb_vector_for_each(entry, &resolver->queue.entries)
		if (entry->handler == apply_queued)
			lb_change_release((const void *)(resolver->queue.space + entry->offset));
	lb_queue_release(&resolver->queue);
	lb_vms_release(&resolver->vms);
	lb_tasks_release(&resolver->tasks);
	lb_files_release(&resolver->files);
	lb_pipeline_release(&resolver->pipeline);
	free(resolver);
}

struct lb_error *lb_resolver_advance(struct lb_resolver *resolver, uint64_t horizon)
{
	lb_binary_cache_trim(&resolver->files, horizon, resolver->deferred.batch);
	lb_cgroup_paths_trim(&resolver->tasks.cgroups, horizon);
	lb_kernel_names_advance(&resolver->pipeline.kernel.names, horizon);
	for (struct lb_language *each = resolver->pipeline.languages; each; each = each->next)
		each->advance(each, &resolver->tasks.processes, resolver->deferred.batch);
	lb_note_error(
		resolver->pipeline.notes,
		lb_deferred_samples_retry(&resolver->deferred, resolver->files.deadline.arrivals));
	resolver->is_advancing = true;

	struct lb_error *error = lb_queue_drain(&resolver->queue, horizon);

	resolver->is_advancing = false;
	lb_error_keep_first(&error, lb_deferred_samples_run(&resolver->deferred));
	lb_vms_advance(&resolver->vms, horizon, lb_resolver_settled(resolver));
	lb_pipeline_report_unnamed(&resolver->pipeline, 0);
	lb_file_deadline_renew(&resolver->files.deadline);
	lb_tasks_reap(&resolver->tasks, lb_sub_or_zero(horizon, EXIT_GRACE));
	return error ? error : lb_catalog_check(resolver->catalog);
}

lb_id lb_resolve_task(struct lb_resolver *resolver, pid_t pid, pid_t tid, uint64_t cgroup_id,
		      uint64_t time)
{
	return lb_task_row(&resolver->tasks, resolver->catalog,
			   lb_tasks_inspect(&resolver->tasks, pid, tid, time), cgroup_id, time);
}

lb_id lb_resolve_container(struct lb_resolver *resolver, uint64_t cgroup_id,
			   uint64_t cgroup_namespace)
{
	struct lb_namespaces *all = &resolver->tasks.namespaces;
	const struct lb_cgroup *cgroup = lb_cgroup_paths_get(&resolver->tasks.cgroups, cgroup_id);

	return lb_identify_container(all, lb_namespace_by_inode(all, cgroup_namespace, cgroup),
				     cgroup, resolver->catalog);
}

/* In a recording, only a record can change what was found for the thread's last sample. */
static inline const struct recent_task *task_of(struct lb_resolver *resolver,
						const struct lb_sample *sample)
{
	struct recent_task *recent = &resolver->recent[(uint32_t)sample->tid % RECENT_TASKS];
	struct lb_tasks *tasks = &resolver->tasks;

	if (resolver->pipeline.is_recording && recent->thread &&
	    recent->changes == tasks->changes && recent->tid == sample->tid &&
	    recent->pid == sample->pid && recent->cgroup_id == sample->cgroup_id)
		return recent;

	struct lb_thread *thread = lb_tasks_inspect(tasks, sample->pid, sample->tid, sample->time);
	lb_id task = lb_task_row(tasks, resolver->catalog, thread, sample->cgroup_id, sample->time);

	*recent = (struct recent_task){
		tasks->changes, sample->cgroup_id, sample->pid, sample->tid, thread, task};
	lb_pipeline_report_unnamed(&resolver->pipeline, 0);
	return recent;
}

/* A sample on its way to being an event. */
struct resolved {
	struct lb_thread *thread;
	lb_id task;
	struct lb_built_stack built;
};

struct single_run {
	struct lb_pipeline *pipeline;
	const struct lb_sample *sample;
	struct resolved *resolved;
};

static void build_single(void *context)
{
	const struct single_run *run = context;

	lb_pipeline_build(run->pipeline, run->resolved->thread, run->sample, 0,
			  &run->resolved->built);
}

/* `can_wait` if it has a sink, and so can share a run with the rest of its harvest. */
static inline void resolve(struct lb_resolver *resolver, const struct lb_sample *sample,
			   uint64_t digest, bool can_wait, struct resolved *resolved)
{
	const struct recent_task *recent = task_of(resolver, sample);

	*resolved = (struct resolved){recent->thread, recent->task};
	if (resolved->thread)
		lb_pipeline_build(&resolver->pipeline, resolved->thread, sample, digest,
				  &resolved->built);
	if (resolved->built.needs_run && !(can_wait && resolver->is_advancing))
		lb_vms_run(&resolver->vms, build_single,
			   &(struct single_run){&resolver->pipeline, sample, resolved});
	lb_pipeline_report_unnamed(&resolver->pipeline, resolved->task);
}

static void describe_access(struct lb_resolver *resolver, const struct lb_sample *sample,
			    const struct lb_thread *thread, struct lb_event *event)
{
	event->at[LB_COL_ADDRESS] = sample->address;
	event->at[LB_COL_PAGE_SIZE] = sample->data_page_size;
	event->at[LB_COL_CODE_PAGE_SIZE] = sample->code_page_size;
	if (!thread)
		return;

	const struct lb_mapping *code = lb_mappings_find(thread->process->code, sample->address);
	const struct lb_mapping *data = lb_mappings_find(thread->process->data, sample->address);
	const struct lb_mapping *newest = !data || (code && code->time >= data->time) ? code : data;

	if (newest)
		event->at[LB_COL_MAPPING] = lb_add_string(resolver->catalog, newest->file->path);
}

/* The frames inside the function that has the hook are the tracing's own. */
static lb_id without_tracing(const struct lb_catalog *catalog, lb_id whole)
{
	lb_id stack = whole;

	for (int depth = 0; stack && depth < MAX_TRACING_FRAMES; depth++) {
		const struct lb_stack *row = lb_get_stack(catalog, stack);
		const struct lb_frame *frame = lb_get_frame(catalog, row->frame);
		const char *name = lb_get_string(catalog, frame->function);

		if (lb_get_module(catalog, frame->module)->kind != LB_MODULE_KERNEL)
			break;
		if (strcmp(name, "__schedule") == 0 || strcmp(name, "schedule_tail") == 0 ||
		    strcmp(name, "get_signal") == 0 || strcmp(name, "try_to_wake_up") == 0)
			return stack;
		stack = row->caller;
	}
	return whole;
}

static inline struct lb_error *hand_on(struct lb_resolver *resolver, const struct lb_sample *sample,
				       const struct resolved *resolved, struct lb_event *event,
				       struct lb_sink *sink)
{
	const char *awaited = resolved->built.awaited;

	event->at[LB_COL_CPU] = sample->cpu == LB_NO_CPU ? LB_ABSENT : sample->cpu;
	event->at[LB_COL_TASK] = resolved->task;
	event->at[LB_COL_STACK] = resolved->built.stack;
	event->at[LB_COL_STACK_END] = resolved->built.end;
	if (resolved->built.activity.kind)
		lb_put_activity(resolver->catalog, &resolver->tasks, sample,
				&resolved->built.activity, event);
	if (resolved->built.needs_run) {
		if (lb_keep_for_run(&resolver->deferred, sample, resolved->thread->process, event,
				    sink))
			return NULL;
		event->at[LB_COL_STACK_END] = LB_END_NO_USER_STACK;
	} else if (awaited && resolver->files.deadline.meanwhile) {
		if (!resolver->unread[0])
			lb_copy_text(resolver->unread, sizeof(resolver->unread), awaited);
	} else if (awaited && sink &&
		   lb_defer_sample(&resolver->deferred, sample, resolved->thread->process, awaited,
				   event, sink)) {
		return NULL;
	}
	return sink ? lb_sink_put(sink, event) : NULL;
}

struct lb_error *lb_resolve_prefetched(struct lb_resolver *resolver, const struct lb_sample *sample,
				       uint64_t digest, bool is_access, struct lb_event *event,
				       struct lb_sink *sink)
{
	struct resolved resolved;

	resolve(resolver, sample, digest, sink, &resolved);
	event->at[LB_COL_TIME] = sample->time;
	event->at[LB_COL_WEIGHT] = sample->period;
	if (is_access)
		describe_access(resolver, sample, resolved.thread, event);
	return hand_on(resolver, sample, &resolved, event, sink);
}

uint64_t lb_resolver_prefetch(const struct lb_resolver *resolver, const struct lb_sample *sample)
{
	return lb_pipeline_prefetch(&resolver->pipeline, sample);
}

struct lb_error *lb_resolve_sample(struct lb_resolver *resolver, const struct lb_sample *sample,
				   struct lb_event *event, struct lb_sink *sink)
{
	return lb_resolve_prefetched(resolver, sample, 0, false, event, sink);
}

struct lb_error *lb_resolve_access(struct lb_resolver *resolver, const struct lb_sample *sample,
				   struct lb_event *event, struct lb_sink *sink)
{
	return lb_resolve_prefetched(resolver, sample, 0, true, event, sink);
}

struct lb_error *lb_resolve_crash(struct lb_resolver *resolver, const struct lb_sample *sample,
				  struct lb_event *event, struct lb_sink *sink)
{
	struct resolved resolved;

	resolve(resolver, sample, 0, sink, &resolved);
	resolved.built.stack = without_tracing(resolver->catalog, resolved.built.stack);
	event->at[LB_COL_TIME] = sample->time;
	event->at[LB_COL_WEIGHT] = 1;
	return hand_on(resolver, sample, &resolved, event, sink);
}

struct lb_error *lb_resolve_wait(struct lb_resolver *resolver, const struct lb_sample *sample,
				 struct lb_event *parts, size_t count, struct lb_sink *sink)
{
	struct lb_sample wait = *sample;

	wait.is_wait = true;

	struct resolved resolved;

	resolve(resolver, &wait, 0, sink, &resolved);
	resolved.built.stack = without_tracing(resolver->catalog, resolved.built.stack);
	for (size_t i = 0; i < count; i++) {
		lb_put_memory_target(resolver->catalog, resolved.built.stack, &parts[i]);
		LB_TRY(hand_on(resolver, &wait, &resolved, &parts[i], sink));
	}
	return NULL;
}

struct lb_error *lb_resolver_each(struct lb_resolver *resolver, enum lb_visit which, uint64_t now,
				  struct lb_error *(*visit)(void *context, lb_id task),
				  void *context)
{
	/* A list first, since a visitor may add threads to the table. */
	LB_CLEANUP(lb_vector_release) lb_task_rows rows = {0};

	if (!lb_list_task_rows(&resolver->tasks, resolver->catalog, which == LB_EACH_PROCESS, now,
			       &rows))
		return lb_error_no_memory();
	lb_vector_for_each(task, &rows)
		LB_TRY(visit(context, *task));
	return NULL;
}

uint64_t lb_resolver_settled(const struct lb_resolver *resolver)
{
	return lb_deferred_samples_oldest(&resolver->deferred);
}

uint64_t lb_resolver_next_look(const struct lb_resolver *resolver)
{
	uint64_t for_files = lb_deferred_samples_next_look(&resolver->deferred);

	return LB_MIN(for_files, resolver->vms.next_look);
}

void lb_resolver_begin_waiting(struct lb_resolver *resolver, uint64_t limit,
			       bool (*meanwhile)(void *context), void *context)
{
	struct lb_file_deadline *deadline = &resolver->files.deadline;

	lb_file_deadline_renew(deadline);
	deadline->left = limit;
	deadline->meanwhile = meanwhile;
	deadline->context = context;
}

void lb_resolver_end_waiting(struct lb_resolver *resolver, bool stored)
{
	if (stored && resolver->unread[0])
		lb_note_unread(&resolver->pipeline.unnamed, resolver->unread);
	resolver->unread[0] = '\0';
	lb_pipeline_report_unnamed(&resolver->pipeline, 0);
	lb_file_deadline_renew(&resolver->files.deadline);
}

void lb_resolver_prepare_kernel(struct lb_resolver *resolver)
{
	lb_kernel_names_prepare(&resolver->pipeline.kernel.names);
}

void lb_resolver_miss_kernel_changes(struct lb_resolver *resolver)
{
	lb_kernel_miss_changes(&resolver->pipeline.kernel);
}

uint64_t lb_resolver_see_code_file(struct lb_resolver *resolver, const struct lb_file *file)
{
	lb_vms_see_file(&resolver->vms, file);
	return resolver->vms.next_look;
}

void lb_resolver_see_anonymous_code(struct lb_resolver *resolver, pid_t pid, pid_t tid)
{
	for (struct lb_language *each = resolver->pipeline.languages; each; each = each->next)
		each->see_anonymous_code(each, pid, tid);
}

bool lb_resolver_let_go(struct lb_resolver *resolver, pid_t pid, uint64_t exit_time)
{
	bool done = true;

	for (struct lb_language *each = resolver->pipeline.languages; each; each = each->next)
		done &= each->let_go(each, pid, exit_time, lb_resolver_settled(resolver));
	return done;
}

void lb_resolver_forget_kernel(struct lb_resolver *resolver)
{
	lb_kernel_forget_frames(&resolver->pipeline.kernel);
}
