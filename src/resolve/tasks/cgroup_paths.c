#include "resolve/tasks/cgroup_paths.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/shortage.h"

#define PATH_KEY ((uint64_t)1 << 63)
#define IDLE_LIMIT (5 * LB_SECOND)
#define MAX_NAMINGS 12

bool lb_cgroup_key_is_id(uint64_t key)
{
	return key > LB_ROOT_CGROUP_ID && !(key & PATH_KEY);
}

/* The same for every cgroup of one lifetime of the container, whenever it is worked out. */
static uint64_t instance_of(const struct lb_cgroup_paths *paths, uint64_t key, const char *path,
			    size_t root_length)
{
	if (!path[root_length] && lb_cgroup_key_is_id(key))
		return key;

	LB_AUTOFREE char *root = paths->host ? lb_watched(strndup(path, root_length)) : NULL;
	LB_AUTOCLOSE int fd = root ? lb_cgroups_open_anywhere(paths->host, root) : -1;
	struct stat status;

	if (fd >= 0 && fstat(fd, &status) == 0)
		return status.st_ino;
	lb_map_for_each(entry, &paths->known) {
		const struct lb_cgroup *other = entry->pointer;

		for (size_t i = 0; i < other->container_count; i++)
			if (other->containers[i].match.root_length == root_length &&
			    strncmp(other->path, path, root_length) == 0)
				return other->containers[i].instance;
	}
	return LB_ROOT_CGROUP_ID;
}

/* State files come late, so this is tried again: soon at first, then ever more rarely. */
static void find_names(struct lb_cgroup_paths *paths, struct lb_cgroup *cgroup)
{
	bool all_named = true;

	for (size_t i = 0; i < cgroup->container_count; i++) {
		struct lb_runtime_container *container = &cgroup->containers[i];

		if (!container->named)
			container->named = lb_runtime_describe(
				paths->roots, cgroup->path, &container->match, &container->names);
		all_named &= container->named;
	}
	cgroup->version = ++paths->versions;
	cgroup->next_naming = all_named || cgroup->namings == MAX_NAMINGS
				      ? LB_FOREVER
				      : paths->now + (50 * LB_MILLISECOND << cgroup->namings++);
}

static bool find_containers(struct lb_cgroup_paths *paths, uint64_t key, struct lb_cgroup *cgroup)
{
	struct lb_runtime_match matches[2];
	size_t count = lb_runtime_match(cgroup->path, matches, LB_COUNT(matches));

	if (count && !(cgroup->containers = lb_watched(calloc(count, sizeof(*cgroup->containers)))))
		return false;
	for (size_t i = 0; i < count; i++) {
		struct lb_runtime_container *container = &cgroup->containers[i];

		container->match = matches[i];
		container->instance = instance_of(paths, key, cgroup->path, matches[i].root_length);
		memcpy(container->names.name, matches[i].name, sizeof(matches[i].name));
		/* This host's files say nothing of another's containers. */
		container->named = !paths->host;
	}
	cgroup->container_count = count;
	find_names(paths, cgroup);
	return true;
}

static void free_cgroup(struct lb_cgroup *cgroup)
{
	free(cgroup->containers);
	free(cgroup);
}

uint64_t lb_cgroup_paths_add(struct lb_cgroup_paths *paths, uint64_t id, const char *path)
{
	size_t length = strlen(path);
	uint64_t key = id ? id : lb_hash_bytes(path, length) | PATH_KEY;
	struct lb_cgroup *cgroup = lb_map_get_pointer(&paths->known, key);

	if (!cgroup) {
		cgroup = lb_watched(calloc(1, sizeof(*cgroup) + length + 1));
		if (!cgroup)
			return 0;
		memcpy(cgroup->path, path, length);
		if (!find_containers(paths, key, cgroup) ||
		    !lb_map_put_pointer(&paths->known, key, cgroup)) {
			free_cgroup(cgroup);
			return 0;
		}
	}
	cgroup->last_used = paths->now;
	return key;
}

void lb_cgroup_paths_announce(struct lb_cgroup_paths *paths, uint64_t id, const char *kernel_path)
{
	char path[PATH_MAX];

	if (!paths->host)
		lb_cgroup_paths_add(paths, id, kernel_path);
	else if (lb_cgroups_path_of_record(paths->host, id, kernel_path, path, sizeof(path)))
		lb_cgroup_paths_add(paths, id, path);
}

uint64_t lb_cgroup_paths_of_task(struct lb_cgroup_paths *paths, pid_t tid)
{
	char path[PATH_MAX];
	uint64_t id;

	if (!paths->host || !lb_cgroups_path_of_task(paths->host, tid, path, sizeof(path), &id))
		return 0;
	return lb_cgroup_paths_add(paths, id, path);
}

struct lb_cgroup *lb_cgroup_paths_get(struct lb_cgroup_paths *paths, uint64_t key)
{
	struct lb_cgroup *cgroup = lb_map_get_pointer(&paths->known, key);
	char path[PATH_MAX];

	if (!cgroup && paths->host && lb_cgroup_key_is_id(key) &&
	    lb_cgroups_path_of_id(paths->host, key, path, sizeof(path)))
		cgroup = lb_map_get_pointer(&paths->known, lb_cgroup_paths_add(paths, key, path));
	if (!cgroup)
		return NULL;
	if (paths->now >= cgroup->next_naming)
		find_names(paths, cgroup);
	cgroup->last_used = paths->now;
	return cgroup;
}

static bool free_if_idle(struct lb_map_entry *entry, void *context)
{
	const struct lb_cgroup_paths *paths = context;
	struct lb_cgroup *cgroup = entry->pointer;

	if (cgroup->last_used + IDLE_LIMIT >= paths->now)
		return false;
	free_cgroup(cgroup);
	return true;
}

void lb_cgroup_paths_trim(struct lb_cgroup_paths *paths, uint64_t now)
{
	/* What cannot be looked up again is never forgotten. */
	if (paths->host) {
		lb_map_remove_if(&paths->known, free_if_idle, paths);
		paths->ids_work = paths->ids_work || lb_cgroups_ids_work(paths->host);
	}
	paths->now = now;
}

void lb_cgroup_paths_release(struct lb_cgroup_paths *paths)
{
	lb_map_for_each(entry, &paths->known)
		free_cgroup(entry->pointer);
	lb_map_release(&paths->known);
}
