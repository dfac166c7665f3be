#include "read/container_list.h"

#include "base/text.h"

#define DEEPEST_NESTING 32

/*
 * Numbers the lifetimes from 1; 0 without memory. Rows join by their instance, unless they have
 * none or disagree about the cgroup, which may be unknown at first but never changes.
 */
static size_t identity_of(struct lb_container_list *list, lb_id row)
{
	const struct lb_container *container = lb_get_container(list->catalog, row);
	uint64_t identity[2] = {container->instance, container->instance ? container->cgroup : row};

	if (container->instance && !lb_map_get(&list->cgroups, container->instance) &&
	    container->cgroup &&
	    !lb_map_put(&list->cgroups, container->instance, container->cgroup))
		return 0;
	if (container->cgroup == lb_map_get(&list->cgroups, container->instance) &&
	    container->instance)
		identity[1] = 0;
	list->identities.row_size = sizeof(identity);
	return lb_rows_add(&list->identities, identity);
}

const struct lb_lifetime *lb_container_list_find(const struct lb_container_list *list, lb_id row)
{
	uint64_t position = lb_map_get(&list->by_row, row);

	return position ? &list->lifetimes.items[position - 1] : NULL;
}

/* How much of what a runtime tells a row has. A name never goes back to being unknown. */
static int detail_of(const struct lb_catalog *catalog, lb_id row)
{
	const struct lb_container *container = lb_get_container(catalog, row);
	bool named = !lb_starts_with(lb_get_string(catalog, container->runtime_id),
				     lb_get_string(catalog, container->name));

	return named + !!container->cgroup + !!container->owner + !!container->image +
	       !!container->pod + !!container->pod_namespace;
}

static bool is_later(const struct lb_catalog *catalog, lb_id row, struct lb_range range,
		     const struct lb_lifetime *lifetime)
{
	int gain = detail_of(catalog, row) - detail_of(catalog, lifetime->latest_row);

	return gain ? gain > 0 : range.until > lifetime->latest_row_until;
}

static struct lb_error *add_row(struct lb_container_list *list, size_t position, lb_id row,
				struct lb_range range)
{
	if (!position || !lb_vector_extend(&list->lifetimes, position) ||
	    !lb_map_put(&list->by_row, row, position))
		return lb_error_no_memory();

	struct lb_lifetime *lifetime = &list->lifetimes.items[position - 1];

	if (!lifetime->latest_row)
		lifetime->seen = range;
	if (!lifetime->latest_row || row == lifetime->latest_row ||
	    is_later(list->catalog, row, range, lifetime)) {
		lifetime->latest_row = row;
		lifetime->latest_row_until = LB_MAX(lifetime->latest_row_until, range.until);
	}
	lifetime->seen = lb_range_join(lifetime->seen, range);
	return NULL;
}

struct lb_error *lb_container_list_add(struct lb_container_list *list, lb_id row,
				       struct lb_range range)
{
	if (!row)
		return NULL;

	lb_id owner = lb_get_container(list->catalog, row)->owner;

	if (owner)
		LB_TRY(add_row(list, identity_of(list, owner), owner, range));
	return add_row(list, identity_of(list, row), row, range);
}

static struct lb_error *add_renumbered_row(struct lb_container_list *list, lb_id row,
					   struct lb_range range)
{
	const struct lb_container *sought = lb_get_container(list->catalog, row);
	const uint64_t identity[2] = {0, row};

	lb_vector_for_each(lifetime, &list->lifetimes) {
		const struct lb_container *known =
			lb_get_container(list->catalog, lifetime->latest_row);

		if (known->cgroup != sought->cgroup || known->runtime_id != sought->runtime_id ||
		    (known->name != sought->name && !known->runtime_id) ||
		    !lb_ranges_overlap(lifetime->seen, range))
			continue;
		/* Its row must not stand for the lifetime, whose real instance is known. */
		return lb_map_put(&list->by_row, row, lifetime - list->lifetimes.items + 1)
			       ? NULL
			       : lb_error_no_memory();
	}
	list->identities.row_size = sizeof(identity);
	return add_row(list, lb_rows_add(&list->identities, identity), row, range);
}

struct lb_error *lb_container_list_add_renumbered(struct lb_container_list *list, lb_id row,
						  struct lb_range range)
{
	lb_id owner = lb_get_container(list->catalog, row)->owner;

	if (owner)
		LB_TRY(add_renumbered_row(list, owner, range));
	return row ? add_renumbered_row(list, row, range) : NULL;
}

/* The row for the outermost container around `row`. Owners in a circle count as none. */
static lb_id outermost_around(const struct lb_container_list *list, lb_id row)
{
	lb_id outermost = 0;

	for (int depth = 0; depth < DEEPEST_NESTING; depth++) {
		const struct lb_lifetime *owner =
			lb_container_list_find(list, lb_get_container(list->catalog, row)->owner);

		if (!owner)
			return outermost;
		row = outermost = owner->latest_row;
	}
	return 0;
}

