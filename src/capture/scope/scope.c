#include "capture/scope/scope.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "base/text.h"
#include "perf/open.h"

struct search {
	struct lb_scope *scope;
	const struct lb_cgroups *cgroups;
	const struct lb_runtime_roots *roots;
	lb_target_list found;
	struct lb_error *trouble; /* with one container, which leaves the others found */
};

static void release_target(struct lb_target *target)
{
	lb_close(&target->cgroup_fd);
	free(target->cgroup_path);
}

static void release_targets(lb_target_list *targets)
{
	lb_vector_for_each(target, targets)
		release_target(target);
	lb_vector_release(targets);
}

static struct lb_error *add_task(struct search *search, pid_t tid)
{
	if (!lb_vector_push(&search->found, (struct lb_target){.tid = tid, .cgroup_fd = -1}))
		return lb_error_no_memory();
	return NULL;
}

static struct lb_error *add_cgroup(struct search *search, int directory_fd, const char *path)
{
	LB_AUTOCLOSE int fd = fcntl(directory_fd, F_DUPFD_CLOEXEC, 0);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return lb_error_os(errno, "cannot open cgroup %s", path);

	struct lb_target target = {-1, fd, status.st_ino, strdup(path)};

	if (!target.cgroup_path || !lb_vector_push(&search->found, target)) {
		free(target.cgroup_path);
		return lb_error_no_memory();
	}
	lb_steal_fd(&fd);
	return NULL;
}

static struct lb_error *find_threads(struct search *search)
{
	const struct lb_scope *scope = search->scope;
	LB_CLEANUP(lb_vector_release) lb_pid_list pids = {0};
	LB_CLEANUP(lb_vector_release) lb_pid_list tids = {0};

	LB_TRY(lb_scope_list_processes(scope, &pids));
	if (!pids.count && !scope->version)
		return lb_error_new("there is no process %d", scope->pid);
	lb_vector_for_each(pid, &pids)
		if (*pid != getpid() && !lb_proc_list_threads(*pid, &tids) && lb_is_shortage(errno))
			return lb_error_os(errno, "cannot list the threads of process %d", *pid);
	lb_vector_for_each(tid, &tids)
		LB_TRY(add_task(search, *tid));
	return NULL;
}

/* Where ids seem not to work, only an attempt can tell. */
static struct lb_error *check_controller(const struct search *search, int directory_fd)
{
	LB_OWNED(lb_error) trouble = lb_cgroups_check_ids(search->cgroups);
	struct perf_event_attr attr = lb_perf_dummy();

	if (!trouble)
		return NULL;
	attr.disabled = true;
	if (directory_fd >= 0 && lb_cgroups_id_state(search->cgroups) == LB_CGROUP_IDS_DORMANT) {
		LB_AUTOCLOSE int fd = lb_perf_event_open(&attr, -1, directory_fd, sched_getcpu());

		if (fd >= 0 || errno != ENOENT)
			return NULL;
	}
	return lb_error_prefix(LB_STEAL(trouble),
			       "cannot sample by cgroup, only by --all or --pid");
}

static bool leads_to_cgroup(int directory_fd, const char *path, void *wanted)
{
	return lb_cgroup_contains(path, wanted) && strcmp(path, wanted) != 0;
}

static struct lb_error *find_cgroup(struct search *search)
{
	struct lb_scope *scope = search->scope;
	char *path = scope->cgroup_path;

	/* The watch only wakes us when the cgroup is made again, so we can do without it. */
	if (!scope->version && !scope->watch)
		lb_error_free(lb_cgroup_watch_new(search->cgroups, "perf_event", &scope->watch));
	if (scope->watch)
		lb_error_free(lb_cgroup_watch_poll(scope->watch, leads_to_cgroup, path));

	LB_AUTOCLOSE int fd = lb_cgroups_open_directory(search->cgroups, "perf_event", path);
	int failure = errno;

	if (!scope->version)
		LB_TRY(check_controller(search, fd));
	if (fd >= 0)
		return add_cgroup(search, fd, path);
	/* Taken for the cgroup's removal, this would end its sampling without a word. */
	if (lb_is_shortage(failure))
		return lb_error_os(failure, "cannot open cgroup %s", path);
	if (scope->version)
		return NULL;
	return lb_error_hint(lb_error_os(failure, "cannot sample cgroup %s", path),
			     "it must exist in the hierarchy that has the perf_event controller; "
			     "--all and --pid need no such hierarchy");
}

/* Events on a cgroup see its descendants too, so no target may lie within another. */
static struct lb_error *add_container(void *context, int directory_fd, const char *path)
{
	struct search *search = context;

	lb_vector_for_each(target, &search->found)
		if (lb_cgroup_contains(target->cgroup_path, path))
			return NULL;
	LB_TRY(check_controller(search, directory_fd));
	for (size_t i = search->found.count; i--;) {
		if (!lb_cgroup_contains(path, search->found.items[i].cgroup_path))
			continue;
		release_target(&search->found.items[i]);
		lb_vector_swap_remove(&search->found, i);
	}
	return add_cgroup(search, directory_fd, path);
}

static struct lb_error *find_containers(struct search *search)
{
	struct lb_scope *scope = search->scope;
	struct lb_container_query query = {scope->name, search->cgroups, search->roots,
					   add_container, search};

