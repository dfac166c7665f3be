#include "resolve/tasks/tasks.h"

#include "base/prefetch.h"
#include "base/shortage.h"
#include "base/text.h"

static struct lb_process *start_process(struct lb_tasks *tasks, pid_t pid)
{
	struct lb_process *process = lb_watched(calloc(1, sizeof(*process)));

	if (!process || !lb_map_put_pointer(&tasks->processes, pid, process)) {
		free(process);
		return NULL;
	}
	process->pid = pid;
	process->serial = ++tasks->processes_seen;
	process->references = 1;
	return process;
}

static struct lb_process *join_process(struct lb_tasks *tasks, pid_t pid)
{
	struct lb_process *process = lb_map_get_pointer(&tasks->processes, pid);

	if (!process)
		return start_process(tasks, pid);
	process->references++;
	return process;
}

static char *copy_unless_empty(const char *text)
{
	return text && *text ? lb_watched(strdup(text)) : NULL;
}

void lb_command_set(struct lb_command_of_process *command, const char *name, const char *arguments)
{
	struct lb_command_of_process old = *command;

	command->name = copy_unless_empty(name);
	command->arguments = copy_unless_empty(arguments);
	free(old.name);
	free(old.arguments);
}

static void forget_image(struct lb_process *process)
{
	lb_command_set(&process->command, NULL, NULL);
	process->command.is_read = false;
	lb_mappings_drop(&process->code);
	lb_mappings_drop(&process->data);
}

static void drop_process(struct lb_tasks *tasks, struct lb_process *process)
{
	if (!process || --process->references)
		return;
	if (lb_map_get_pointer(&tasks->processes, process->pid) == process)
		lb_map_remove(&tasks->processes, process->pid);
	forget_image(process);
	free(process);
}

static void leave_namespace(struct lb_tasks *tasks, struct lb_thread *thread)
{
	if (!thread->exit_time)
		lb_namespace_leave(&tasks->namespaces, thread->space);
	lb_namespace_drop(&tasks->namespaces, LB_STEAL(thread->space));
}

static void free_thread(struct lb_tasks *tasks, struct lb_thread *thread)
{
	if (!thread)
		return;
	leave_namespace(tasks, thread);
	drop_process(tasks, thread->process);
	free(thread);
}

/* Takes over the reference to `process`, and replaces any thread that had this id. */
static struct lb_thread *start_thread(struct lb_tasks *tasks, pid_t tid, struct lb_process *process)
{
	struct lb_thread *thread = process ? lb_watched(calloc(1, sizeof(*thread))) : NULL;

	tasks->changes++;
	free_thread(tasks, lb_map_get_pointer(&tasks->threads, tid));
	lb_map_remove(&tasks->threads, tid);
	if (!thread || !lb_map_put_pointer(&tasks->threads, tid, thread)) {
		drop_process(tasks, process);
		free(thread);
		return NULL;
	}
	thread->tid = tid;
	thread->process = process;
	return thread;
}

struct lb_thread *lb_tasks_find(const struct lb_tasks *tasks, pid_t pid, pid_t tid)
{
	struct lb_thread *thread = lb_map_get_pointer(&tasks->threads, tid);

	return thread && thread->process->pid == pid ? thread : NULL;
}

/* Each pointer leads to the next, so it takes one step for all the threads at a time. */
void lb_tasks_prefetch(const struct lb_tasks *tasks, const pid_t *tids, size_t count)
{
	const struct lb_thread *threads[LB_PREFETCHED_THREADS];
	size_t known = 0;

	for (size_t i = 0; i < count; i++)
		if ((threads[known] = lb_map_get_pointer(&tasks->threads, tids[i])))
			lb_prefetch(threads[known++], sizeof(struct lb_thread) + LB_CACHE_LINE / 2);
	for (size_t i = 0; i < known; i++) {
		const struct lb_cgroup *cgroup =
			lb_map_get_pointer(&tasks->cgroups.known, threads[i]->cgroup);

		lb_prefetch(threads[i]->process, sizeof(struct lb_process) + LB_CACHE_LINE / 2);
		lb_prefetch(threads[i]->space, threads[i]->space ? LB_CACHE_LINE : 0);
		lb_prefetch(cgroup, cgroup ? sizeof(*cgroup) : 0);
	}
	for (size_t i = 0; i < known; i++)
		__builtin_prefetch(threads[i]->process->code);
	for (size_t i = 0; i < known; i++)
		lb_mappings_prefetch(threads[i]->process->code);
}

struct lb_thread *lb_tasks_get(struct lb_tasks *tasks, pid_t pid, pid_t tid)
{
	struct lb_thread *thread = lb_tasks_find(tasks, pid, tid);

	return thread ? thread : start_thread(tasks, tid, join_process(tasks, pid));
}

