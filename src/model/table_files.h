/*
 * A directory of Parquet tables, as an export writes it and the recorder uploads it:
 * TABLE/date=DATE/NAME.parquet. An empty .written/TABLE/NAME tells an export that there is
 * nothing to write for what that name stands for.
 */
#pragma once

#include "base/error.h"

#define LB_TABLE_SUFFIX ".parquet"
#define LB_TABLE_CLAIMS ".written"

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
