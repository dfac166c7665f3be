#include "resolve/resolver.h"

#include "base/clock.h"
#include "resolve/stacks/live_stacks.h"
#include "resolve/stacks/stacks.h"

/* A task still runs, and is sampled, for a while after its EXIT record. */
#define EXIT_GRACE LB_SECOND
/* How long a cgroup read from /proc is believed, where samples carry no id. */
#define CGROUP_FRESH LB_SECOND
#define MAX_TRACING_FRAMES 8

struct lb_error *lb_resolver_new(struct lb_catalog *catalog, struct lb_notes *notes,
				 size_t queue_capacity, struct lb_resolver **made)
{
	LB_OWNED(lb_resolver) resolver = calloc(1, sizeof(*resolver));

	if (!resolver)
		return lb_error_no_memory();
	resolver->catalog = catalog;
	resolver->notes = resolver->kernel.names.notes = notes;
	resolver->jits.notes = &resolver->unnamed;
	resolver->unnamed.timed = notes && notes->timed;
	resolver->jits.deadline = &resolver->files.deadline;
	lb_files_init(&resolver->files, &resolver->unnamed);
	LB_TRY(lb_queue_init(&resolver->queue, queue_capacity));
	*made = LB_STEAL(resolver);
	return NULL;
}

void lb_resolver_go_live(struct lb_resolver *resolver, struct lb_loop *loop,
			 struct lb_cgroups *cgroups, bool whole_host)
{
	resolver->arch = LB_ARCH_NATIVE;
	resolver->kernel.is_ours = resolver->files.vdso_is_ours = true;
	resolver->kernel.names.hears_of_all_bpf = whole_host;
	resolver->jits.are_ours = true;
	resolver->jits.loop = loop;
	resolver->callers = lb_known_callers_new();
	resolver->tasks.cgroups.host = cgroups;
	resolver->tasks.namespaces.hosts = lb_host_cgroup_namespace();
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
	lb_map_release(&resolver->frame_tags);
	lb_map_release(&resolver->frames);
	lb_map_release(&resolver->functions);
	lb_map_release(&resolver->kernel.frames);
}

void lb_resolver_apply(struct lb_resolver *resolver, const struct lb_change *change)
{
	if (change->kind == LB_CHANGE_KERNEL_SYMBOL)
		lb_kernel_change_symbol(&resolver->kernel, change->range.start, change->range.end,
					change->text);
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
	lb_deferred_samples_release(resolver);
	lb_vector_for_each(entry, &resolver->queue.entries)
		if (entry->handler == apply_queued)
			lb_change_release((const void *)(resolver->queue.space + entry->offset));
	lb_queue_release(&resolver->queue);
	lb_tasks_release(&resolver->tasks);
	lb_files_release(&resolver->files);
	lb_kernel_release(&resolver->kernel);
	lb_jits_release(&resolver->jits);
	lb_resolver_forget_ids(resolver);
	lb_notes_release(&resolver->unnamed);
	free(resolver->callers);
	free(resolver);
}

void lb_resolver_report_unnamed(struct lb_resolver *resolver, lb_id task)
{
	const struct lb_catalog *catalog = resolver->catalog;

	if (!resolver->unnamed.list.count)
		return;

	const struct lb_container *container =
		lb_get_container(catalog, lb_get_task(catalog, task)->container);
	lb_id name = container->owner ? lb_get_container(catalog, container->owner)->name
				      : container->name;

	lb_vector_for_each(each, &resolver->unnamed.list) {
		struct lb_note note = *each;

		note.type = LB_NOTE_NAMES;
		note.owner = name ? (char *)lb_get_string(catalog, name) : NULL;
		lb_notes_add(resolver->notes, &note);
	}
	lb_notes_release(&resolver->unnamed);
}

