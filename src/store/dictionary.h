/*
 * The rows that a file's events refer to, checked and kept under the file's own ids. They enter a
 * catalog only when an event needs them, so a short window of a long file interns little.
 *
 * Damage leaves holes. A row is missing if it was never read, or if anything that it refers to is.
 */
#pragma once

#include "store/column.h"

/* Values of `known`, besides a catalog's id. */
#define LB_ROW_MISSING UINT32_MAX
#define LB_ROW_UNUSED (UINT32_MAX - 1)

struct lb_dictionary_table {
	struct lb_buffer rows;	   /* row 1 first; for strings, offsets into `texts` */
	LB_VECTOR(lb_id) known;	   /* by the file's id */
	LB_VECTOR(uint16_t) depth; /* of the chain of rows of this table that ends in each */
};

/* Set the first two members and zero the rest. */
struct lb_dictionary {
	struct lb_catalog *catalog;
	uint64_t stored_size; /* of all its chunks, read or not; it bounds the holes */
	uint64_t generation;
	struct lb_dictionary_table tables[LB_TABLE_COUNT];
	struct lb_buffer texts;
};

/* `values` has a column of group->rows values for each field of the table's schema. */
struct lb_error *lb_dictionary_add_rows(struct lb_dictionary *dictionary, enum lb_table table,
					const struct lb_group *group, const uint64_t *values);
/* `offsets` say where each string begins in `texts`. */
struct lb_error *lb_dictionary_add_strings(struct lb_dictionary *dictionary,
					   const struct lb_group *group, struct lb_cursor texts,
					   const uint64_t *offsets);
/* Forgets the catalog's ids, if it has been cleared. */
void lb_dictionary_follow_catalog(struct lb_dictionary *dictionary);
/* Forgets every row. The dictionary can be used again. */
void lb_dictionary_release(struct lb_dictionary *dictionary);

lb_id lb_dictionary_intern(struct lb_dictionary *dictionary, enum lb_table table, lb_id id);

/* The catalog's id for any number that a file gives as an id, or LB_ROW_MISSING. */
static inline lb_id lb_dictionary_resolve(struct lb_dictionary *dictionary, enum lb_table table,
					  uint64_t id)
{
	const struct lb_dictionary_table *stored = &dictionary->tables[table];

	if (id >= stored->known.count)
		return id ? LB_ROW_MISSING : 0;

	lb_id known = stored->known.items[id];

	return known == LB_ROW_UNUSED ? lb_dictionary_intern(dictionary, table, id) : known;
}
