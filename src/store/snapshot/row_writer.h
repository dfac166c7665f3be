/*
 * Gives rows their ids in a snapshot, and stores each once.
 *
 * A busy host uses nearly a million rows in a few minutes, and in no order, so a catalog of them
 * would not fit in what saving may take. But a row that is stored is never read again, and only has
 * to be recognised. So it leaves just a key of 64 bits. A stack row is its own key. Any other has a
 * seeded hash, and two of half a million share one in less than one snapshot of a hundred million.
 */
#pragma once

#include "store/codec/dictionary.h"

#define LB_ROW_WRITER_BUDGET (13 * LB_MIB)

/* Where rows come from: one of the first two. Zero the rest. */
struct lb_row_source {
	const struct lb_catalog *catalog;
	const struct lb_dictionary *dictionary;
	LB_VECTOR(lb_id) stored_ids[LB_TABLE_COUNT]; /* a cache; 0 where it is not known */
};

/* Due whenever the source's ids change, or the writer forgets. */
void lb_row_source_forget(struct lb_row_source *source);

/* All zeroes is ready. */
struct lb_row_writer {
	struct lb_written_table {
		lb_id forgotten;	  /* the rows before those of `keys` */
		lb_id put_out;		  /* the rows before those of `waiting` */
		LB_VECTOR(uint64_t) keys; /* in the order of ids */
		uint32_t *slots;	  /* some bits of a key's hash, and its position plus one */
		size_t slot_count;
		struct lb_buffer waiting;
		size_t waiting_from; /* in bytes */
	} tables[LB_TABLE_COUNT];
	size_t size;	     /* of the keys and slots */
	size_t waiting_size; /* of the rows that have yet to be put out */
	bool failed;	     /* for lack of memory; ids are then 0 */

	LB_VECTOR(const char *) texts;
	lb_column_values column;
};

lb_id lb_row_writer_add_anew(struct lb_row_writer *writer, struct lb_row_source *source,
			     enum lb_table table, lb_id id);

/* The stored id of a row of the source. It adds the row if need be, and all that it refers to. */
static inline lb_id lb_row_writer_add(struct lb_row_writer *writer, struct lb_row_source *source,
				      enum lb_table table, lb_id id)
{
	if (id < source->stored_ids[table].count && source->stored_ids[table].items[id])
		return source->stored_ids[table].items[id];
	return id ? lb_row_writer_add_anew(writer, source, table, id) : 0;
}

/* Puts out some of one table, and gives a label that says which. Rows must be waiting. */
struct lb_label lb_row_writer_put_group(struct lb_row_writer *writer, struct lb_packer *packer);
/* Rows that come again then get new ids. None may be waiting. */
void lb_row_writer_forget(struct lb_row_writer *writer);
/* It can be used again, and its ids then start from 1. */
void lb_row_writer_release(struct lb_row_writer *writer);
