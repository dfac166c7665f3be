/* Turns rows of the catalog's ids into a row group. Several threads may do so at once. */
#pragma once

#include "output/tables/schema.h"

/* What holds for every row of a file. */
struct lb_table_labels {
	const char *host; /* or NULL */
	const char *recorder;
	const char *cpu_unit;
};

struct lb_sorted_rows {
	const struct lb_catalog *catalog;
	const struct lb_table_labels *labels;
	enum lb_stream stream;
	struct lb_table_layout layout;
	uint64_t *cells[LB_CELL_COUNT]; /* by row; NULL for those that no column uses */
};

struct lb_column_maker;

/* It borrows `rows`. */
struct lb_error *lb_column_maker_new(const struct lb_sorted_rows *rows,
				     struct lb_column_maker **maker);
void lb_column_maker_free(struct lb_column_maker *maker);

/* Fills its group, which must be written before the next call. */
struct lb_error *lb_make_columns(struct lb_column_maker *maker, size_t first, size_t end);
struct lb_parquet_group *lb_column_maker_group(struct lb_column_maker *maker);
