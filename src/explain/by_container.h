/* Rows sorted by container, so that asking about each container in turn reads every row once. */
#pragma once

#include "model/catalog.h"

/* All zeroes has no rows. */
struct lb_by_container {
	LB_VECTOR(uint32_t) starts; /* for each container, and one more */
	LB_VECTOR(uint32_t) rows;
};

/* Some rows, in their first order. lb_vector_for_each() takes it. */
struct lb_row_list {
	const uint32_t *items;
	size_t count;
};

/* `owners` has each row's container, and all are below `containers`. False without memory. */
bool lb_by_container_fill(struct lb_by_container *index, const lb_id *owners, size_t rows,
			  size_t containers);
struct lb_row_list lb_by_container_get(const struct lb_by_container *index, lb_id container);
void lb_by_container_release(struct lb_by_container *index);
