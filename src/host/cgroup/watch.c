#include "host/cgroup/watch.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>

#include "base/clock.h"
#include "base/collections/map.h"
#include "base/io/file.h"

/* The host's other programs draw on the same allowance of watches, which can be 8,192. */
#define MAX_WATCHES 4096
#define WALK_INTERVAL (LB_SECOND / 2)
/* Reads in one poll. What is left keeps the descriptor readable. */
#define MAX_READS 16
#define CHANGES (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_ONLYDIR)

struct lb_cgroup_watch {
	int root_fd;
	int inotify_fd;
	struct lb_map paths;   /* watch descriptor -> its cgroup's path */
	struct lb_map watches; /* hash of that path -> watch descriptor */
	bool complete;	       /* every cgroup of interest is watched, and no event was lost */
	uint64_t next_walk;
};

struct visitor {
	struct lb_cgroup_watch *watch;
	lb_cgroup_visitor *visit;
	void *context;
};

struct lb_error *lb_cgroup_watch_new(const struct lb_cgroups *cgroups, const char *controller,
				     struct lb_cgroup_watch **result)
{
	LB_AUTOCLOSE int root_fd = lb_cgroups_open_directory(cgroups, controller, "/");

	if (root_fd < 0)
		return lb_error_os(errno, "cannot open the root cgroup");

	struct lb_cgroup_watch *watch = *result = calloc(1, sizeof(*watch));

	if (!watch)
		return lb_error_no_memory();
	watch->root_fd = lb_steal_fd(&root_fd);
	watch->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	return NULL;
}

static void forget_all(struct lb_cgroup_watch *watch)
{
	lb_map_for_each(entry, &watch->paths) {
		inotify_rm_watch(watch->inotify_fd, entry->key);
		free(entry->pointer);
	}
	lb_map_release(&watch->paths);
	lb_map_release(&watch->watches);
	watch->complete = false;
}

void lb_cgroup_watch_free(struct lb_cgroup_watch *watch)
{
	if (!watch)
		return;
	forget_all(watch);
	lb_close(&watch->inotify_fd);
	lb_close(&watch->root_fd);
	free(watch);
}

int lb_cgroup_watch_fd(const struct lb_cgroup_watch *watch)
{
	return watch->inotify_fd;
}

static uint64_t key_of(const char *path)
{
	return lb_hash_bytes(path, strlen(path));
}

/* A watch keeps a removed cgroup's inode alive, and older kernels never end it by themselves. */
static void forget(struct lb_cgroup_watch *watch, const char *path)
{
	int descriptor = lb_map_get(&watch->watches, key_of(path));

	if (!descriptor)
		return;
	inotify_rm_watch(watch->inotify_fd, descriptor);
	free(lb_map_get_pointer(&watch->paths, descriptor));
	lb_map_remove(&watch->paths, descriptor);
	lb_map_remove(&watch->watches, key_of(path));
}

static bool start_watching(struct lb_cgroup_watch *watch, int directory_fd, const char *path)
{
	char link[32];

	if (lb_map_get(&watch->watches, key_of(path)))
		return true;
	if (watch->paths.count >= MAX_WATCHES)
		return false;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", directory_fd);

	int descriptor = inotify_add_watch(watch->inotify_fd, link, CHANGES);
	char *copy = descriptor > 0 && !lb_map_get(&watch->paths, descriptor) ? strdup(path) : NULL;

	if (!copy || !lb_map_put_pointer(&watch->paths, descriptor, copy)) {
		free(copy);
		return false;
	}
	return lb_map_put(&watch->watches, key_of(path), descriptor);
}

/* The walk lists a cgroup's children after this, so none can slip in between. */
static bool visit_and_watch(int directory_fd, const char *path, void *context)
{
	struct visitor *visitor = context;

	if (visitor->visit(directory_fd, path, visitor->context) &&
	    !start_watching(visitor->watch, directory_fd, path))
		visitor->watch->complete = false;
	return true;
}

static struct lb_error *walk(struct visitor *visitor, const char *path)
{
	LB_AUTOCLOSE int fd = lb_open_at(visitor->watch->root_fd, path[1] ? path + 1 : ".", O_PATH);

	if (fd < 0 && errno == ENOENT)
		return NULL;

	struct lb_error *error = fd < 0 ? lb_error_os(errno, "cannot open cgroup %s", path)
					: lb_cgroup_walk(fd, path, visit_and_watch, visitor);

	visitor->watch->complete &= !error;
	return error;
}

static struct lb_error *take_event(struct visitor *visitor, const struct inotify_event *event)
{
	const char *parent = lb_map_get_pointer(&visitor->watch->paths, event->wd);
	char path[PATH_MAX];

	/* Version 1 can rename a cgroup, which changes the paths of all below it. */
	if (event->mask & (IN_Q_OVERFLOW | IN_MOVE))
		forget_all(visitor->watch);
	else if (parent && event->mask & IN_ISDIR &&
		 snprintf(path, PATH_MAX, "%s/%s", parent[1] ? parent : "", event->name) <
			 PATH_MAX) {
		forget(visitor->watch, path);
		return walk(visitor, path);
	}
	return NULL;
}

struct lb_error *lb_cgroup_watch_poll(struct lb_cgroup_watch *watch, lb_cgroup_visitor *visit,
				      void *context)
{
	_Alignas(struct inotify_event) char events[4096];
	struct visitor visitor = {watch, visit, context};
	ssize_t size;

	for (int i = 0;
	     i < MAX_READS && (size = read(watch->inotify_fd, events, sizeof(events))) > 0; i++) {
		for (const char *at = events; at < events + size;) {
			const struct inotify_event *event = (const void *)at;

			LB_TRY(take_event(&visitor, event));
			at += sizeof(*event) + event->len;
		}
	}
	if (watch->complete || lb_now() < watch->next_walk)
		return NULL;
	watch->complete = true;
	watch->next_walk = lb_now() + WALK_INTERVAL;
	return walk(&visitor, "/");
}
