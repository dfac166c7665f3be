/* Walks that hold few descriptors and no stack, however deep a tenant nests its cgroups. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/collections/vector.h"
#include "base/io/file.h"
#include "base/shortage.h"
#include "host/cgroup/cgroups.h"

/* Room for the most processes that a kernel allows. */
#define PROCESS_LIST_LIMIT (32 * LB_MIB)

/* Cgroups yet to be visited, as "" or "/child/grandchild". */
typedef LB_VECTOR(char *) pending_list;

static void release_pending(pending_list *pending)
{
	lb_vector_for_each(name, pending)
		free(*name);
	lb_vector_release(pending);
}

static bool push_name(pending_list *pending, const char *name)
{
	char *copy = strdup(name);

	if (copy && lb_vector_push(pending, copy))
		return true;
	free(copy);
	return false;
}

/* A cgroup has dozens of files, so listing it costs more than asking. Each child adds a link. */
static bool is_leaf(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_nlink == 2;
}

/* Takes over `fd`. False without memory. */
static bool push_children(pending_list *pending, int fd, const char *parent)
{
	LB_CLEANUP(lb_closedir) DIR *directory = lb_watched(fdopendir(fd));
	bool ok = true;

	if (!directory) {
		close(fd);
		return false;
	}
	for (struct dirent *entry; ok && (entry = readdir(directory));) {
		char name[PATH_MAX];

		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0 &&
		    snprintf(name, sizeof(name), "%s/%s", parent, entry->d_name) < PATH_MAX)
			ok = push_name(pending, name);
	}
	return ok;
}

struct lb_error *lb_cgroup_walk(int directory_fd, const char *path, lb_cgroup_visitor *visit,
				void *context)
{
	LB_CLEANUP(release_pending) pending_list pending = {0};

	if (!push_name(&pending, ""))
		return lb_error_no_memory();
	while (pending.count) {
		LB_AUTOFREE char *name = pending.items[--pending.count];
		LB_AUTOCLOSE int fd =
			lb_open_at(directory_fd, *name ? name + 1 : ".", O_RDONLY | O_DIRECTORY);
		const char *top = *name && strcmp(path, "/") == 0 ? "" : path;
		char whole[PATH_MAX];

		if (fd < 0 && errno != ENOENT && errno != ENODEV && errno != EACCES)
			return lb_error_os(errno, "cannot open cgroup %s%s", top, name);
		if (fd < 0 || snprintf(whole, sizeof(whole), "%s%s", top, name) >= PATH_MAX)
			continue;
		if (!visit(fd, whole, context))
			break;
		if (!is_leaf(fd) && !push_children(&pending, lb_steal_fd(&fd), name))
			return lb_error_no_memory();
	}
	return NULL;
}

struct process_walk {
	lb_process_visitor *visit;
	void *context;
	struct lb_buffer list;
};

static bool visit_processes(int directory_fd, const char *path, void *context)
{
	struct process_walk *walk = context;

	/* A threaded cgroup refuses this read; the domain above it lists its processes. */
	if (!lb_read_file(directory_fd, "cgroup.procs", PROCESS_LIST_LIMIT, &walk->list))
		return true;

	const char *at = lb_buffer_text(&walk->list);

	for (char *end;; at = end) {
		pid_t pid = strtol(at, &end, 10);

		if (end == at)
			return true;
		/* 0 is a process outside our pid namespace. */
		if (pid > 0 && !walk->visit(pid, path, walk->context))
			return false;
	}
}

struct lb_error *lb_cgroup_walk_processes(int directory_fd, const char *path,
					  lb_process_visitor *visit, void *context)
{
	struct process_walk walk = {visit, context};
	struct lb_error *error = lb_cgroup_walk(directory_fd, path, visit_processes, &walk);

	lb_buffer_release(&walk.list);
	return error;
}
