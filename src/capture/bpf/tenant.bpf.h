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

struct tenant_search {
	struct cgroup *cgroup; /* NULL once past the root */
	uint64_t found;
};

/* Goes up by one cgroup. True at the end, as bpf_loop() expects. */
static long search_for_tenant(uint32_t depth, struct tenant_search *search)
{
	struct cgroup *cgroup = search->cgroup;
	uint64_t id = BPF_CORE_READ(cgroup, kn, id);

	if (bpf_map_lookup_elem(&tenant_roots, &id)) {
		search->found = id;
		return true;
	}
	search->cgroup = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
	return !search->cgroup;
}

static __always_inline uint64_t tenant_found(const struct tenant_search *search,
					     const struct task_struct *task)
{
	return search->found ?: search->cgroup ? UNKNOWN_TENANT : cgroup_id_of(task);
}

/*
 * The id of the tenant's root cgroup. Outside the known containers it is that of the task's own
 * cgroup: a container that has just started must not pay for the host.
 */
static __noinline __attribute__((unused)) uint64_t tenant_of(const struct task_struct *task)
{
	struct tenant_search search = {cgroup_of(task)};

	for (int depth = 0; depth < MAX_CGROUP_DEPTH && !search_for_tenant(depth, &search); depth++)
		;
	return tenant_found(&search, task);
}

/* The same from Linux 5.17, at a tenth of the verifier's time. */
static __always_inline uint64_t tenant_by_bpf_loop(const struct task_struct *task)
{
	struct tenant_search search = {cgroup_of(task)};

	bpf_loop(MAX_CGROUP_DEPTH, search_for_tenant, &search, 0);
	return tenant_found(&search, task);
}
