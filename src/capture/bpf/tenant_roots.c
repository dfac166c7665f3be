#include "capture/bpf/tenant_roots.h"

#include <bpf/bpf.h>

static struct lb_error *add_root(int map, struct lb_tasks *tasks, struct lb_cgroup *cgroup)
{
	size_t length = lb_outermost_root(&tasks->namespaces, cgroup);
	const uint8_t present = 1;

	if (!length)
		return NULL;

	LB_AUTOFREE char *root = strndup(cgroup->path, length);

	if (!root)
		return lb_error_no_memory();

	uint64_t id = lb_cgroups_id_of_path(tasks->cgroups.host, root);

	if (id && bpf_map_update_elem(map, &id, &present, BPF_ANY))
		return lb_error_os(errno, "cannot add to the BPF map of containers");
	cgroup->root_is_listed = id;
	return NULL;
}

struct lb_error *lb_tenant_roots_follow(int map, struct lb_tasks *tasks)
{
	lb_map_for_each(entry, &tasks->cgroups.known) {
		struct lb_cgroup *cgroup = entry->pointer;

		if (!cgroup->root_is_listed)
			LB_TRY(add_root(map, tasks, cgroup));
	}
	return NULL;
}
