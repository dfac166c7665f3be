/*
 * Which container a task is in: a runtime's, by its cgroup; else its cgroup namespace's; else none.
 * The kernel reuses a namespace's inode at once, so a namespace here is one lifetime of an inode:
 * from its first member to the exit of its last.
 */
#pragma once

#include "host/namespaces.h"
#include "model/catalog.h"
#include "resolve/tasks/cgroup_paths.h"

struct lb_namespace {
	uint64_t inode;
	uint64_t instance;
	uint64_t first_seen;
	char *root; /* NULL until it is known */
	size_t members;
	size_t references; /* members, those that have just exited, and `ended` */
	bool is_shared;	   /* the latest task to be named under its root was the host's */
};

#define LB_ENDED_NAMESPACES 256

struct lb_namespaces {
	struct lb_map by_inode; /* only those with members */
	struct lb_map by_root;
	uint64_t hosts; /* the inode of the host's, where that is not the initial one */
	uint64_t last_instance;
	/* The latest to lose their last member, whose exit can go on long after its record. */
	struct lb_namespace *ended[LB_ENDED_NAMESPACES];
	size_t ended_count;
};

static inline bool lb_namespace_is_hosts(const struct lb_namespaces *all, uint64_t inode)
{
	return inode == LB_INITIAL_CGROUP_NAMESPACE || (inode && inode == all->hosts);
}

/* Joins the namespace that has this inode now, or starts one. `root` may be NULL. */
struct lb_namespace *lb_namespace_enter(struct lb_namespaces *all, uint64_t inode, const char *root,
					uint64_t time);
/* These accept NULL. A task joins, leaves at its exit, and drops its reference later. */
struct lb_namespace *lb_namespace_join(struct lb_namespace *space);
void lb_namespace_leave(struct lb_namespaces *all, struct lb_namespace *space);
void lb_namespace_drop(struct lb_namespaces *all, struct lb_namespace *space);
void lb_namespaces_release(struct lb_namespaces *all);

/* For a task whose own is not known: the one that `cgroup`'s tasks are in, or NULL. */
struct lb_namespace *lb_namespace_of_cgroup(const struct lb_namespaces *all,
					    const struct lb_cgroup *cgroup);
/* The same, given an inode that may since have been reused, or 0. NULL for the host's. */
struct lb_namespace *lb_namespace_by_inode(const struct lb_namespaces *all, uint64_t inode,
					   const struct lb_cgroup *cgroup);

/* How much of the path is the root of the outermost container around `cgroup`; 0 for none. */
size_t lb_outermost_root(const struct lb_namespaces *all, const struct lb_cgroup *cgroup);

/* Either of `cgroup` and `space` may be NULL. Gives 0 for a task of the host. */
lb_id lb_identify_container(struct lb_namespaces *all, struct lb_namespace *space,
			    const struct lb_cgroup *cgroup, struct lb_catalog *catalog);
