/*
 * The payload of a chunk of rows or events is a series of groups: some rows of one table or stream,
 * column by column. Groups and columns carry their names, and columns their lengths, so that a
 * reader can step over what it does not know.
 */
#pragma once

#include "store/codec/chunk.h"

#define LB_MAX_GROUP_ROWS 65536
#define LB_MAX_GROUP_COLUMNS 256
/* Longer strings are stored cut to this many bytes, of which the last three are dots. */
#define LB_MAX_STRING_LENGTH 65535

typedef LB_VECTOR(uint64_t) lb_column_values;

struct lb_group {
	const char *name;
	uint64_t first_id; /* of a table's rows; 0 for events */
	uint64_t rows;
	uint64_t columns;
};

/* Its columns must follow. */
void lb_group_put(struct lb_packer *packer, const struct lb_group *group);
/* Both need at least one value. This one overwrites them. */
void lb_column_put_numbers(struct lb_packer *packer, const char *name, bool are_ids,
			   uint64_t *values, size_t count);
void lb_column_put_strings(struct lb_packer *packer, const char *name, const char *const *texts,
			   size_t count);

struct lb_stored_column {
	const char *name;
	uint8_t encoding;
	struct lb_cursor bytes;
};

struct lb_error *lb_group_read(struct lb_payload *payload, struct lb_group *group);
struct lb_error *lb_column_read(struct lb_payload *payload, struct lb_stored_column *column);
struct lb_error *lb_column_get_numbers(const struct lb_stored_column *column, uint64_t *values,
				       size_t count);
/* Gives where each string begins in the column's bytes. */
struct lb_error *lb_column_get_strings(const struct lb_stored_column *column, uint64_t *offsets,
				       size_t count);
