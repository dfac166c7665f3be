#include "capture/scope.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"
#include "resolve/containers.h"

#define SHORTEST_ID_PREFIX 4

struct search {
	const struct lb_scope *scope;
	const struct lb_cgroups *cgroups;
	const struct lb_runtime_roots *roots;
	lb_target_list found;
	struct lb_error *error;
};

static void release_targets(lb_target_list *targets)
{
	lb_vector_for_each(target, targets) {
		lb_close(&target->cgroup_fd);
		free(target->cgroup_path);
	}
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
	struct lb_target *target = lb_vector_append(&search->found);
	struct stat status;

	if (!target)
		return lb_error_no_memory();
	target->tid = -1;
	target->cgroup_path = strdup(path);
	target->cgroup_fd = fcntl(directory_fd, F_DUPFD_CLOEXEC, 0);
	if (target->cgroup_fd < 0 || fstat(target->cgroup_fd, &status) < 0)
		return lb_error_os(errno, "cannot open cgroup %s", path);
	target->cgroup_id = status.st_ino;
	return target->cgroup_path ? NULL : lb_error_no_memory();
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
		if (*pid != getpid())
			lb_proc_list_threads(*pid, &tids);
	lb_vector_for_each(tid, &tids)
		LB_TRY(add_task(search, *tid));
	return NULL;
}

static struct lb_error *find_cgroup(struct search *search, const char *path)
{
	LB_AUTOCLOSE int fd = lb_cgroups_open_directory(search->cgroups, "perf_event", path);

	if (fd >= 0)
		return add_cgroup(search, fd, path);
	if (search->scope->version)
		return NULL;
	return lb_error_hint(lb_error_os(errno, "cannot sample cgroup %s", path),
			     "it must exist in the hierarchy that has the perf_event controller; "
			     "--all and --pid need no such hierarchy");
}

static bool runtime_calls_it(const struct search *search, const char *path,
			     const struct lb_runtime_match *match)
{
	const char *wanted = search->scope->name;
	struct lb_container_names names;

	if (strlen(wanted) >= SHORTEST_ID_PREFIX && lb_starts_with(match->id, wanted))
		return true;
	lb_runtime_describe(search->roots, path, match, &names);
	return fnmatch(wanted, names.name, 0) == 0 || strcmp(wanted, names.name) == 0;
}

struct namespace_search {
	const struct lb_cgroups *cgroups;
	const char *root;
	bool found;
};

static bool check_namespace(pid_t pid, const char *cgroup_path, void *context)
{
	struct namespace_search *search = context;
	uint64_t inode = lb_proc_namespace(pid, "cgroup");
	char root[PATH_MAX];

	search->found =
		inode && inode != LB_INITIAL_CGROUP_NAMESPACE &&
		lb_cgroups_namespace_root(search->cgroups, pid, inode, root, sizeof(root)) &&
		strcmp(root, search->root) == 0;
	return !search->found;
}

static bool is_wanted_container(const struct search *search, int directory_fd, const char *path)
{
	struct lb_runtime_match outermost[2];

	/* Only the outermost counts: a tenant can call a child cgroup anything. */
	if (lb_runtime_match(path, outermost, LB_COUNT(outermost)))
		return !path[outermost->root_length] && runtime_calls_it(search, path, outermost);
	if (fnmatch(search->scope->name, lb_base_name(path), 0) != 0)
		return false;

	struct namespace_search spaces = {search->cgroups, path};

	lb_error_free(lb_cgroup_walk_processes(directory_fd, path, check_namespace, &spaces));
	return spaces.found;
}

bool lb_scope_has_cgroup(const struct lb_scope *scope, uint64_t cgroup_id)
{
	lb_vector_for_each(target, &scope->targets)
		if (target->cgroup_id == cgroup_id)
			return true;
	return false;
}

static bool is_target(const struct lb_scope *scope, int directory_fd)
{
	struct stat status;

	return fstat(directory_fd, &status) == 0 && lb_scope_has_cgroup(scope, status.st_ino);
}

static bool consider_cgroup(int directory_fd, const char *path, void *context)
{
	struct search *search = context;

	lb_vector_for_each(target, &search->found)
		if (lb_cgroup_contains(target->cgroup_path, path))
			return true;
	if (is_target(search->scope, directory_fd) ||
	    is_wanted_container(search, directory_fd, path))
		search->error = add_cgroup(search, directory_fd, path);
	return !search->error;
}

static struct lb_error *find_containers(struct search *search)
{
	LB_AUTOCLOSE int root = lb_cgroups_open_directory(search->cgroups, "perf_event", "/");

	if (root < 0)
		return lb_error_hint(lb_error_os(errno, "cannot look for containers"),
				     "mount cgroup2, or record with --all");
	LB_TRY(lb_cgroup_walk(root, "/", consider_cgroup, search));
	return search->error;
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
	return find_cgroup(search, scope->cgroup_path);
}

struct lb_error *lb_scope_refresh(struct lb_scope *scope, const struct lb_cgroups *cgroups,
				  const struct lb_runtime_roots *roots)
{
	struct search search = {scope, cgroups, roots};
	struct lb_error *error = find_targets(scope, &search);
	bool same = scope->version && search.found.count == scope->targets.count;

	for (size_t i = 0; same && i < search.found.count; i++)
		same = search.found.items[i].tid == scope->targets.items[i].tid &&
		       search.found.items[i].cgroup_id == scope->targets.items[i].cgroup_id;
	if (error || same) {
		release_targets(&search.found);
		return error;
	}
	scope->version++;
	lb_vector_for_each(target, &search.found)
		if (!lb_scope_has_cgroup(scope, target->cgroup_id))
			scope->newest_target = scope->version;
	release_targets(&scope->targets);
	scope->targets = search.found;
	return NULL;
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
	char *text;
	int length;

	if (scope->kind == LB_SCOPE_PROCESS)
		length = asprintf(&text, "process %d", scope->pid);
	else if (scope->kind == LB_SCOPE_CGROUP)
		length = asprintf(&text, "cgroup %s",
				  scope->cgroup_path ? scope->cgroup_path : scope->name);
	else if (scope->kind == LB_SCOPE_CONTAINER)
		length = asprintf(&text, "container %s", scope->name);
	else
		length = asprintf(&text, "the whole host");
	return length < 0 ? NULL : text;
}

void lb_scope_release(struct lb_scope *scope)
{
	release_targets(&scope->targets);
	free(LB_STEAL(scope->cgroup_path));
}
