#include "read/overlap/restarts.h"

static uint64_t key_of(const struct lb_catalog *catalog, lb_id row)
{
	const struct lb_container *container = lb_get_container(catalog, row);
	const lb_id parts[] = {container->cgroup, container->runtime_id ?: container->name,
			       container->owner != 0};

	return lb_hash_bytes(parts, sizeof(parts));
}

static bool give_row(struct lb_container_list *list, struct lb_lifetime *lifetime, lb_id row)
{
	lifetime->container = row;
	return row && lb_map_put(&list->by_row, row, lifetime - list->lifetimes.items + 1);
}

struct lb_error *lb_join_survivors(struct lb_origin *earlier, const struct lb_origin *later)
{
	LB_CLEANUP(lb_map_release) struct lb_map first_with = {0};
	struct lb_container_list *list = &earlier->containers;
	struct lb_catalog *catalog = list->catalog;

	for (size_t i = later->containers.lifetimes.count; i--;) {
		lb_id row = later->containers.lifetimes.items[i].container;

		if (!lb_map_put(&first_with, key_of(catalog, row), row))
			return lb_error_no_memory();
	}
	for (size_t i = list->lifetimes.count; i--;) {
		struct lb_lifetime *lifetime = &list->lifetimes.items[i];
		uint64_t key = key_of(catalog, lifetime->container);
		lb_id row = lb_map_get(&first_with, key);

		lb_map_remove(&first_with, key);
		if (row && !give_row(list, lifetime, row))
			return lb_error_no_memory();
	}
	/* What ended meanwhile inside a survivor still belongs to it. */
	lb_vector_for_each(lifetime, &list->lifetimes) {
		struct lb_container row = *lb_get_container(catalog, lifetime->container);
		const struct lb_lifetime *owner = lb_container_list_find(list, row.owner);

		if (!owner || owner->container == row.owner)
			continue;
		row.owner = owner->container;
		if (!give_row(list, lifetime, lb_add_container(catalog, row)))
			return lb_error_no_memory();
	}
	return NULL;
}

struct lb_error *lb_origin_absorb(struct lb_origin *joined, const struct lb_origin *origin)
{
	struct lb_container_list *list = &joined->containers;

	lb_vector_for_each(lifetime, &origin->containers.lifetimes) {
		size_t known = lb_map_get(&list->by_row, lifetime->container);

		if (known)
			list->lifetimes.items[known - 1].seen = lb_range_join(
				list->lifetimes.items[known - 1].seen, lifetime->seen);
		else if (!lb_vector_push(&list->lifetimes, *lifetime) ||
			 !lb_map_put(&list->by_row, lifetime->container, list->lifetimes.count))
			return lb_error_no_memory();
	}
	lb_vector_for_each(range, &origin->covered)
		if (!lb_vector_push(&joined->covered, *range))
			return lb_error_no_memory();
	return NULL;
}