struct lb_error *lb_resolver_advance(struct lb_resolver *resolver, uint64_t horizon)
{
	lb_files_trim(&resolver->files, horizon);
	lb_cgroup_paths_trim(&resolver->tasks.cgroups, horizon);
	lb_kernel_advance(&resolver->kernel, horizon);
	lb_jits_advance(&resolver->jits, &resolver->tasks, resolver->waiting.waiters);
	lb_note_error(resolver->notes, lb_deferred_samples_tend(resolver));

	struct lb_error *error = lb_queue_drain(&resolver->queue, horizon);

	lb_resolver_report_unnamed(resolver, 0);
	lb_file_deadline_renew(&resolver->files.deadline);
	lb_tasks_reap(&resolver->tasks, lb_sub_or_zero(horizon, EXIT_GRACE));
	return error ? error : lb_catalog_check(resolver->catalog);
}

/* The cgroup by /proc, for when the sample has no id, or one whose path cannot be had. */
static struct lb_cgroup *ask_for_cgroup(struct lb_cgroup_paths *paths, struct lb_thread *thread,
					uint64_t time)
{
	struct lb_cgroup *cgroup = lb_cgroup_paths_get(paths, thread->cgroup);

	if (thread->exit_time || (cgroup && time < thread->cgroup_time + CGROUP_FRESH))
		return cgroup;

	uint64_t key = lb_cgroup_paths_of_task(paths, thread->tid);

	thread->cgroup_time = time;
	if (key)
		thread->cgroup = key;
	return lb_cgroup_paths_get(paths, thread->cgroup);
}

static struct lb_cgroup *find_cgroup(struct lb_cgroup_paths *paths, struct lb_thread *thread,
				     uint64_t id, uint64_t time)
{
	struct lb_cgroup *cgroup = lb_cgroup_key_is_id(id) ? lb_cgroup_paths_get(paths, id) : NULL;

	if (cgroup) {
		thread->cgroup = id;
		thread->cgroup_time = time;
		return cgroup;
	}
	cgroup = ask_for_cgroup(paths, thread, time);
	/* /proc tells of now. Where the sample shows that the task was elsewhere, it wins. */
	if (lb_cgroup_key_is_id(id) && thread->cgroup != id)
		return NULL;
	if (id == LB_ROOT_CGROUP_ID && paths->ids_work &&
	    (!cgroup || lb_cgroup_key_is_id(thread->cgroup)))
		return lb_cgroup_paths_get(paths, lb_cgroup_paths_add(paths, id, "/"));
	return cgroup;
}

/*
 * Late in its exit a thread has no id, or has outlived what we knew of it, and /proc no longer
 * shows its namespace. Its process or its cgroup still tells.
 */
static struct lb_namespace *namespace_of(const struct lb_tasks *tasks,
					 const struct lb_thread *thread,
					 const struct lb_cgroup *cgroup)
{
	if (thread->space)
		return thread->space;

	const struct lb_thread *main =
		lb_tasks_find(tasks, thread->process->pid, thread->process->pid);

	return main && main->space ? main->space
				   : lb_namespace_of_cgroup(&tasks->namespaces, cgroup);
}

static lb_id task_of(struct lb_resolver *resolver, struct lb_thread *thread,
		     const struct lb_cgroup *cgroup)
{
	struct lb_catalog *catalog = resolver->catalog;
	const struct lb_process *process = thread->process;
	struct lb_namespace *space = namespace_of(&resolver->tasks, thread, cgroup);
	uint64_t cgroup_version = cgroup ? cgroup->version : 0;
	uint64_t instance = space ? space->instance : 0;

	if (thread->task && thread->task_generation == catalog->generation &&
	    thread->task_cgroup_version == cgroup_version && thread->task_instance == instance &&
	    thread->task_renames == process->renames)
		return thread->task;

	struct lb_task task = {
		.cid = space ? space->inode : 0,
		.pid = process->pid,
		.tid = thread->tid,
		.comm = lb_add_string(catalog, thread->comm),
		.process_name = lb_add_string(catalog, process->name),
		.container =
			lb_identify_container(&resolver->tasks.namespaces, space, cgroup, catalog),
		.cgroup = cgroup ? lb_add_string(catalog, cgroup->path) : 0,
	};

	thread->task_generation = catalog->generation;
	thread->task_cgroup_version = cgroup_version;
	thread->task_instance = instance;
	thread->task_renames = process->renames;
	return thread->task = lb_add_task(catalog, task);
}

