#include "store/dictionary.h"

#include <inttypes.h>

#define MAX_TABLE_ROWS ((uint64_t)1 << 28)

static size_t row_size(enum lb_table table)
{
	return table == LB_TABLE_STRING ? sizeof(uint64_t) : lb_table_schemas[table].row_size;
}

static uint8_t *row_of(struct lb_dictionary *dictionary, enum lb_table table, lb_id id)
{
	return dictionary->tables[table].rows.bytes + (id - 1) * row_size(table);
}

/* Grows a table to the end of the group. Every new row is missing until it has been checked. */
static struct lb_error *make_room(struct lb_dictionary *dictionary, enum lb_table table,
				  const struct lb_group *group)
{
	struct lb_dictionary_table *stored = &dictionary->tables[table];
	uint64_t limit = LB_MIN(MAX_TABLE_ROWS, dictionary->stored_size * LB_MAX_ROWS_PER_BYTE);
	size_t next = LB_MAX(stored->known.count, 1), end = group->first_id + group->rows;

	if (group->first_id < next)
		return lb_error_new("it repeats rows of table '%s'", group->name);
	if (group->first_id > limit || end - 1 > limit)
		return lb_error_new("table '%s' is past its limit of %" PRIu64 " rows", group->name,
				    limit);

	size_t added = (end - next) * row_size(table);
	uint8_t *rows = lb_buffer_reserve(&stored->rows, added);

	if (!rows || !lb_vector_extend(&stored->depth, end) ||
	    !lb_vector_extend(&stored->known, end))
		return lb_error_no_memory();
	memset(rows, 0, added);
	stored->rows.size += added;
	for (size_t id = next; id < end; id++)
		stored->known.items[id] = LB_ROW_MISSING;
	return NULL;
}

static bool is_present(const struct lb_dictionary_table *stored, uint64_t id)
{
	return !id || (id < stored->known.count && stored->known.items[id] != LB_ROW_MISSING);
}

static struct lb_error *check_depth(enum lb_table table, unsigned depth)
{
	if (table == LB_TABLE_CONTAINER && depth > 2)
		return lb_error_new("a container's owner has an owner");
	if (depth > LB_MAX_STACK_DEPTH)
		return lb_error_new("a %s is deeper than the limit of %d",
				    lb_table_schemas[table].name, LB_MAX_STACK_DEPTH);
	return NULL;
}

/* A row is still missing while it is checked, as are those after it, so no cycle can form. */
static struct lb_error *add_row(struct lb_dictionary *dictionary, enum lb_table table, lb_id id,
				const uint64_t *value, size_t stride)
{
	const struct lb_table_schema *schema = &lb_table_schemas[table];
	struct lb_dictionary_table *stored = &dictionary->tables[table];
	uint8_t *row = row_of(dictionary, table, id);
	unsigned depth = 1;

	for (size_t i = 0; i < schema->field_count; i++, value += stride) {
		const struct lb_field *field = &schema->fields[i];

		if (field->size < sizeof(*value) && *value > UINT32_MAX)
			return lb_error_new("a %s's %s is too large", schema->name, field->name);
		if (field->is_reference && !is_present(&dictionary->tables[field->target], *value))
			return NULL;
		if (field->is_reference && field->target == table)
			depth = LB_MAX(depth, stored->depth.items[*value] + 1u);
		lb_field_set(field, row, *value);
	}
	LB_TRY(check_depth(table, depth));
	stored->depth.items[id] = depth;
	stored->known.items[id] = LB_ROW_UNUSED;
	return NULL;
}

struct lb_error *lb_dictionary_add_rows(struct lb_dictionary *dictionary, enum lb_table table,
					const struct lb_group *group, const uint64_t *values)
{
	LB_TRY(make_room(dictionary, table, group));
	for (size_t i = 0; i < group->rows; i++)
		LB_TRY(add_row(dictionary, table, group->first_id + i, values + i, group->rows));
	return NULL;
}

struct lb_error *lb_dictionary_add_strings(struct lb_dictionary *dictionary,
					   const struct lb_group *group, struct lb_cursor texts,
					   const uint64_t *offsets)
{
	size_t start = dictionary->texts.size;

	LB_TRY(make_room(dictionary, LB_TABLE_STRING, group));
	lb_buffer_put(&dictionary->texts, texts.next, lb_cursor_left(&texts));
	if (dictionary->texts.failed)
		return lb_error_no_memory();
	for (size_t i = 0; i < group->rows; i++) {
		uint64_t offset = start + offsets[i];
		lb_id id = group->first_id + i;

		memcpy(row_of(dictionary, LB_TABLE_STRING, id), &offset, sizeof(offset));
		dictionary->tables[LB_TABLE_STRING].known.items[id] = LB_ROW_UNUSED;
	}
	return NULL;
}

/* Recursion is as deep as a stack, which check_depth() has bounded. */
lb_id lb_dictionary_intern(struct lb_dictionary *dictionary, enum lb_table table, lb_id id)
{
	const struct lb_table_schema *schema = &lb_table_schemas[table];
	lb_id *known = &dictionary->tables[table].known.items[id];
	uint64_t row[LB_ROW_MAX_SIZE / sizeof(uint64_t)];

	memcpy(row, row_of(dictionary, table, id), row_size(table));
	if (table == LB_TABLE_STRING)
		return *known = lb_add_string(dictionary->catalog,
					      (const char *)dictionary->texts.bytes + row[0]);
	for (size_t i = 0; i < schema->field_count; i++) {
		const struct lb_field *field = &schema->fields[i];

		if (field->is_reference)
			lb_field_set(field, row,
				     lb_dictionary_resolve(dictionary, field->target,
							   lb_field_get(field, row)));
	}
	return *known = lb_rows_add(&dictionary->catalog->tables[table], row);
}

void lb_dictionary_follow_catalog(struct lb_dictionary *dictionary)
{
	if (dictionary->generation == dictionary->catalog->generation)
		return;
	dictionary->generation = dictionary->catalog->generation;
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++) {
		struct lb_dictionary_table *stored = &dictionary->tables[table];

		for (size_t id = 1; id < stored->known.count; id++)
			if (stored->known.items[id] != LB_ROW_MISSING)
				stored->known.items[id] = LB_ROW_UNUSED;
	}
}

void lb_dictionary_release(struct lb_dictionary *dictionary)
{
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++) {
		lb_buffer_release(&dictionary->tables[table].rows);
		lb_vector_release(&dictionary->tables[table].known);
		lb_vector_release(&dictionary->tables[table].depth);
	}
	lb_buffer_release(&dictionary->texts);
}
