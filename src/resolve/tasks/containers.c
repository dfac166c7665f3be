#include "resolve/tasks/containers.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/shortage.h"
#include "base/text.h"

static uint64_t root_key(const char *path, size_t length)
{
	return lb_hash_bytes(path, length);
}

static void set_root(struct lb_namespaces *all, struct lb_namespace *space, const char *root)
{
	if (space->root || !root || lb_namespace_is_hosts(all, space->inode))
		return;
	space->root = lb_watched(strdup(root));
	if (space->root)
		lb_map_put_pointer(&all->by_root, root_key(root, strlen(root)), space);
}

static bool is_same_lifetime(const struct lb_namespaces *all, const struct lb_namespace *space,
			     const char *root, uint64_t time)
{
	/* Another root shows that the inode was reused, even if we missed an exit. */
	if (root && space->root)
		return lb_cgroup_contains(space->root, root);
	/* One that was found in /proc, ahead of the queue, says nothing of earlier times. */
	return time >= space->first_seen || lb_namespace_is_hosts(all, space->inode);
}

struct lb_namespace *lb_namespace_enter(struct lb_namespaces *all, uint64_t inode, const char *root,
					uint64_t time)
{
	struct lb_namespace *space = lb_map_get_pointer(&all->by_inode, inode);

	if (!space || !is_same_lifetime(all, space, root, time)) {
		space = lb_watched(calloc(1, sizeof(*space)));
		if (!space || !lb_map_put_pointer(&all->by_inode, inode, space)) {
			free(space);
			return NULL;
		}
		space->inode = inode;
		space->first_seen = time;
		space->instance = all->last_instance = LB_MAX(time, all->last_instance + 1);
	}
	set_root(all, space, root);
	return lb_namespace_join(space);
}

struct lb_namespace *lb_namespace_join(struct lb_namespace *space)
{
	if (space) {
		space->members++;
		space->references++;
	}
	return space;
}

static void remove_if_it_is(struct lb_map *map, uint64_t key, const struct lb_namespace *space)
{
	if (lb_map_get_pointer(map, key) == space)
		lb_map_remove(map, key);
}

void lb_namespace_leave(struct lb_namespaces *all, struct lb_namespace *space)
{
	if (!space || --space->members)
		return;

	struct lb_namespace **oldest = &all->ended[all->ended_count++ % LB_ENDED_NAMESPACES];

	remove_if_it_is(&all->by_inode, space->inode, space);
	space->references++;
	lb_namespace_drop(all, *oldest);
	*oldest = space;
}

void lb_namespace_drop(struct lb_namespaces *all, struct lb_namespace *space)
{
	if (!space || --space->references)
		return;
	if (space->root)
		remove_if_it_is(&all->by_root, root_key(space->root, strlen(space->root)), space);
	free(space->root);
	free(space);
}

void lb_namespaces_release(struct lb_namespaces *all)
{
	for (size_t i = 0; i < LB_ENDED_NAMESPACES; i++)
		lb_namespace_drop(all, LB_STEAL(all->ended[i]));
	lb_map_release(&all->by_inode);
	lb_map_release(&all->by_root);
}

/* The innermost namespace whose root holds `cgroup`. One at "/" says nothing of who is there. */
static struct lb_namespace *namespace_around(const struct lb_namespaces *all,
					     const struct lb_cgroup *cgroup)
{
	struct lb_namespace *space = NULL;

	if (!cgroup || !all->by_root.count)
		return NULL;
	for (size_t end = strlen(cgroup->path); !space && end > 1; end--)
		if (!cgroup->path[end] || cgroup->path[end] == '/')
			space = lb_map_get_pointer(&all->by_root, root_key(cgroup->path, end));
	return space;
}

struct lb_namespace *lb_namespace_of_cgroup(const struct lb_namespaces *all,
					    const struct lb_cgroup *cgroup)
{
	struct lb_namespace *space = namespace_around(all, cgroup);

	return space && !space->is_shared ? space : NULL;
}

struct lb_namespace *lb_namespace_by_inode(const struct lb_namespaces *all, uint64_t inode,
					   const struct lb_cgroup *cgroup)
{
	struct lb_namespace *space = lb_map_get_pointer(&all->by_inode, inode);

	if (lb_namespace_is_hosts(all, inode))
		return NULL;
	if (space && space->root && cgroup && lb_cgroup_contains(space->root, cgroup->path))
		return space;
	space = lb_namespace_of_cgroup(all, cgroup);
	return space && (!inode || space->inode == inode) ? space : NULL;
}