static lb_id task_at(struct lb_resolver *resolver, struct lb_thread *thread, uint64_t cgroup_id,
		     uint64_t time)
{
	if (!thread)
		return 0;
	return task_of(resolver, thread,
		       find_cgroup(&resolver->tasks.cgroups, thread, cgroup_id, time));
}

lb_id lb_resolve_task(struct lb_resolver *resolver, pid_t pid, pid_t tid, uint64_t cgroup_id,
		      uint64_t time)
{
	return task_at(resolver, lb_tasks_inspect(&resolver->tasks, pid, tid, time), cgroup_id,
		       time);
}

static void resolve(struct lb_resolver *resolver, const struct lb_sample *sample,
		    struct lb_event *event)
{
	struct lb_thread *thread =
		lb_tasks_inspect(&resolver->tasks, sample->pid, sample->tid, sample->time);

	if (!resolver->files.deadline.meanwhile)
		resolver->files.deadline.missing[0] = '\0';
	event->at[LB_COL_CPU] = sample->cpu == LB_NO_CPU ? LB_ABSENT : sample->cpu;
	event->at[LB_COL_TASK] = task_at(resolver, thread, sample->cgroup_id, sample->time);
	lb_resolver_report_unnamed(resolver, 0);
	if (thread)
		lb_resolve_stack(resolver, thread, sample, event);
	lb_resolver_report_unnamed(resolver, event->at[LB_COL_TASK]);
}