	/* A runtime wakes dormant ids when it starts its first container. */
	if (!scope->version && lb_cgroups_id_state(search->cgroups) != LB_CGROUP_IDS_DORMANT)
		LB_TRY(check_controller(search, -1));
	scope->search.next_look = LB_FOREVER;
	if (!scope->watch)
		LB_TRY(lb_cgroup_watch_new(search->cgroups, "perf_event", &scope->watch));
	lb_vector_for_each(target, &scope->targets)
		if (faccessat(target->cgroup_fd, "cgroup.procs", F_OK, 0) == 0)
			LB_TRY(add_cgroup(search, target->cgroup_fd, target->cgroup_path));
	search->trouble = lb_container_search_look(&scope->search, scope->watch, &query);
	return NULL;
}

int lb_scope_news_fd(const struct lb_scope *scope)
{
	return scope->watch ? lb_cgroup_watch_fd(scope->watch) : -1;
}

uint64_t lb_scope_next_refresh(const struct lb_scope *scope)
{
	return scope->search.candidates.count ? scope->search.next_look : LB_FOREVER;
}

bool lb_scope_has_cgroup(const struct lb_scope *scope, uint64_t cgroup_id)
{
	lb_vector_for_each(target, &scope->targets)
		if (target->cgroup_id == cgroup_id)
			return true;
	return false;
}

static struct lb_error *find_targets(struct lb_scope *scope, struct search *search)
{
	char path[PATH_MAX];

	if (scope->kind == LB_SCOPE_ALL)
		return add_task(search, -1);
	if (scope->kind == LB_SCOPE_PROCESS)
		return find_threads(search);
	if (scope->kind == LB_SCOPE_CONTAINER)
		return find_containers(search);
	if (!scope->cgroup_path) {
		LB_TRY(lb_cgroups_path_of_directory(search->cgroups, scope->name, path,
						    sizeof(path)));
		if (!(scope->cgroup_path = strdup(path)))
			return lb_error_no_memory();
	}
	return find_cgroup(search);
}

struct lb_error *lb_scope_refresh(struct lb_scope *scope, const struct lb_cgroups *cgroups,
				  const struct lb_runtime_roots *roots)
{
	struct search search = {scope, cgroups, roots};

	scope->refreshed = lb_now();

	struct lb_error *error = find_targets(scope, &search);
	bool same = scope->version && search.found.count == scope->targets.count;

	for (size_t i = 0; same && i < search.found.count; i++)
		same = search.found.items[i].tid == scope->targets.items[i].tid &&
		       search.found.items[i].cgroup_id == scope->targets.items[i].cgroup_id;
	if (error || same) {
		release_targets(&search.found);
		return error ?: search.trouble;
	}
	scope->version++;
	lb_vector_for_each(target, &search.found)
		if (!lb_scope_has_cgroup(scope, target->cgroup_id))
			scope->newest_target = scope->version;
	release_targets(&scope->targets);
	scope->targets = search.found;
	return search.trouble;
}

struct lb_error *lb_scope_set_threads(struct lb_scope *scope, const lb_pid_list *tids)
{
	struct search search = {scope};

	lb_vector_for_each(tid, tids) {
		struct lb_error *error = add_task(&search, *tid);

		if (error) {
			release_targets(&search.found);
			return error;
		}
	}
	release_targets(&scope->targets);
	scope->targets = search.found;
	scope->version++;
	return NULL;
}

size_t lb_scope_count_new_threads(struct lb_scope *scope)
{
	struct search search = {scope};
	LB_CLEANUP(lb_map_release) struct lb_map attached = {0};
	size_t count = 0;

	lb_error_free(find_threads(&search));
	lb_vector_for_each(target, &scope->targets)
		lb_map_put(&attached, target->tid, 1);
	lb_vector_for_each(target, &search.found)
		count += !lb_map_get(&attached, target->tid);
	release_targets(&search.found);
	return count;
}

static bool list_process(pid_t pid, const char *cgroup_path, void *context)
{
	lb_pid_list *pids = context;

	return lb_vector_push(pids, pid);
}

struct lb_error *lb_scope_list_processes(const struct lb_scope *scope, lb_pid_list *pids)
{
	bool listed = true;

	if (scope->held)
		listed = lb_vector_push(pids, scope->pid);
	else if (scope->kind == LB_SCOPE_PROCESS)
		listed = lb_proc_list_family(scope->pid, pids);
	else if (scope->kind == LB_SCOPE_ALL)
		listed = lb_proc_list_processes(pids);
	else
		lb_vector_for_each(target, &scope->targets)
			LB_TRY(lb_cgroup_walk_processes(target->cgroup_fd, target->cgroup_path,
							list_process, pids));
	return listed ? NULL : lb_error_os(errno, "cannot list processes in /proc");
}

char *lb_scope_describe(const struct lb_scope *scope)
{
	if (scope->kind == LB_SCOPE_PROCESS)
		return lb_aprintf("process %d", scope->pid);
	if (scope->kind == LB_SCOPE_CGROUP)
		return lb_aprintf("cgroup %s", scope->cgroup_path ?: scope->name);
	if (scope->kind == LB_SCOPE_CONTAINER)
		return lb_aprintf("container %s", scope->name);
	return strdup("the whole host");
}

void lb_scope_release(struct lb_scope *scope)
{
	release_targets(&scope->targets);
	free(LB_STEAL(scope->cgroup_path));
	lb_cgroup_watch_free(LB_STEAL(scope->watch));
	lb_container_search_release(&scope->search);
}
