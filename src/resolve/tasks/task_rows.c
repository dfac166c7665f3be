#include "resolve/tasks/task_rows.h"

#include "base/clock.h"
#include "model/tenant.h"

/* How long a cgroup read from /proc is believed, where samples carry no id. */
#define CGROUP_FRESH LB_SECOND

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

static lb_id task_of(struct lb_tasks *tasks, struct lb_catalog *catalog, struct lb_thread *thread,
		     const struct lb_cgroup *cgroup)
{
	const struct lb_process *process = thread->process;
	struct lb_namespace *space = namespace_of(tasks, thread, cgroup);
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
		.container = lb_identify_container(&tasks->namespaces, space, cgroup, catalog),
		.cgroup = cgroup ? lb_add_string(catalog, cgroup->path) : 0,
	};

	thread->process->tenant = lb_container_tenant(catalog, task.container);
	thread->task_generation = catalog->generation;
	thread->task_cgroup_version = cgroup_version;
	thread->task_instance = instance;
	thread->task_renames = process->renames;
	return thread->task = lb_add_task(catalog, task);
}

lb_id lb_task_row(struct lb_tasks *tasks, struct lb_catalog *catalog, struct lb_thread *thread,
		  uint64_t cgroup_id, uint64_t time)
{
	if (!thread)
		return 0;
	return task_of(tasks, catalog, thread,
		       find_cgroup(&tasks->cgroups, thread, cgroup_id, time));
}

lb_tenant_id lb_tenant_of_live_thread(struct lb_tasks *tasks, pid_t pid, pid_t tid)
{
	const struct lb_thread *thread = lb_tasks_find(tasks, pid, tid);

	if (thread && !thread->exit_time && thread->process->tenant != LB_HOST_TENANT)
		return thread->process->tenant;

	const struct lb_cgroup *cgroup =
		lb_cgroup_paths_get(&tasks->cgroups, lb_cgroup_paths_of_task(&tasks->cgroups, tid));

	if (!cgroup)
		return LB_HOST_TENANT;
	return lb_root_tenant(cgroup->path, lb_outermost_root(&tasks->namespaces, cgroup)
						    ?: strlen(cgroup->path));
}

/* Whether this thread is the one to stand for its process in the present round of visits. */
static bool stands_for_process(const struct lb_tasks *tasks, struct lb_thread *thread)
{
	struct lb_process *process = thread->process;
	const struct lb_thread *main = lb_tasks_find(tasks, process->pid, process->pid);

	if (process->visit == tasks->visits || (main && !main->exit_time && main != thread))
		return false;
	process->visit = tasks->visits;
	return true;
}

bool lb_list_task_rows(struct lb_tasks *tasks, struct lb_catalog *catalog, bool one_per_process,
		       uint64_t now, lb_task_rows *rows)
{
	tasks->visits++;
	lb_map_for_each(entry, &tasks->threads) {
		struct lb_thread *thread = entry->pointer;

		if (thread->exit_time || thread->tid <= 0 ||
		    (one_per_process && !stands_for_process(tasks, thread)))
			continue;

		/* The last known cgroup: asking /proc about every idle task would cost too much. */
		struct lb_cgroup *cgroup = lb_cgroup_paths_get(&tasks->cgroups, thread->cgroup);

		if (!cgroup)
			cgroup = ask_for_cgroup(&tasks->cgroups, thread, now);
		if (!lb_vector_push(rows, task_of(tasks, catalog, thread, cgroup)))
			return false;
	}
	return true;
}
