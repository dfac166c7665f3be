/*
 * Which cgroup a task is in, from /proc/TID/cgroup.
 *
 * That file has a line for each hierarchy, and on a hybrid host a runtime may have moved the task
 * in only some. So the line that says most is taken, with perf_event's first because samples carry
 * its id. The task can move between any two reads, so an answer that takes several is checked by
 * reading again.
 */
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "base/text.h"
#include "host/cgroup/cgroups.h"
#include "host/runtimes/runtimes.h"

#define MAX_HIERARCHIES 24
#define MOVE_RETRIES 3
#define REMOVED_SUFFIX " (deleted)"

struct member {
	const char *controllers; /* "" for version 2 */
	const char *path;
};

/* A task's place in each hierarchy. The members point into `text`. */
struct membership {
	struct lb_buffer text;
	struct member members[MAX_HIERARCHIES];
	size_t count;
};

static void release_membership(struct membership *membership)
{
	lb_buffer_release(&membership->text);
}

#define MEMBERSHIP LB_CLEANUP(release_membership) struct membership

/* Each line is "NUMBER:CONTROLLERS:PATH". A cgroup's name cannot hold a newline. */
static bool read_membership(const struct lb_cgroups *cgroups, const char *file,
			    struct membership *membership)
{
	membership->count = 0;
	if (!lb_read_file(cgroups->root_fd, file, MAX_HIERARCHIES * PATH_MAX, &membership->text) ||
	    !*lb_buffer_text(&membership->text))
		return false;

	char *rest = (char *)membership->text.bytes;

	for (char *line; membership->count < MAX_HIERARCHIES && (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");

		const char *controllers = strsep(&line, ":");

		if (!line || *line != '/')
			continue;
		/* A zombie can outlive its cgroup. */
		if (lb_ends_with(line, REMOVED_SUFFIX))
			line[strlen(line) - strlen(REMOVED_SUFFIX)] = '\0';
		membership->members[membership->count++] = (struct member){controllers, line};
	}
	return membership->count;
}

static bool read_task(const struct lb_cgroups *cgroups, pid_t tid, struct membership *membership)
{
	char file[32];

	snprintf(file, sizeof(file), "proc/%d/cgroup", tid);
	return read_membership(cgroups, file, membership);
}

/* `controller` may also be a hierarchy's whole list; "" is version 2. */
static const struct member *find(const struct membership *membership, const char *controller)
{
	for (size_t i = 0; i < membership->count; i++)
		if (lb_cgroup_list_has(membership->members[i].controllers, controller))
			return &membership->members[i];
	return NULL;
}

static const struct member *find_perf_event(const struct membership *membership)
{
	return find(membership, "perf_event") ?: find(membership, "");
}

static bool says_something(const struct member *member)
{
	return member && strcmp(member->path, "/") != 0;
}

static const struct member *find_container(const struct membership *membership)
{
	struct lb_runtime_match match;

	for (size_t i = 0; i < membership->count; i++)
		if (lb_runtime_match(membership->members[i].path, &match, 1))
			return &membership->members[i];
	return NULL;
}

/* A resource limit that we are under too is the whole session's, and tells no tasks apart. */
static const struct member *find_own_limit(const struct lb_cgroups *cgroups,
					   const struct membership *membership)
{
	MEMBERSHIP ours = {0};

	for (size_t i = 0; i < membership->count; i++) {
		const struct member *member = &membership->members[i];

		if (!says_something(member))
			continue;
		if (!ours.count)
			read_membership(cgroups, "proc/self/cgroup", &ours);

		const struct member *shared = find(&ours, member->controllers);

		if (!shared || strcmp(shared->path, member->path) != 0)
			return member;
	}
	return NULL;
}

static const struct member *most_telling(const struct lb_cgroups *cgroups,
					 const struct membership *membership)
{
	const struct member *perf_event = find_perf_event(membership), *other;

	if (says_something(perf_event))
		return perf_event;
	if (says_something(other = find_container(membership)) ||
	    says_something(other = find(membership, "")) ||
	    says_something(other = find(membership, "name=systemd")) ||
	    says_something(other = find_own_limit(cgroups, membership)))
		return other;
	return perf_event ?: &membership->members[0];
}

static bool copy_path(char *path, size_t size, const char *from, size_t length)
{
	return (size_t)snprintf(path, size, "%.*s", length ? (int)length : 1, from) < size;
}

bool lb_cgroups_path_of_task(const struct lb_cgroups *cgroups, pid_t tid, char *path, size_t size,
			     uint64_t *id)
{
	MEMBERSHIP membership = {0};

	if (id)
		*id = 0;
	if (!read_task(cgroups, tid, &membership))
		return false;

	const struct member *best = most_telling(cgroups, &membership);

	if (id && best == find_perf_event(&membership))
		*id = lb_cgroups_id_of_path(cgroups, best->path);
	return copy_path(path, size, best->path, strlen(best->path));
}

bool lb_cgroups_controller_path(const struct lb_cgroups *cgroups, pid_t tid, const char *controller,
				char *path, size_t size)
{
	MEMBERSHIP membership = {0};

	if (!read_task(cgroups, tid, &membership))
		return false;

	const struct member *member =
		find(&membership, lb_cgroups_on_v1(cgroups, controller) ? controller : "");

	return member && copy_path(path, size, member->path, strlen(member->path));
}

/*
 * Reads the task's cgroups as its own namespace shows them. setns() moves only the calling thread.
 * The first call changes nothing, and proves that there is a way back.
 */
static bool read_from_inside(const struct lb_cgroups *cgroups, pid_t tid, int namespace_fd,
			     struct membership *inside)
{
	LB_AUTOCLOSE int home_fd = lb_open("/proc/thread-self/ns/cgroup", O_RDONLY);

