/* A stream's columns in its table, and where each one's values come from. */
#pragma once

#include "model/fields.h"
#include "output/tables/parquet.h"

/* A row is numbers: an event's columns, and these. */
enum lb_cell {
	LB_CELL_BEGAN = LB_COLUMN_COUNT,
	LB_CELL_CONTINUED,
	LB_CELL_USUAL,
	LB_CELL_IDLE,
	LB_CELL_WAITED_IN,
	LB_CELL_CALL,
	LB_CELL_COUNT
};

enum lb_derivation {
	LB_FROM_FIELD, /* the field of the column's name, among those that the cell gives */
	LB_FROM_NUMBER,
	LB_FROM_STRING,
	LB_FROM_COUNTER_UNIT,
	LB_FROM_COUNTER_KIND,
	/* The cell of these is a stack. */
	LB_FROM_STACK,
	LB_FROM_INNERMOST_FUNCTION,
	LB_FROM_INNERMOST_BINARY,
	LB_FROM_OWN_FUNCTION,
	/* These need no cell. */
	LB_FROM_STREAM,
	LB_FROM_HOST,
	LB_FROM_RECORDER,
	LB_FROM_CPU_UNIT,
};

#define LB_MOST_TABLE_COLUMNS (LB_CELL_COUNT + 4 * (LB_MAX_TASK_FIELDS + 1))

struct lb_table_layout {
	size_t count;
	struct lb_parquet_column columns[LB_MOST_TABLE_COLUMNS];
	struct lb_column_source {
		enum lb_derivation from;
		unsigned cell;
		unsigned group_cell; /* in a group: which is 0 where that is null */
	} sources[LB_MOST_TABLE_COLUMNS];
};

struct lb_error *lb_lay_out_table(enum lb_stream stream, struct lb_table_layout *layout);
/* An event of which no column is moot. Its references are all to row 1. */
struct lb_event lb_fullest_event(enum lb_stream stream);

/* Whether events of the stream can have a duration, which rows then share out. */
static inline bool lb_stream_lasts(enum lb_stream stream)
{
	return lb_stream_schemas[stream].weighs == LB_WEIGHS_DURATION;
}
