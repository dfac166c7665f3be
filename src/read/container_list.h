/*
 * The containers of one recording, one entry a lifetime.
 *
 * A runtime's name can arrive after a container's first events, so a file may hold several rows
 * for one lifetime. The list joins rows by instance, and picks the fullest to stand for them all.
 * It never joins them by name: a restart has the same one, and a tenant can give its own child
 * cgroup a neighbour's. Lifetimes that share a name are told apart as NAME#1 and NAME#2.
 */
#pragma once

#include "base/collections/map.h"
#include "model/event.h"

/* What reports call the tasks outside any container. */
#define LB_HOST_LABEL "(host)"

struct lb_lifetime {
	lb_id container;      /* the row that stands for it */
	struct lb_range seen; /* from its first event to its last */
	uint32_t ordinal;     /* among those of its name, from 1 */
	lb_id label;	      /* its name, or NAME#ORDINAL where others share that */

	/* Private. */
	lb_id latest_row;
	uint64_t latest_row_until;
};

/* Set `catalog` and zero the rest. Then add every row, and finish. */
struct lb_container_list {
	struct lb_catalog *catalog;
	LB_VECTOR(struct lb_lifetime) lifetimes; /* in order of first event, once finished */
	struct lb_map by_row;			 /* the index of its lifetime, plus one */
	struct lb_rows identities;
	struct lb_map cgroups; /* the first seen of each instance */
};

/* Says that events of `range` refer to `row`. */
struct lb_error *lb_container_list_add(struct lb_container_list *list, lb_id row,
				       struct lb_range range);
/* The same for a row whose instance means nothing. It joins a like container of the same time. */
struct lb_error *lb_container_list_add_renumbered(struct lb_container_list *list, lb_id row,
						  struct lb_range range);
struct lb_error *lb_container_list_finish(struct lb_container_list *list);
/* Numbers and labels the lifetimes of lists that share a catalog, so that no two read alike. */
struct lb_error *lb_container_list_label(struct lb_container_list *const *lists, size_t count);
void lb_container_list_release(struct lb_container_list *list);

/* The lifetime that any of its rows belongs to; NULL for 0. */
const struct lb_lifetime *lb_container_list_find(const struct lb_container_list *list, lb_id row);
/* For people: the lifetime's label, or LB_HOST_LABEL for 0. */
const char *lb_container_list_name(const struct lb_container_list *list, lb_id row);

/* Whether `inner` is `outer` or nests in it. Names play no part. */
bool lb_container_holds(const struct lb_catalog *catalog, lb_id outer, lb_id inner);
/* Whether the cgroup `path` is `root` or lies under it. */
bool lb_cgroup_holds(const char *root, const char *path);
