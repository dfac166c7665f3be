/*
 * Writes Parquet: a row group at a time, and within that a column at a time. It has only what every
 * engine reads: signed integers, microseconds in UTC, valid UTF-8, first-version pages and zstd.
 *
 * The libraries are C++, and far larger than this program. Numbers in the calls of lb_thrift_*()
 * are those of the fields in the format's parquet.thrift.
 */
#pragma once

#include "base/collections/buffer.h"
#include "base/collections/map.h"
#include "base/collections/vector.h"
#include "base/error.h"

enum lb_parquet_type {
	LB_PARQUET_INTEGER,
	LB_PARQUET_TIME,
	LB_PARQUET_FLAG,
	LB_PARQUET_TEXT,
	LB_PARQUET_TEXTS, /* a list */
};

/* Any may be null. */
struct lb_parquet_column {
	const char *name;
	enum lb_parquet_type type;
	const char *within; /* the struct that it is in, or NULL. Its columns are neighbours. */
};

/* Set the first four, which it borrows, and zero the rest. */
struct lb_parquet_file {
	int fd;
	const char *path; /* for messages */
	const struct lb_parquet_column *columns;
	size_t column_count;

	uint64_t size, rows;
	size_t group_count;
	struct lb_buffer groups; /* their part of the footer */
};

struct lb_level_runs {
	struct lb_buffer bytes;
	unsigned level;
	size_t count; /* of that level, and not in `bytes` yet */
};

/* A finished column of a row group. Its places count from the group's start. */
struct lb_parquet_summary {
	uint64_t start, data, size, raw_size, entries;
	size_t statistics_end;
};

/* Makes a row group in memory. All zeroes is ready, and it serves for one after another. */
struct lb_parquet_group {
	struct lb_buffer bytes, statistics;
	LB_VECTOR(struct lb_parquet_summary) summaries;

	/* The column that is being made. */
	const struct lb_parquet_column *column;
	unsigned depth; /* of optional things above a value, itself included */
	uint64_t rows, entries, nulls, raw_size;
	int64_t least, most;
	struct lb_buffer least_text, most_text;
	struct lb_map index_of_key; /* plus one */
	struct lb_buffer dictionary;
	uint32_t words;

	/* The page that is being filled. */
	uint64_t *values;
	size_t value_count, page_entries;
	struct lb_level_runs repetitions, definitions;

	struct lb_buffer raw, packed, pages;
	struct ZSTD_CCtx_s *zstd;
	bool failed;
};

#define LB_PARQUET_LONGEST_LIST 1024

/* Each of a file's columns in turn is begun, given the same number of rows, and ended. */
struct lb_error *lb_parquet_begin(struct lb_parquet_group *group,
				  const struct lb_parquet_column *column);
/* Each of the next three adds `count` rows. Unless `in_struct`, its struct is null as a whole. */
void lb_parquet_put_null(struct lb_parquet_group *group, bool in_struct, size_t count);
/* A number, a flag, or a text's index. */
void lb_parquet_put(struct lb_parquet_group *group, uint64_t value, size_t count);
void lb_parquet_put_each(struct lb_parquet_group *group, const uint64_t *values, size_t count);
/* Each of these adds one row. */
void lb_parquet_put_text(struct lb_parquet_group *group, const char *text);
void lb_parquet_put_list(struct lb_parquet_group *group, const uint64_t *indexes, size_t length);
/* A text's place in the dictionary. Within a column, equal keys must mean equal texts. */
uint32_t lb_parquet_index(struct lb_parquet_group *group, uint64_t key, const char *text);
/* For a column whose caller knows which texts are new. It then has no least and greatest. */
uint32_t lb_parquet_add_word(struct lb_parquet_group *group, const char *text);
struct lb_error *lb_parquet_end(struct lb_parquet_group *group);
void lb_parquet_group_release(struct lb_parquet_group *group);

/* Writes a group that has all its columns, and empties it. */
struct lb_error *lb_parquet_write(struct lb_parquet_file *file, struct lb_parquet_group *group);
/* Writes the footer. */
struct lb_error *lb_parquet_finish(struct lb_parquet_file *file);
void lb_parquet_file_release(struct lb_parquet_file *file);

/* The rest is for the two files that make this up. */

enum lb_parquet_encoding {
	LB_PARQUET_PLAIN = 0,
	LB_PARQUET_RLE = 3,
	LB_PARQUET_DELTAS = 5,
	LB_PARQUET_DICTIONARY = 8,
};

static inline bool lb_parquet_is_text(enum lb_parquet_type type)
{
	return type >= LB_PARQUET_TEXT;
}
