/*
 * What rules remember from one event to the next. Keys are made of texts, not ids, so that a series
 * outlasts a clearing of the catalog.
 */
#pragma once

#include "base/shares.h"
#include "model/catalog.h"

/* The start of whatever is remembered. */
struct lb_series_head {
	lb_tenant_id tenant;
	uint64_t expires;
};

/* All zeroes is empty. */
struct lb_series_table {
	struct lb_map series;
	struct lb_shares shares;
};

static inline uint64_t lb_series_key(uint64_t key, const char *text)
{
	return lb_hash_u64(key) ^ lb_hash_bytes(text, strlen(text));
}

/* The same for a container and its successors. Only a runtime vouches for a name. */
uint64_t lb_service_key(const struct lb_catalog *catalog, lb_id container);

static inline void *lb_series_find(const struct lb_series_table *table, uint64_t key)
{
	return lb_map_get_pointer(&table->series, key);
}

/* Zeroes, to be given a time to expire. NULL if the tenant has had its share of `bound`. */
void *lb_series_add(struct lb_series_table *table, uint64_t bound, uint64_t key, size_t size,
		    lb_tenant_id tenant);
void lb_series_expire(struct lb_series_table *table, uint64_t now);
void lb_series_release(struct lb_series_table *table);
