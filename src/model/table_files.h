/*
 * A directory of Parquet tables, as an export writes it and the recorder uploads it:
 * TABLE/date=DATE/NAME.parquet. An empty .written/TABLE/NAME tells an export that there is
 * nothing to write for what that name stands for.
 */
#pragma once

#include <inttypes.h>

#include "base/error.h"

#define LB_TABLE_SUFFIX ".parquet"
#define LB_TABLE_CLAIMS ".written"
/* The name of a file that has only columns, and stands for no time. */
#define LB_EMPTY_TABLE "empty"
/* How a name tells the first and last stretch that its rows are from. */
#define LB_TABLE_STRETCHES "_%" PRId64 ".%" PRId64 "_"

struct lb_table_file {
	const char *path;
	const char *key; /* its path within the directory */
	const char *table, *name;
	bool is_claim; /* one of those empty files */
};

typedef struct lb_error *lb_table_file_taker(void *context, const struct lb_table_file *file);

/* In no order. A directory that does not exist has none. */
struct lb_error *lb_list_table_files(const char *directory, lb_table_file_taker *take,
				     void *context);
bool lb_table_file_is_of(const struct lb_table_file *file, uint64_t first, uint64_t last);
/* Replaces the file at `key` with an empty one in .written, so that it is not exported again. */
struct lb_error *lb_retire_table_file(const char *directory, const char *key);
