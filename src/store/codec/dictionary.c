#include "store/codec/dictionary.h"

#include <inttypes.h>

static size_t row_size(enum lb_table table)
{
	return table == LB_TABLE_STRING ? sizeof(uint64_t) : lb_table_schemas[table].row_size;
}

static uint8_t *row_of(struct lb_dictionary *dictionary, enum lb_table table, lb_id id)
{
	return dictionary->tables[table].rows.items + id * row_size(table);
}

uint64_t lb_dictionary_limit(const struct lb_dictionary *dictionary)
{
	return LB_MIN(LB_MAX_TABLE_ROWS, dictionary->stored_size * LB_MAX_ROWS_PER_BYTE);
}

/* Large blocks from calloc() take no memory until they are touched. */
#define ALLOCATE(vector, wanted)                                                                   \
	((vector)->items = calloc(wanted, sizeof(*(vector)->items)),                               \
	 (vector)->count = (vector)->capacity = (vector)->items ? (wanted) : 0)

struct lb_error *lb_dictionary_announce(struct lb_dictionary *dictionary, enum lb_table table,
					lb_id last)
{
	struct lb_dictionary_table *stored = &dictionary->tables[table];
	size_t count = (size_t)last + 1;

	if (!ALLOCATE(&stored->rows, count * row_size(table)) || !ALLOCATE(&stored->depth, count) ||
	    !ALLOCATE(&stored->known, count))
		return lb_error_no_memory();
	return NULL;
}

static struct lb_error *check_fetched(const struct lb_dictionary *dictionary, enum lb_table table,
				      const struct lb_group *group)
{
	const struct lb_row_range *range = dictionary->fetching;

	if (table != range->table || group->first_id != range->first ||
	    group->rows - 1 != range->last - range->first)
		return lb_error_new("it is not what the index says");
	if (dictionary->tables[table].known.items[range->first] != LB_ROW_ABSENT)
		return lb_error_new("it repeats rows of table '%s'", group->name);
	return NULL;
}

