/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Whose share a task draws on (model/tenant.h), for programs that apply base/share_rule.h. Only the
 * recorder knows containers, so it lists the roots of the outermost ones: see tenant_roots.h.
 */
#pragma once

#include "base/share_rule.h"
#include "capture/bpf/scope.bpf.h"

/* For all that nest too deeply to tell. No cgroup has this id. */
#define UNKNOWN_TENANT UINT64_MAX
#define MAX_TENANT_ROOTS 8192
#define BPF_MAP_TYPE_LRU_HASH 9

DEFINE_MAP(tenant_roots, LRU_HASH, uint64_t, uint8_t, MAX_TENANT_ROOTS);

/*
 * The id of the tenant's root cgroup. Outside the known containers it is that of the task's own
 * cgroup: a container that has just started must not pay for the host.
 */
static __noinline __attribute__((unused)) uint64_t tenant_of(const struct task_struct *task)
{
	struct cgroup *cgroup = cgroup_of(task);

	for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
		uint64_t id = BPF_CORE_READ(cgroup, kn, id);

		if (bpf_map_lookup_elem(&tenant_roots, &id))
			return id;
		cgroup = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
	}
	return cgroup ? UNKNOWN_TENANT : cgroup_id_of(task);
}
