/*
 * One round of reading the large mappings of many processes: the work of a background job. Tenants
 * take turns, each with its largest process first, so time runs out for whoever has the most.
 */
#pragma once

#include "base/collections/vector.h"
#include "base/shares.h"
#include "host/memory/regions.h"

struct lb_region_target {
	pid_t pid;
	struct lb_footprint footprint; /* set its pid to that of a live thread */
	lb_tenant_id tenant;
	uint64_t turn; /* how many of its tenant's come before it */
};

struct lb_found_region {
	pid_t pid;
	pid_t tid;
	uint64_t time;
	struct lb_region region;
	char mapping[256]; /* its end, if it is longer */
};

struct lb_region_round {
	LB_VECTOR(struct lb_region_target) targets;
	size_t target_count; /* at the start; the owner may read it while the round is under way */

	LB_VECTOR(struct lb_found_region) found;
	size_t unread; /* processes that were left out for want of time or privilege */
	uint64_t cpu_time;
};

/* These take a struct lb_region_round. */
void lb_region_round_run(void *round);
void lb_region_round_free(void *round);
