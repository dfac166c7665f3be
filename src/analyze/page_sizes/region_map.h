/*
 * The large mappings of each process. A recording tells of one mapping many times, as it grows,
 * splits and is read again; here each address keeps the best account of it: the latest that has
 * figures, or else the latest.
 */
#pragma once

#include "model/region.h"
#include "read/input/input.h"

struct lb_seen_region {
	uint64_t process; /* its container and pid */
	struct lb_region region;
	uint64_t time;
	lb_id task;
	lb_id mapping;
};

/* All zeroes is empty. */
struct lb_region_map {
	const struct lb_catalog *catalog;
	LB_VECTOR(struct lb_seen_region) regions; /* by process and address; none overlap */
};

struct lb_error *lb_region_map_load(struct lb_region_map *map, struct lb_input *input);
/* The region that a sample's address lies in, or NULL. */
const struct lb_seen_region *lb_region_map_find(const struct lb_region_map *map,
						const struct lb_event *sample);
void lb_region_map_release(struct lb_region_map *map);
