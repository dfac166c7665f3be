/*
 * What is mapped where in one process. The kernel records no unmapping, so a mapping stays until
 * another covers it. A forked child shares its parent's table until either changes it. NULL is the
 * empty table.
 */
#pragma once

#include "resolve/files/files.h"

/* Twice the kernel's default limit on live mappings. */
#define LB_MAX_MAPPINGS 131072

struct lb_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	uint64_t time;
	struct lb_file *file;
};

struct lb_mappings;

/*
 * Takes its own reference to the file. A table that is full, or out of memory, is emptied instead:
 * no name is better than a stale one.
 */
void lb_mappings_add(struct lb_mappings **table, const struct lb_mapping *mapping);
/* Good until the table changes. */
const struct lb_mapping *lb_mappings_find(const struct lb_mappings *table, uint64_t address);
/* All of them, in order of address. Likewise. */
const struct lb_mapping *lb_mappings_list(const struct lb_mappings *table, size_t *count);
/* Their number, divided among those who share the table. */
size_t lb_mappings_part(const struct lb_mappings *table);
/* A number that stays only as long as the table does not change. New ones come from `serials`. */
uint64_t lb_mappings_serial(struct lb_mappings *table, uint64_t *serials);
struct lb_mappings *lb_mappings_share(struct lb_mappings *table);
/* Leaves *table NULL. */
void lb_mappings_drop(struct lb_mappings **table);
void lb_mappings_prefetch(const struct lb_mappings *table);
