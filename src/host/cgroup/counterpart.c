#include "host/cgroup/counterpart.h"

#include <limits.h>

#include "base/collections/hash.h"
#include "base/text.h"

/* A cgroup whose first processes are all the container's is taken to be the container's. */
#define PROCESSES_TO_CHECK 64

struct search {
	const struct lb_cgroups *cgroups;
	const char *root;
	const char *controller;
	char counterpart[PATH_MAX]; /* "" while there is none */
	unsigned checked;
};

/* A process at ROOT/worker here and at OTHER/worker there makes OTHER the counterpart. */
static bool propose_counterpart(pid_t pid, const char *path, void *context)
{
	struct search *search = context;
	const char *depth = path + strlen(search->root);
	char *counterpart = search->counterpart;

	if (!lb_cgroups_controller_path(search->cgroups, pid, search->controller, counterpart,
					PATH_MAX)) {
		*counterpart = '\0';
		return ++search->checked < PROCESSES_TO_CHECK;
	}
	if (lb_cgroup_contains(search->root, counterpart))
		counterpart[strlen(search->root)] = '\0';
	else if (lb_ends_with(counterpart, depth))
		counterpart[strlen(counterpart) - strlen(depth)] = '\0';
	return false;
}

static bool refuse_outsider(pid_t pid, const char *counterpart_path, void *context)
{
	struct search *search = context;
	char path[PATH_MAX];

	if (lb_cgroups_path_of_task(search->cgroups, pid, path, sizeof(path), NULL) &&
	    !lb_cgroup_contains(search->root, path))
		*search->counterpart = '\0';
	return *search->counterpart && ++search->checked < PROCESSES_TO_CHECK;
}

/* Takes over `fd`, which may be -1. */
static bool walk(struct search *search, int fd, const char *path, lb_process_visitor *visit)
{
	LB_AUTOCLOSE int directory_fd = fd;

	search->checked = 0;
	if (directory_fd < 0)
		return false;

	LB_OWNED(lb_error) error = lb_cgroup_walk_processes(directory_fd, path, visit, search);

	return !error && *search->counterpart;
}

bool lb_cgroups_find_counterpart(const struct lb_cgroups *cgroups, const char *root,
				 const char *controller, struct lb_shared_cgroups *shared,
				 char *counterpart, size_t size)
{
	struct search search = {cgroups, root, controller};

	if (!walk(&search, lb_cgroups_open_anywhere(cgroups, root), root, propose_counterpart))
		return false;
	lb_copy_text(counterpart, size, search.counterpart);
	if (strcmp(search.counterpart, root) == 0)
		return true;

	uint64_t key = lb_hash_bytes(counterpart, strlen(counterpart)) +
		       (controller ? lb_hash_bytes(controller, strlen(controller)) : 0);
	uint64_t *refused = &shared->keys[key % LB_COUNT(shared->keys)];

	if (key == *refused || lb_cgroup_contains(counterpart, root))
		return false;
	if (walk(&search, lb_cgroups_open_directory(cgroups, controller, counterpart), counterpart,
		 refuse_outsider))
		return true;
	*refused = key;
	return false;
}
