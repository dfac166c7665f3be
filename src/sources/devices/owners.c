#include "sources/devices/owners.h"

#include "base/clock.h"
#include "model/translator.h"

/* A cgroup is remembered for at least this long, or until this many others have come. */
#define MEMORY (2 * LB_MINUTE)
#define MAX_REMEMBERED 4096

static void forget(struct lb_known_owners *known)
{
	lb_map_release(&known->rows);
	lb_catalog_release(&known->catalog);
	*known = (struct lb_known_owners){0};
}

void lb_io_owners_release(struct lb_io_owners *owners)
{
	forget(&owners->recent);
	forget(&owners->older);
}

static uint64_t key_of(const struct lb_io_owner *owner)
{
	return lb_hash_pair(owner->cgroup, owner->cgroup_namespace);
}

/* Without memory it is not remembered, which at worst becomes a gap. */
static void remember(struct lb_io_owners *owners, const struct lb_io_owner *owner,
		     const struct lb_catalog *catalog, lb_id place, uint64_t now)
{
	struct lb_known_owners *recent = &owners->recent;

	if (now > owners->recent_since + MEMORY || recent->rows.count >= MAX_REMEMBERED) {
		forget(&owners->older);
		owners->older = *recent;
		*recent = (struct lb_known_owners){0};
		owners->recent_since = now;
	}
	if (!recent->catalog.generation)
		lb_catalog_init(&recent->catalog);

	lb_id row = lb_translate_task(catalog, place, &recent->catalog);
	LB_OWNED(lb_error) error = lb_catalog_check(&recent->catalog);

	if (error)
		forget(recent);
	else if (row)
		lb_map_put(&recent->rows, key_of(owner), row);
}

static lb_id recall(const struct lb_io_owners *owners, const struct lb_io_owner *owner,
		    struct lb_catalog *catalog)
{
	const struct lb_known_owners *known =
		lb_map_get(&owners->recent.rows, key_of(owner)) ? &owners->recent : &owners->older;
	lb_id row = lb_map_get(&known->rows, key_of(owner));

	return row ? lb_translate_task(&known->catalog, row, catalog) : 0;
}

static lb_id add_place(struct lb_catalog *catalog, uint64_t cid, lb_id container, lb_id cgroup)
{
	return lb_add_task(catalog,
			   (struct lb_task){cid, -1, -1, .container = container, .cgroup = cgroup});
}

/* For where ids say nothing, as when a runtime uses only other hierarchies. */
static lb_id place_by_process(struct lb_resolver *resolver, const struct lb_io_owner *owner,
			      uint64_t now)
{
	struct lb_catalog *catalog = lb_resolver_catalog(resolver);
	const struct lb_thread *main =
		owner->pid > 0 ? lb_tasks_find(lb_resolver_tasks(resolver), owner->pid, owner->pid)
			       : NULL;

	/* The pid may be another's by now. */
	if (!main || (main->space && main->space->inode != owner->cgroup_namespace) ||
	    (lb_cgroup_key_is_id(main->cgroup) && main->cgroup != owner->cgroup))
		return 0;

	lb_id id = lb_resolve_task(resolver, owner->pid, owner->pid, owner->cgroup, now);
	struct lb_task task = *lb_get_task(catalog, id);

	return add_place(catalog, task.cid, task.container, task.cgroup);
}

/* A row with the owner's container and cgroup, and no process. */
static lb_id place_of(struct lb_io_owners *owners, struct lb_resolver *resolver,
		      const struct lb_io_owner *owner, uint64_t now)
{
	struct lb_catalog *catalog = lb_resolver_catalog(resolver);
	struct lb_tasks *tasks = lb_resolver_tasks(resolver);
	uint64_t cid = owner->cgroup_namespace;

	if (owner->cgroup == LB_ROOT_CGROUP_ID)
		return place_by_process(resolver, owner, now)
			       ?: add_place(catalog, cid, 0, lb_add_string(catalog, "/"));

	const struct lb_cgroup *cgroup = lb_cgroup_paths_get(&tasks->cgroups, owner->cgroup);
	lb_id container = cgroup ? lb_resolve_container(resolver, owner->cgroup, cid) : 0;
	bool is_sure = container || (cgroup && lb_namespace_is_hosts(&tasks->namespaces, cid));
	lb_id place =
		is_sure ? 0 : recall(owners, owner, catalog) ?: place_by_process(resolver, owner, now);

	if (!place && cgroup)
		place = add_place(catalog, cid, container, lb_add_string(catalog, cgroup->path));
	if (place)
		remember(owners, owner, catalog, place, now);
	return place;
}

lb_id lb_io_owner_row(struct lb_io_owners *owners, struct lb_resolver *resolver,
		      const struct lb_io_owner *owner, uint64_t now)
{
	struct lb_catalog *catalog = lb_resolver_catalog(resolver);
	lb_id place = place_of(owners, resolver, owner, now);
	struct lb_task task = *lb_get_task(catalog, place);

	if (!place || owner->pid <= 0)
		return place;
	task.pid = task.tid = owner->pid;
	task.comm = task.process_name = lb_strings_add(&catalog->strings, owner->name,
						       strnlen(owner->name, sizeof(owner->name)));
	return lb_add_task(catalog, task);
}
