/*
 * The rows that a file's events refer to, checked and kept under the file's own ids. They enter a
 * catalog only when an event needs them, so a short window of a long file interns little.
 *
 * Rows are either added in the file's order, or all announced first and fetched as events need
 * them. Fetched rows are forgotten again once there are many, since a writer stores a row near the
 * events that use it. Where that only has the same rows fetched again, more of them are kept.
 *
 * Damage leaves holes. A row is missing if it was never read, or if anything that it refers to is.
 */
#pragma once

#include "store/codec/column.h"

#define LB_MAX_TABLE_ROWS ((uint64_t)1 << 28)
#define LB_ROW_MISSING UINT32_MAX

enum lb_row_state {
	LB_ROW_ABSENT,
	LB_ROW_UNCHECKED,
	LB_ROW_BROKEN,
	LB_ROW_UNUSED,
	LB_ROW_INTERNED, /* this plus its id in the catalog */
};

#define LB_FETCHED_ROWS_BUDGET (10 * LB_MIB)
#define LB_OUTER_FRAMES "[outer frames left out]"

struct lb_dictionary_table {
	LB_VECTOR(uint8_t) rows;   /* row 0 first; for strings, offsets into `texts` */
	LB_VECTOR(lb_id) known;	   /* each one's state, by the file's id */
	LB_VECTOR(uint16_t) depth; /* of the chain of rows of this table that ends in each */
};

/* Some rows of one table, both ends included. */
struct lb_row_range {
	enum lb_table table;
	uint64_t first;
	uint64_t last;
};

/* Set the first two members and zero the rest. */
struct lb_dictionary {
	struct lb_catalog *catalog;
	uint64_t stored_size; /* of all its chunks, read or not; it bounds the holes */
	/* Needed where rows are announced. It adds some that include `id`, if it can. */
	struct lb_error *(*fetch)(struct lb_dictionary *dictionary, enum lb_table table, lb_id id);
	const struct lb_row_range *fetching; /* for it to set: the only rows that may be added */
	/* The first failure to fetch or check a row on demand, for the owner to take. */
	struct lb_error *failure;
	uint64_t held;	      /* the memory of the rows that it has fetched and not forgotten */
	uint64_t held_again;  /* for `fetch` to count: the part that was forgotten too soon */
	uint64_t forgettings; /* so far */

	uint64_t generation;
	struct lb_dictionary_table tables[LB_TABLE_COUNT];
	struct lb_buffer texts;
	LB_VECTOR(struct lb_row_range) fetched;
	unsigned doublings; /* of the budget */
	bool reduces_stacks;
	bool drops_offsets; /* for its owner to set at first: frames of one line are then one */
	uint8_t *space;	    /* of all announced tables */
	size_t space_size;
};

/* The highest id that a table may have. */
uint64_t lb_dictionary_limit(const struct lb_dictionary *dictionary);
/* Says that the tables, all empty, have rows up to these ids. They cost nothing until fetched. */
struct lb_error *lb_dictionary_announce(struct lb_dictionary *dictionary,
					const uint64_t last[LB_TABLE_COUNT]);
/* After that: all are kept if there are few enough, and `events` share them well. */
void lb_dictionary_expect(struct lb_dictionary *dictionary, uint64_t events);
/* `values` has a column of group->rows values for each field of the table's schema. */
struct lb_error *lb_dictionary_add_rows(struct lb_dictionary *dictionary, enum lb_table table,
					const struct lb_group *group, const uint64_t *values);
/* `offsets` say where each string begins in `texts`. */
struct lb_error *lb_dictionary_add_strings(struct lb_dictionary *dictionary,
					   const struct lb_group *group, struct lb_cursor texts,
					   const uint64_t *offsets);
/*
 * Forgets the catalog's ids if it has been cleared, and fetched rows if there are too many. It is
 * due, between two events, whenever the two generations differ.
 */
void lb_dictionary_follow_catalog(struct lb_dictionary *dictionary);
/* While this is on, a stack resolves to one of its frames: an unnamed one, if it has any. */
void lb_dictionary_reduce_stacks(struct lb_dictionary *dictionary, bool reduces);
/* Forgets every row. The dictionary can be used again. */
void lb_dictionary_release(struct lb_dictionary *dictionary);

lb_id lb_dictionary_intern(struct lb_dictionary *dictionary, enum lb_table table, uint64_t id);

/* The catalog's id for any number that a file gives as an id, or LB_ROW_MISSING. */
static inline lb_id lb_dictionary_resolve(struct lb_dictionary *dictionary, enum lb_table table,
					  uint64_t id)
{
	const struct lb_dictionary_table *stored = &dictionary->tables[table];

	if (id < stored->known.count && stored->known.items[id] >= LB_ROW_INTERNED)
		return stored->known.items[id] - LB_ROW_INTERNED;
	return id ? lb_dictionary_intern(dictionary, table, id) : 0;
}

/* The same for a stack, whose frames beyond the innermost `depth` become one LB_OUTER_FRAMES. */
lb_id lb_dictionary_resolve_cut(struct lb_dictionary *dictionary, uint64_t id, unsigned depth);

/* The innermost function of a stack, or "". It interns nothing, and is good until the next call. */
const char *lb_dictionary_peek_function(struct lb_dictionary *dictionary, uint64_t stack);

/* Whether an id is none, or a row that has been checked and lacks nothing. It fetches nothing. */
static inline bool lb_dictionary_has(const struct lb_dictionary *dictionary, enum lb_table table,
				     uint64_t id)
{
	const struct lb_dictionary_table *stored = &dictionary->tables[table];

	return !id || (id < stored->known.count && stored->known.items[id] >= LB_ROW_UNUSED);
}

/* Such a row as it is stored, which may be unaligned, and such a string. */
static inline const void *lb_dictionary_row(const struct lb_dictionary *dictionary,
					    enum lb_table table, lb_id id)
{
	return dictionary->tables[table].rows.items + id * lb_table_schemas[table].row_size;
}

static inline const char *lb_dictionary_text(const struct lb_dictionary *dictionary, lb_id id)
{
	uint64_t offset;

	memcpy(&offset, dictionary->tables[LB_TABLE_STRING].rows.items + id * sizeof(offset),
	       sizeof(offset));
	return (const char *)dictionary->texts.bytes + offset;
}

/* Says that the number will soon be resolved. */
static inline void lb_dictionary_prefetch(const struct lb_dictionary *dictionary,
					  enum lb_table table, uint64_t id)
{
	if (id < dictionary->tables[table].known.count)
		__builtin_prefetch(&dictionary->tables[table].known.items[id]);
}
