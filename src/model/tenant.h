/*
 * Who shares the recorder (base/shares.h), and how each is told what it lost.
 *
 * A tenant is the cgroup subtree of an outermost container. All that is in no container is one
 * more, the host. It goes by that subtree's path, which the tenant cannot choose. So nested
 * cgroups, nested containers, further namespaces and restarts in one place all draw on one share.
 *
 * A gap names a tenant by its task and a warning by its owner, never in their text: `extract` can
 * then withhold them from the neighbours. Both are about whoever lost, and not whoever asked.
 */
#pragma once

#include "base/notes.h"
#include "base/shares.h"
#include "model/translator.h"

/* The outermost container around `container`, or itself. */
static inline lb_id lb_outermost(const struct lb_catalog *catalog, lb_id container)
{
	return lb_get_container(catalog, container)->owner ?: container;
}

/* The tenant whose root is the first `length` bytes of a cgroup's path. */
lb_tenant_id lb_root_tenant(const char *path, size_t length);
/* A tenant's id outlasts the catalog's, but not the process. */
lb_tenant_id lb_container_tenant(const struct lb_catalog *catalog, lb_id container);

static inline lb_tenant_id lb_task_tenant(const struct lb_catalog *catalog, lb_id task)
{
	return lb_container_tenant(catalog, lb_get_task(catalog, task)->container);
}

/* The task that stands for the whole tenant of `task`. Never 0, which would mean everybody. */
lb_id lb_whole_tenant(struct lb_catalog *catalog, lb_id task);

/* The row for a peer that may not be named. It is no container, and so is in no list of them. */
lb_id lb_add_outside(struct lb_catalog *catalog);
bool lb_is_outside(const struct lb_catalog *catalog, lb_id container);

/* Adds a copy of `note` that the tenant of `task` owns. */
void lb_notes_add_for(struct lb_notes *notes, const struct lb_catalog *catalog, lb_id task,
		      struct lb_note note);

/*
 * Losses on their way to being gaps: one for each tenant, stream and reason, however many there
 * were, so that a flood cannot flood the gap stream in turn. All zeroes is empty. The catalog may
 * be cleared while they wait.
 */
struct lb_tenant_losses {
	struct lb_map tallies;
	struct lb_catalog tasks;
};

/*
 * The gap's task is any of the tenant's, or 0 for a loss that may be anybody's. Its reason is a
 * constant. False without memory.
 */
bool lb_tenant_losses_add(struct lb_tenant_losses *losses, const struct lb_catalog *catalog,
			  const struct lb_gap *gap);
/* Puts the gaps into `sink`, in the ids of `catalog`, and forgets them. */
struct lb_error *lb_tenant_losses_flush(struct lb_tenant_losses *losses, struct lb_catalog *catalog,
					struct lb_sink *sink);
void lb_tenant_losses_release(struct lb_tenant_losses *losses);