/* Grows a table to the end of the group. Nothing moves while rows are being fetched. */
static struct lb_error *make_room(struct lb_dictionary *dictionary, enum lb_table table,
				  const struct lb_group *group)
{
	struct lb_dictionary_table *stored = &dictionary->tables[table];
	uint64_t limit = lb_dictionary_limit(dictionary);
	size_t end = group->first_id + group->rows;

	if (dictionary->fetching)
		return check_fetched(dictionary, table, group);
	if (group->first_id < stored->known.count)
		return lb_error_new("it repeats rows of table '%s'", group->name);
	if (group->first_id > limit || end - 1 > limit)
		return lb_error_new("table '%s' is past its limit of %" PRIu64 " rows", group->name,
				    limit);
	if (!lb_vector_extend(&stored->rows, end * row_size(table)) ||
	    !lb_vector_extend(&stored->depth, end) || !lb_vector_extend(&stored->known, end))
		return lb_error_no_memory();
	return NULL;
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

static struct lb_error *check_row(struct lb_dictionary *dictionary, enum lb_table table, lb_id id,
				  unsigned height);

/* Fetches and checks a row, if that is still to do. `height` rows of its table wait for it. */
static inline struct lb_error *prepare(struct lb_dictionary *dictionary, enum lb_table table,
				       uint64_t id, unsigned height, bool *is_present)
{
	const struct lb_dictionary_table *stored = &dictionary->tables[table];

	*is_present = !id;
	if (!id || id >= stored->known.count)
		return NULL;
	if (stored->known.items[id] == LB_ROW_ABSENT && dictionary->fetch)
		LB_TRY(dictionary->fetch(dictionary, table, id));
	if (stored->known.items[id] == LB_ROW_UNCHECKED)
		LB_TRY(check_row(dictionary, table, id, height));
	*is_present = stored->known.items[id] >= LB_ROW_UNUSED;
	return NULL;
}

/*
 * Tables refer only to earlier tables and to earlier rows of their own, so no cycle can form. A
 * failure leaves the row unchecked, since the chain that is too deep may begin above it.
 */
static struct lb_error *check_row(struct lb_dictionary *dictionary, enum lb_table table, lb_id id,
				  unsigned height)
{
	const struct lb_table_schema *schema = &lb_table_schemas[table];
	struct lb_dictionary_table *stored = &dictionary->tables[table];
	unsigned depth = 1;
	bool is_whole = true;

	LB_TRY(check_depth(table, height + 1));
	for (size_t i = 0; i < schema->field_count && is_whole; i++) {
		const struct lb_field *field = &schema->fields[i];
		uint64_t value = lb_field_get(field, row_of(dictionary, table, id));
		bool is_chain = field->target == table;

		if (!field->is_reference)
			continue;
		if (is_chain && value >= id)
			is_whole = false;
		else
			LB_TRY(prepare(dictionary, field->target, value, is_chain ? height + 1 : 0,
				       &is_whole));
		if (is_chain && is_whole)
			depth = stored->depth.items[value] + 1u;
	}
	LB_TRY(check_depth(table, depth));
	stored->depth.items[id] = depth;
	stored->known.items[id] = is_whole ? LB_ROW_UNUSED : LB_ROW_BROKEN;
	return NULL;
}

static struct lb_error *store_column(struct lb_dictionary *dictionary, enum lb_table table,
				     const struct lb_field *field, const struct lb_group *group,
				     const uint64_t *values)
{
	uint8_t *row = row_of(dictionary, table, group->first_id);
	size_t size = row_size(table);
	uint64_t used_bits = 0;

	for (size_t i = 0; i < group->rows; i++, row += size) {
		used_bits |= values[i];
		lb_field_set(field, row, values[i]);
	}
	if (field->size < sizeof(*values) && used_bits > UINT32_MAX)
		return lb_error_new("a %s's %s is too large", lb_table_schemas[table].name,
				    field->name);
	return NULL;
}

struct lb_error *lb_dictionary_add_rows(struct lb_dictionary *dictionary, enum lb_table table,
					const struct lb_group *group, const uint64_t *values)
{
	const struct lb_table_schema *schema = &lb_table_schemas[table];

	LB_TRY(make_room(dictionary, table, group));
	for (size_t i = 0; i < schema->field_count; i++)
		LB_TRY(store_column(dictionary, table, &schema->fields[i], group,
				    values + i * group->rows));
	for (lb_id id = group->first_id; id < group->first_id + group->rows; id++) {
		if (dictionary->fetch)
			dictionary->tables[table].known.items[id] = LB_ROW_UNCHECKED;
		else
			LB_TRY(check_row(dictionary, table, id, 0));
	}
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

/* Of a row that is present. Recursion is as deep as a stack, which check_depth() has bounded. */
static lb_id intern(struct lb_dictionary *dictionary, enum lb_table table, lb_id id)
{
	const struct lb_table_schema *schema = &lb_table_schemas[table];
	uint64_t row[LB_ROW_MAX_SIZE / sizeof(uint64_t)];

	memcpy(row, row_of(dictionary, table, id), row_size(table));
	if (table == LB_TABLE_STRING)
		return lb_add_string(dictionary->catalog,
				     (const char *)dictionary->texts.bytes + row[0]);
	for (size_t i = 0; i < schema->field_count; i++) {
		const struct lb_field *field = &schema->fields[i];

		if (field->is_reference)
			lb_field_set(field, row,
				     lb_dictionary_resolve(dictionary, field->target,
							   lb_field_get(field, row)));
	}
	return lb_rows_add(&dictionary->catalog->tables[table], row);
}

/* A lack of memory outranks damage, since the work cannot go on. */
static void keep_failure(struct lb_dictionary *dictionary, struct lb_error *error)
{
	if (dictionary->failure && error->os_error != ENOMEM) {
		lb_error_free(error);
		return;
	}
	lb_error_free(dictionary->failure);
	dictionary->failure = error;
}

lb_id lb_dictionary_intern(struct lb_dictionary *dictionary, enum lb_table table, uint64_t id)
{
	bool is_present;
	struct lb_error *error = prepare(dictionary, table, id, 0, &is_present);

	if (error) {
		dictionary->tables[table].known.items[id] = LB_ROW_BROKEN;
		keep_failure(dictionary, error);
	}
	if (error || !is_present)
		return LB_ROW_MISSING;

	lb_id interned = intern(dictionary, table, id);

	dictionary->tables[table].known.items[id] = LB_ROW_INTERNED + interned;
	return interned;
}

void lb_dictionary_follow_catalog(struct lb_dictionary *dictionary)
{
	if (dictionary->generation == dictionary->catalog->generation)
		return;
	dictionary->generation = dictionary->catalog->generation;
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++) {
		struct lb_dictionary_table *stored = &dictionary->tables[table];

		for (size_t id = 1; id < stored->known.count; id++)
			if (stored->known.items[id] >= LB_ROW_INTERNED)
				stored->known.items[id] = LB_ROW_UNUSED;
	}
}

void lb_dictionary_release(struct lb_dictionary *dictionary)
{
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++) {
		lb_vector_release(&dictionary->tables[table].rows);
		lb_vector_release(&dictionary->tables[table].known);
		lb_vector_release(&dictionary->tables[table].depth);
	}
	lb_buffer_release(&dictionary->texts);
	lb_error_free(LB_STEAL(dictionary->failure));
}