struct lb_thread *lb_tasks_inspect(struct lb_tasks *tasks, pid_t pid, pid_t tid, uint64_t time)
{
	struct lb_thread *thread = lb_tasks_get(tasks, pid, tid);

	/* A thread loses its id at the very end of its exit. No record will say that it went. */
	if (thread && tid < 0)
		lb_tasks_exit(tasks, thread, time);
	if (thread && tasks->inspector && !thread->exit_time && tid > 0 &&
	    !(thread->complete && thread->process->complete))
		tasks->inspector->inspect(tasks->inspector, thread, time);
	return thread;
}

void lb_thread_rename(struct lb_thread *thread, const char *comm)
{
	lb_copy_text(thread->comm, sizeof(thread->comm), comm);
	thread->complete = true;
	thread->task = 0;
	if (thread->tid == thread->process->pid) {
		memcpy(thread->process->name, thread->comm, sizeof(thread->comm));
		thread->process->renames++;
	}
}

void lb_tasks_fork(struct lb_tasks *tasks, pid_t pid, pid_t tid, pid_t parent_pid, pid_t parent_tid)
{
	bool new_process = pid == tid;
	struct lb_thread *child = start_thread(
		tasks, tid, new_process ? start_process(tasks, pid) : join_process(tasks, pid));
	const struct lb_thread *parent = lb_tasks_find(tasks, parent_pid, parent_tid);

	if (!child || !parent || parent == child)
		return;
	lb_thread_rename(child, parent->comm);
	child->complete = parent->complete;
	child->space = lb_namespace_join(parent->space);
	child->cgroup = parent->cgroup;
	child->cgroup_time = parent->cgroup_time;
	if (new_process) {
		lb_command_set(&child->process->command, parent->process->command.name,
			       parent->process->command.arguments);
		child->process->is_forked = true;
		child->process->tenant = parent->process->tenant;
		child->process->code = lb_mappings_share(parent->process->code);
		child->process->data = lb_mappings_share(parent->process->data);
		child->process->lost_mappings = parent->process->lost_mappings;
		child->process->complete = parent->process->complete;
	}
}

void lb_tasks_exec(struct lb_tasks *tasks, struct lb_thread *thread, uint64_t time)
{
	struct lb_process *process = start_process(tasks, thread->process->pid);

	if (process) {
		process->tenant = thread->process->tenant;
		drop_process(tasks, thread->process);
		thread->process = process;
	}
	forget_image(thread->process);
	thread->process->complete = true;
	thread->process->exec_time = time;
	/* Another thread's exec ends the main thread, and takes its id. */
	if (thread->exit_time && thread->space)
		thread->space->members++;
	thread->exit_time = 0;
}

void lb_tasks_exit(struct lb_tasks *tasks, struct lb_thread *thread, uint64_t time)
{
	if (thread->exit_time)
		return;
	thread->exit_time = LB_MAX(time, 1);
	lb_namespace_leave(&tasks->namespaces, thread->space);
}

void lb_tasks_set_namespace(struct lb_tasks *tasks, struct lb_thread *thread, uint64_t inode,
			    const char *root, uint64_t time)
{
	if (!inode || thread->exit_time || (thread->space && thread->space->inode == inode))
		return;
	leave_namespace(tasks, thread);
	thread->space = lb_namespace_enter(&tasks->namespaces, inode, root, time);
	thread->task = 0;
}

void lb_tasks_distrust(struct lb_tasks *tasks)
{
	lb_map_for_each(entry, &tasks->threads) {
		struct lb_thread *thread = entry->pointer;

		if (thread->exit_time)
			continue;
		lb_thread_rename(thread, "");
		forget_image(thread->process);
		thread->complete = thread->process->complete = false;
		thread->process->inspected_at = 0;
	}
}

void lb_tasks_forget_data_mappings(struct lb_tasks *tasks)
{
	lb_map_for_each(entry, &tasks->processes)
		lb_mappings_drop(&((struct lb_process *)entry->pointer)->data);
}

struct reaping {
	struct lb_tasks *tasks;
	uint64_t before;
};

static bool reap_if_due(struct lb_map_entry *entry, void *context)
{
	const struct reaping *reaping = context;
	struct lb_thread *thread = entry->pointer;

	if (!thread->exit_time || thread->exit_time >= reaping->before)
		return false;
	free_thread(reaping->tasks, thread);
	return true;
}

void lb_tasks_reap(struct lb_tasks *tasks, uint64_t time)
{
	tasks->changes++;
	lb_map_remove_if(&tasks->threads, reap_if_due, &(struct reaping){tasks, time});
}

void lb_tasks_release(struct lb_tasks *tasks)
{
	lb_map_for_each(entry, &tasks->threads)
		free_thread(tasks, entry->pointer);
	lb_map_release(&tasks->threads);
	lb_map_release(&tasks->processes);
	lb_namespaces_release(&tasks->namespaces);
	lb_cgroup_paths_release(&tasks->cgroups);
}
