/* What the files of one recorder share: a host, a monotonic clock, and their containers. */
#pragma once

#include "read/container_list.h"

/* What read/input/censuses.c has found so far. */
struct lb_last_censuses {
	struct lb_range asked;
	struct lb_map times; /* by process, plus one */
	bool is_complete;
};

/* Set `containers.catalog` and zero the rest. */
struct lb_origin {
	lb_id host; /* none where no file names it */
	struct lb_container_list containers;
	LB_VECTOR(struct lb_range) covered; /* once finished, in order and apart */
	struct lb_last_censuses censuses;
};

/* Call once `containers` and `covered` have what every file adds to them. */
struct lb_error *lb_origin_finish(struct lb_origin *origin);
/* The half of that which is about `covered`. */
void lb_origin_order_time(struct lb_origin *origin);
/* How much of `range` some file covers. */
uint64_t lb_origin_time_within(const struct lb_origin *origin, struct lb_range range);
void lb_origin_release(struct lb_origin *origin);
