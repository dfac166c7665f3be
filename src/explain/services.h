/*
 * Containers that follow one another in one job: restarts, deploys, the runs of a periodic task.
 * Each is the baseline of the next, so they are explained as one, under the id of the earliest.
 */
#pragma once

#include "read/input/input.h"

struct lb_service {
	struct lb_range seen;
	LB_VECTOR(struct lb_lifetime) members; /* by their first event */
};

/* All zeroes is empty. */
struct lb_services {
	LB_VECTOR(struct lb_service) all;
	struct lb_map index; /* by any member; plus one */
};

/* Replacements are looked for within `range`. */
struct lb_error *lb_services_load(struct lb_services *services, struct lb_input *input,
				  struct lb_range range);
void lb_services_release(struct lb_services *services);

/* NULL for the host. */
static inline const struct lb_service *lb_service_find(const struct lb_services *services,
						       lb_id container)
{
	size_t known = lb_map_get(&services->index, container);

	return known ? &services->all.items[known - 1] : NULL;
}

static inline lb_id lb_service_of(const struct lb_services *services, lb_id container)
{
	const struct lb_service *service = lb_service_find(services, container);

	return service ? service->members.items->container : container;
}

/* Of that container's service, the last to have started by `time`; or else the first. */
lb_id lb_member_at(const struct lb_services *services, lb_id container, uint64_t time);