/* Keeps lb_namespace_of_cgroup() to what was last seen in `cgroup`. */
static void note_occupant(struct lb_namespaces *all, struct lb_namespace *space,
			  const struct lb_cgroup *cgroup)
{
	struct lb_namespace *around = namespace_around(all, cgroup);

	if (!around)
		return;
	around->is_shared = lb_namespace_is_hosts(all, space->inode);
	/* Several can have one root, and the newest need not be the last to end. */
	if (!around->members && space->members && space->root &&
	    strcmp(space->root, around->root) == 0)
		lb_map_put_pointer(&all->by_root, root_key(space->root, strlen(space->root)),
				   space);
}

static lb_id add_namespace_row(struct lb_catalog *catalog, const struct lb_namespace *space,
			       lb_id owner)
{
	const char *name = space->root ? lb_base_name(space->root) : "";
	/* A root above that of our own namespace has no name that we can see. */
	bool is_named = *name && strcmp(name, "..") != 0;
	char fallback[32];

	snprintf(fallback, sizeof(fallback), "cgroupns-%" PRIu64, space->inode);

	struct lb_container row = {
		.instance = space->instance,
		.name = lb_add_string(catalog, is_named ? name : fallback),
		.cgroup = lb_add_string(catalog, space->root),
		.owner = owner,
	};

	return lb_add_container(catalog, row);
}

static lb_id add_runtime_row(struct lb_catalog *catalog, const char *path,
			     const struct lb_runtime_container *container, lb_id owner)
{
	struct lb_container row = {
		.instance = container->instance,
		.name = lb_add_string(catalog, container->names.name),
		.runtime_id = lb_add_string(catalog, container->match.id),
		.runtime = lb_add_string(catalog, container->match.runtime),
		.image = lb_add_string(catalog, container->names.image),
		.pod = lb_add_string(catalog, container->names.pod),
		.pod_namespace = lb_add_string(catalog, container->names.pod_namespace),
		.cgroup = lb_strings_add(&catalog->strings, path, container->match.root_length),
		.owner = owner,
	};

	return lb_add_container(catalog, row);
}

/* The outermost one whose root is above the first `length` bytes of `path`, and is not "/". */
static const struct lb_namespace *outermost_above(const struct lb_namespaces *all, const char *path,
						  size_t length)
{
	for (size_t end = 1; end < length; end++) {
		const struct lb_namespace *space =
			path[end] == '/' || !path[end]
				? lb_map_get_pointer(&all->by_root, root_key(path, end))
				: NULL;

		if (space && space->members && space->root[1])
			return space;
	}
	return NULL;
}

static lb_id namespace_above(const struct lb_namespaces *all, const char *path, size_t length,
			     struct lb_catalog *catalog)
{
	const struct lb_namespace *space = outermost_above(all, path, length);

	return space ? add_namespace_row(catalog, space, 0) : 0;
}

size_t lb_outermost_root(const struct lb_namespaces *all, const struct lb_cgroup *cgroup)
{
	size_t by_runtime = cgroup->container_count ? cgroup->containers->match.root_length : 0;
	const struct lb_namespace *space =
		outermost_above(all, cgroup->path, by_runtime ?: strlen(cgroup->path) + 1);

	return space ? strlen(space->root) : by_runtime;
}

static lb_id identify_by_runtime(const struct lb_namespaces *all, const struct lb_cgroup *cgroup,
				 struct lb_catalog *catalog)
{
	const struct lb_runtime_container *outermost = cgroup->containers;
	lb_id owner = namespace_above(all, cgroup->path, outermost->match.root_length, catalog);

	if (!owner && cgroup->container_count > 1)
		owner = add_runtime_row(catalog, cgroup->path, outermost, 0);
	return add_runtime_row(catalog, cgroup->path, &outermost[cgroup->container_count - 1],
			       owner);
}

lb_id lb_identify_container(struct lb_namespaces *all, struct lb_namespace *space,
			    const struct lb_cgroup *cgroup, struct lb_catalog *catalog)
{
	if (cgroup && cgroup->container_count)
		return identify_by_runtime(all, cgroup, catalog);
	if (!space)
		return 0;
	note_occupant(all, space, cgroup);
	if (lb_namespace_is_hosts(all, space->inode))
		return 0;
	/* If its creator was gone before we could ask, the first cgroup seen in it will do. */
	set_root(all, space, cgroup ? cgroup->path : NULL);

	lb_id owner =
		space->root ? namespace_above(all, space->root, strlen(space->root), catalog) : 0;

	return add_namespace_row(catalog, space, owner);
}