static void resolve_memory(struct lb_resolver *resolver, const struct lb_sample *sample,
			   struct lb_event *event)
{
	const struct lb_thread *thread = lb_tasks_find(&resolver->tasks, sample->pid, sample->tid);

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

/* The frames inside __schedule are the tracing's own. */
static lb_id without_tracing(const struct lb_catalog *catalog, lb_id whole)
{
	lb_id stack = whole;

	for (int depth = 0; stack && depth < MAX_TRACING_FRAMES; depth++) {
		const struct lb_stack *row = lb_get_stack(catalog, stack);
		const struct lb_frame *frame = lb_get_frame(catalog, row->frame);
		const char *name = lb_get_string(catalog, frame->function);

		if (lb_get_module(catalog, frame->module)->kind != LB_MODULE_KERNEL)
			break;
		if (strcmp(name, "__schedule") == 0 || strcmp(name, "schedule_tail") == 0)
			return stack;
		stack = row->caller;
	}
	return whole;
}

static struct lb_error *hand_on(struct lb_resolver *resolver, const struct lb_sample *sample,
				const struct lb_event *event, struct lb_sink *sink)
{
	return !sink || lb_deferred_samples_take(resolver, sample, event, sink)
		       ? NULL
		       : lb_sink_put(sink, event);
}

struct lb_error *lb_resolve_sample(struct lb_resolver *resolver, const struct lb_sample *sample,
				   struct lb_event *event, struct lb_sink *sink)
{
	event->at[LB_COL_TIME] = sample->time;
	event->at[LB_COL_WEIGHT] = sample->period;
	resolve(resolver, sample, event);
	return hand_on(resolver, sample, event, sink);
}

struct lb_error *lb_resolve_access(struct lb_resolver *resolver, const struct lb_sample *sample,
				   struct lb_event *event, struct lb_sink *sink)
{
	lb_tasks_inspect(&resolver->tasks, sample->pid, sample->tid, sample->time);
	resolve_memory(resolver, sample, event);
	return lb_resolve_sample(resolver, sample, event, sink);
}

struct lb_error *lb_resolve_wait(struct lb_resolver *resolver, const struct lb_sample *sample,
				 struct lb_event *parts, size_t count, struct lb_sink *sink)
{
	resolve(resolver, sample, parts);
	parts->at[LB_COL_STACK] = without_tracing(resolver->catalog, parts->at[LB_COL_STACK]);
	for (size_t i = 0; i < count; i++) {
		parts[i].at[LB_COL_CPU] = parts->at[LB_COL_CPU];
		parts[i].at[LB_COL_TASK] = parts->at[LB_COL_TASK];
		parts[i].at[LB_COL_STACK] = parts->at[LB_COL_STACK];
		parts[i].at[LB_COL_STACK_END] = parts->at[LB_COL_STACK_END];
		LB_TRY(hand_on(resolver, sample, &parts[i], sink));
	}
	return NULL;
}

/* Whether this thread is the one to stand for its process in the present round of visits. */
static bool stands_for_process(const struct lb_resolver *resolver, struct lb_thread *thread)
{
	struct lb_process *process = thread->process;
	const struct lb_thread *main = lb_tasks_find(&resolver->tasks, process->pid, process->pid);

	if (process->visit == resolver->tasks.visits ||
	    (main && !main->exit_time && main != thread))
		return false;
	process->visit = resolver->tasks.visits;
	return true;
}

struct lb_error *lb_resolver_each(struct lb_resolver *resolver, enum lb_visit which, uint64_t now,
				  struct lb_error *(*visit)(void *context, lb_id task),
				  void *context)
{
	/* A list first, since a visitor may add threads to the table. */
	LB_CLEANUP(lb_vector_release) LB_VECTOR(lb_id) tasks = {0};

	resolver->tasks.visits++;
	lb_map_for_each(entry, &resolver->tasks.threads) {
		struct lb_thread *thread = entry->pointer;

		if (thread->exit_time || thread->tid <= 0 ||
		    (which == LB_EACH_PROCESS && !stands_for_process(resolver, thread)))
			continue;

		/* The last known cgroup: asking /proc about every idle task would cost too much. */
		struct lb_cgroup *cgroup =
			lb_cgroup_paths_get(&resolver->tasks.cgroups, thread->cgroup);

		if (!cgroup)
			cgroup = ask_for_cgroup(&resolver->tasks.cgroups, thread, now);
		if (!lb_vector_push(&tasks, task_of(resolver, thread, cgroup)))
			return lb_error_no_memory();
	}
	lb_vector_for_each(task, &tasks)
		LB_TRY(visit(context, *task));
	return NULL;
}

uint64_t lb_resolver_settled(const struct lb_resolver *resolver)
{
	return lb_deferred_samples_oldest(&resolver->waiting);
}

uint64_t lb_resolver_next_look(const struct lb_resolver *resolver)
{
	return lb_deferred_samples_next_look(&resolver->waiting);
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
	struct lb_file_deadline *deadline = &resolver->files.deadline;

	if (stored && deadline->missing[0])
		lb_note_unread(&resolver->unnamed, deadline->missing);
	lb_resolver_report_unnamed(resolver, 0);
	lb_file_deadline_renew(deadline);
}

void lb_resolver_prepare_kernel(struct lb_resolver *resolver)
{
	lb_kernel_names_prepare(&resolver->kernel.names);
}

void lb_resolver_miss_kernel_changes(struct lb_resolver *resolver)
{
	lb_kernel_miss_changes(&resolver->kernel);
}

void lb_resolver_see_anonymous_code(struct lb_resolver *resolver, pid_t pid, pid_t tid)
{
	lb_jits_catch(&resolver->jits, pid, tid);
}

bool lb_resolver_let_go(struct lb_resolver *resolver, pid_t pid, uint64_t exit_time)
{
	return lb_jits_let_go(&resolver->jits, pid, exit_time, lb_resolver_settled(resolver));
}
