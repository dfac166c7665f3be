#include "explain/services.h"

#include "base/collections/search.h"
#include "model/tenant.h"

struct replacements {
	struct lb_sink sink;
	const struct lb_catalog *catalog;
	struct lb_map predecessors, starts;
};

static void release_replacements(struct replacements *replacements)
{
	lb_map_release(&replacements->predecessors);
	lb_map_release(&replacements->starts);
}

static struct lb_error *take(struct lb_sink *sink, const struct lb_event *event)
{
	struct replacements *found = LB_CONTAINER_OF(sink, struct replacements, sink);
	lb_id new = lb_get_task(found->catalog, event->at[LB_COL_TASK])->container;
	lb_id old = lb_get_task(found->catalog, event->at[LB_COL_OTHER_TASK])->container;

	if (event->at[LB_COL_LIFECYCLE_KIND] == LB_CONTAINER_STARTED &&
	    !lb_map_put(&found->starts, new, event->at[LB_COL_TIME]))
		return lb_error_no_memory();
	return event->at[LB_COL_LIFECYCLE_KIND] != LB_CONTAINER_REPLACED || !old ||
			       lb_map_put(&found->predecessors, new, old)
		       ? NULL
		       : lb_error_no_memory();
}

/* A tenant chooses the names of what it nests, so the owner counts too. */
static uint64_t job_of(const struct lb_container *container)
{
	const lb_id parts[] = {container->name, container->owner, container->pod,
			       container->pod_namespace};

	return lb_hash_bytes(parts, sizeof(parts));
}

static int by_start(const void *left, const void *right)
{
	const struct lb_lifetime *a = left, *b = right;

	return LB_COMPARE(a->seen.since, b->seen.since) ?: LB_COMPARE(a->container, b->container);
}

struct lb_error *lb_services_load(struct lb_services *services, struct lb_input *input,
				  struct lb_range range)
{
	LB_CLEANUP(release_replacements)
	struct replacements found = {{take}, lb_input_catalog(input)};
	LB_CLEANUP(lb_map_release) struct lb_map of_job = {0};
	LB_CLEANUP(lb_vector_release) LB_VECTOR(struct lb_lifetime) lifetimes = {0};

	LB_TRY(lb_input_scan_all(input, LB_STREAM_BIT(LB_STREAM_LIFECYCLE), range, &found.sink));
	lb_vector_for_each(lifetime, &lb_input_containers(input)->lifetimes) {
		struct lb_lifetime own = *lifetime;
		uint64_t start = lb_map_get(&found.starts, own.container);

		/* A container is also seen in the waits that it ended, which may be far older. */
		if (lb_range_holds(own.seen, start))
			own.seen.since = start;
		if (!lb_vector_push(&lifetimes, own))
			return lb_error_no_memory();
	}
	lb_vector_sort(&lifetimes, by_start);
	lb_vector_for_each(lifetime, &lifetimes) {
		uint64_t job = job_of(lb_get_container(found.catalog, lifetime->container));
		size_t known = lb_map_get(&services->index,
					  lb_map_get(&found.predecessors, lifetime->container));
		size_t namesake = lb_map_get(&of_job, job);

		if (lb_is_outside(found.catalog, lifetime->container))
			continue;
		if (!known && namesake &&
		    services->all.items[namesake - 1].seen.until <= lifetime->seen.since)
			known = namesake;
		if (!known && !lb_vector_push(&services->all, (struct lb_service){lifetime->seen}))
			return lb_error_no_memory();
		known = known ?: services->all.count;

		struct lb_service *service = &services->all.items[known - 1];

		service->seen = lb_range_join(service->seen, lifetime->seen);
		if (!lb_vector_push(&service->members, *lifetime) ||
		    !lb_map_put(&services->index, lifetime->container, known) ||
		    !lb_map_put(&of_job, job, known))
			return lb_error_no_memory();
	}
	return NULL;
}

void lb_services_release(struct lb_services *services)
{
	lb_vector_for_each(service, &services->all)
		lb_vector_release(&service->members);
	lb_vector_release(&services->all);
	lb_map_release(&services->index);
}

lb_id lb_member_at(const struct lb_services *services, lb_id container, uint64_t time)
{
	const struct lb_service *service = lb_service_find(services, container);

	if (!service)
		return container;

	const struct lb_lifetime *members = service->members.items;
	size_t started = LB_COUNT_BEFORE(service->members.count, i, members[i].seen.since <= time);

	return members[lb_sub_or_zero(started, 1)].container;
}