static void choose_rows(struct lb_container_list *list)
{
	lb_vector_for_each(lifetime, &list->lifetimes) {
		struct lb_container row = *lb_get_container(list->catalog, lifetime->latest_row);

		row.owner = outermost_around(list, lifetime->latest_row);
		lifetime->container = lb_add_container(list->catalog, row);
	}
}

static int compare_lifetimes(const void *left, const void *right)
{
	const struct lb_lifetime *a = left, *b = right;

	return LB_COMPARE(a->seen.since, b->seen.since) ?: LB_COMPARE(a->container, b->container);
}

struct lb_error *lb_container_list_finish(struct lb_container_list *list)
{
	size_t count = list->lifetimes.count;
	LB_AUTOFREE size_t *moved_to = calloc(count + 1, sizeof(*moved_to));

	if (!moved_to)
		return lb_error_no_memory();
	choose_rows(list);
	lb_vector_sort(&list->lifetimes, compare_lifetimes);
	for (size_t i = 0; i < count; i++)
		moved_to[lb_map_get(&list->by_row, list->lifetimes.items[i].latest_row)] = i + 1;
	lb_map_for_each(entry, &list->by_row)
		entry->value = moved_to[entry->value];
	for (size_t i = 0; i < count; i++)
		if (!lb_map_put(&list->by_row, list->lifetimes.items[i].container, i + 1))
			return lb_error_no_memory();
	return lb_container_list_label(&list, 1);
}

/* A name that looks like a label gets a number too, or it could pass for another container. */
static lb_id make_label(struct lb_catalog *catalog, const struct lb_lifetime *lifetime,
			const struct lb_map *namesakes)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer label = {0};
	lb_id name = lb_get_container(catalog, lifetime->container)->name;
	const char *text = lb_get_string(catalog, name);

	if (lb_map_get(namesakes, name) == 1 && name && !strchr(text, '#') &&
	    strcmp(text, LB_HOST_LABEL) != 0)
		return name;
	lb_buffer_printf(&label, "%s#%u", text, lifetime->ordinal);
	return label.failed ? 0 : lb_add_string(catalog, lb_buffer_text(&label));
}

struct lb_error *lb_container_list_label(struct lb_container_list *const *lists, size_t count)
{
	LB_CLEANUP(lb_map_release) struct lb_map namesakes = {0};
	LB_CLEANUP(lb_map_release) struct lb_map ordinals = {0};

	for (size_t i = 0; i < count; i++) {
		lb_vector_for_each(lifetime, &lists[i]->lifetimes) {
			lb_id row = lifetime->container;
			lb_id name = lb_get_container(lists[i]->catalog, row)->name;
			uint64_t next = lb_map_get(&namesakes, name) + 1;

			if (!lb_map_get(&ordinals, row) && (!lb_map_put(&namesakes, name, next) ||
							    !lb_map_put(&ordinals, row, next)))
				return lb_error_no_memory();
			lifetime->ordinal = lb_map_get(&ordinals, row);
		}
	}
	for (size_t i = 0; i < count; i++) {
		lb_vector_for_each(lifetime, &lists[i]->lifetimes) {
			lifetime->label = make_label(lists[i]->catalog, lifetime, &namesakes);
			if (!lifetime->label)
				return lb_error_no_memory();
		}
	}
	return NULL;
}

void lb_container_list_release(struct lb_container_list *list)
{
	lb_vector_release(&list->lifetimes);
	lb_map_release(&list->by_row);
	lb_rows_release(&list->identities);
	lb_map_release(&list->cgroups);
}

const char *lb_container_list_name(const struct lb_container_list *list, lb_id row)
{
	const struct lb_lifetime *lifetime = lb_container_list_find(list, row);
	lb_id name = lifetime ? lifetime->label : lb_get_container(list->catalog, row)->name;

	return row ? lb_get_string(list->catalog, name) : LB_HOST_LABEL;
}

/* The outermost container around `container`, or itself. */
static lb_id tenant_of(const struct lb_catalog *catalog, lb_id container)
{
	return lb_get_container(catalog, container)->owner ?: container;
}

bool lb_container_holds(const struct lb_catalog *catalog, lb_id outer, lb_id inner)
{
	const struct lb_container *around = lb_get_container(catalog, outer);
	const struct lb_container *within = lb_get_container(catalog, inner);

	if (inner == outer)
		return true;
	if (!within->owner || within->owner != tenant_of(catalog, outer))
		return false;
	/* Two that nest in one owner and share a cgroup are siblings. */
	return !around->owner || (around->cgroup != within->cgroup &&
				  lb_cgroup_holds(lb_get_string(catalog, around->cgroup),
						  lb_get_string(catalog, within->cgroup)));
}

bool lb_cgroup_holds(const char *root, const char *path)
{
	size_t length = strlen(root);

	if (!length || strncmp(path, root, length) != 0)
		return false;
	return root[length - 1] == '/' || path[length] == '/' || !path[length];
}
