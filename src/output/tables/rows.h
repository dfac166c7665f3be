/*
 * One stream's table: its columns, and the rows that wait to become row groups.
 *
 * The columns are the fields of an event that has every one, and then what `report` works out.
 * Rows wait as the catalog's ids, and are sorted by container first. A task's dozen columns
 * then cost nearly nothing, and stacks lie near those that they resemble, where zstd finds them.
 */
#pragma once

#include "analyze/waits/usual.h"
#include "output/tables/columns.h"

/* What a row has besides its event. */
struct lb_row {
	uint32_t part;	/* which file it is for */
	uint64_t time;	/* this and the next are nanoseconds since 1970 */
	uint64_t began; /* the rest are for what lasts */
	uint64_t weight;
	bool continued;
	struct lb_wait_verdict verdict;
};

struct lb_rows_writer;

/* It borrows the catalog and the labels. */
struct lb_error *lb_rows_writer_new(const struct lb_catalog *catalog, enum lb_stream stream,
				    const struct lb_table_labels *labels,
				    struct lb_rows_writer **writer);
void lb_rows_writer_free(struct lb_rows_writer *writer);
LB_DEFINE_OWNER(lb_rows_writer)

const struct lb_parquet_column *lb_rows_writer_columns(const struct lb_rows_writer *writer,
						       size_t *count);
/* True if it is then full, and must be flushed. */
bool lb_rows_writer_add(struct lb_rows_writer *writer, const struct lb_event *event,
			const struct lb_row *row);
/* Adds row groups to each of `files`, by part, that has rows. It then holds none of the ids. */
struct lb_error *lb_rows_writer_flush(struct lb_rows_writer *writer,
				      struct lb_parquet_file *const *files);