	if (home_fd < 0 || setns(home_fd, CLONE_NEWCGROUP) < 0 ||
	    setns(namespace_fd, CLONE_NEWCGROUP) < 0)
		return false;

	bool was_read = read_task(cgroups, tid, inside);

	/* Left inside, we would misread every path from now on. Memory is all that it can lack. */
	while (setns(home_fd, CLONE_NEWCGROUP) < 0 && errno == ENOMEM)
		sched_yield();
	return was_read;
}

/* Seen from outside as /a/b/c and from inside as /c, a task has the root /a/b. */
static bool subtract(const char *outside, const struct member *inside, char *path, size_t size)
{
	if (!inside)
		return false;

	const char *tail = says_something(inside) ? inside->path : "";

	return !lb_cgroup_contains("/..", inside->path) && lb_ends_with(outside, tail) &&
	       copy_path(path, size, outside, strlen(outside) - strlen(tail));
}

static int open_namespace(const struct lb_cgroups *cgroups, pid_t tid, uint64_t inode)
{
	char file[32];
	struct stat status;

	snprintf(file, sizeof(file), "proc/%d/ns/cgroup", tid);

	LB_AUTOCLOSE int fd = lb_open_at(cgroups->root_fd, file, O_RDONLY);

	return fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == inode ? lb_steal_fd(&fd) : -1;
}

bool lb_cgroups_namespace_root(const struct lb_cgroups *cgroups, pid_t tid,
			       uint64_t namespace_inode, char *path, size_t size)
{
	LB_AUTOCLOSE int namespace_fd = open_namespace(cgroups, tid, namespace_inode);
	MEMBERSHIP before = {0}, inside = {0}, after = {0};

	for (int i = 0; namespace_fd >= 0 && i < MOVE_RETRIES; i++) {
		if (!read_task(cgroups, tid, &before))
			return false;

		bool entered = read_from_inside(cgroups, tid, namespace_fd, &inside);

		if (!read_task(cgroups, tid, &after))
			return false;

		const struct member *outside = most_telling(cgroups, &before);
		const struct member *again = find(&after, outside->controllers);

		if (!again || strcmp(again->path, outside->path) != 0)
			continue;
		if (!entered)
			return copy_path(path, size, outside->path, strlen(outside->path));
		return subtract(outside->path, find(&inside, outside->controllers), path, size);
	}
	return false;
}
