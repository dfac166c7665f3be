#include "store/codec/dictionary.h"

#include <inttypes.h>
#include <sys/mman.h>

/* With these, a reader holds about as many rows as a writer remembers. */
#define DOUBLINGS_FOR_SHARED_ROWS 2
#define SHARED_BYTES_PER_EVENT 48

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

static size_t memory_per_row(enum lb_table table)
{
	return row_size(table) + sizeof(lb_id) + sizeof(uint16_t);
}

/* calloc() may touch all that it gives, and cannot take pages back. */
static bool is_mapped(const struct lb_dictionary *dictionary)
{
	return dictionary->space_size > LB_FETCHED_ROWS_BUDGET;
}

/* A multiple of four rows keeps each array aligned. */
static size_t rows_of_space(uint64_t last)
{
	return (last / 4 + 1) * 4;
}

#define PLACE(vector, next, wanted, room)                                                          \
	((vector)->items = (void *)(next), (vector)->count = (wanted),                             \
	 (next) += (room) * sizeof(*(vector)->items))

struct lb_error *lb_dictionary_announce(struct lb_dictionary *dictionary,
					const uint64_t last[LB_TABLE_COUNT])
{
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		dictionary->space_size += rows_of_space(last[table]) * memory_per_row(table);

	uint8_t *next = is_mapped(dictionary)
				? mmap(NULL, dictionary->space_size, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
				: calloc(dictionary->space_size, 1);

	if (!next || next == MAP_FAILED)
		return lb_error_no_memory();
	dictionary->space = next;
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++) {
		struct lb_dictionary_table *stored = &dictionary->tables[table];
		size_t count = last[table] + 1, room = rows_of_space(last[table]);

		PLACE(&stored->rows, next, count * row_size(table), room * row_size(table));
		PLACE(&stored->known, next, count, room);
		PLACE(&stored->depth, next, count, room);
	}
	return NULL;
}

void lb_dictionary_expect(struct lb_dictionary *dictionary, uint64_t events)
{
	if (dictionary->space_size <= LB_FETCHED_ROWS_BUDGET << DOUBLINGS_FOR_SHARED_ROWS &&
	    dictionary->space_size / SHARED_BYTES_PER_EVENT < events)
		dictionary->doublings = DOUBLINGS_FOR_SHARED_ROWS;
}

static void hold(struct lb_dictionary *dictionary, size_t size)
{
	dictionary->held += size;
	if (dictionary->held > LB_FETCHED_ROWS_BUDGET << dictionary->doublings)
		dictionary->generation = 0;
}

static struct lb_error *take_fetched(struct lb_dictionary *dictionary, enum lb_table table,
				     const struct lb_group *group)
{
	const struct lb_row_range *range = dictionary->fetching;

	if (table != range->table || group->first_id != range->first ||
	    group->rows - 1 != range->last - range->first)
		return lb_error_new("it is not what the index says");
	if (dictionary->tables[table].known.items[range->first] != LB_ROW_ABSENT)
		return lb_error_new("it repeats rows of table '%s'", group->name);
	if (!lb_vector_push(&dictionary->fetched, *range))
		return lb_error_no_memory();
	hold(dictionary, group->rows * memory_per_row(table));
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
		return take_fetched(dictionary, table, group);
	if (dictionary->space || group->first_id < stored->known.count)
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

/* Nearly all rows are of two tables, which therefore have code of their own here and in intern().
 */
static struct lb_error *check_stack(struct lb_dictionary *dictionary, lb_id id, unsigned height)
{
	struct lb_dictionary_table *stored = &dictionary->tables[LB_TABLE_STACK];
	struct lb_stack stack;
	bool is_whole = false;

	memcpy(&stack, stored->rows.items + id * sizeof(stack), sizeof(stack));
	if (stack.caller < id)
		LB_TRY(prepare(dictionary, LB_TABLE_STACK, stack.caller, height + 1, &is_whole));

	unsigned depth = is_whole ? stored->depth.items[stack.caller] + 1u : 1;

	if (is_whole)
		LB_TRY(prepare(dictionary, LB_TABLE_FRAME, stack.frame, 0, &is_whole));
	LB_TRY(check_depth(LB_TABLE_STACK, depth));
	stored->depth.items[id] = depth;
	stored->known.items[id] = is_whole ? LB_ROW_UNUSED : LB_ROW_BROKEN;
	return NULL;
}

static struct lb_error *check_frame(struct lb_dictionary *dictionary, lb_id id)
{
	struct lb_dictionary_table *stored = &dictionary->tables[LB_TABLE_FRAME];
	struct lb_frame frame;
	bool is_whole;

	memcpy(&frame, stored->rows.items + id * sizeof(frame), sizeof(frame));
	LB_TRY(prepare(dictionary, LB_TABLE_MODULE, frame.module, 0, &is_whole));
	if (is_whole)
		LB_TRY(prepare(dictionary, LB_TABLE_STRING, frame.function, 0, &is_whole));
	if (is_whole)
		LB_TRY(prepare(dictionary, LB_TABLE_STRING, frame.source_file, 0, &is_whole));
	stored->known.items[id] = is_whole ? LB_ROW_UNUSED : LB_ROW_BROKEN;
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
	if (table == LB_TABLE_STACK)
		return check_stack(dictionary, id, height);
	if (table == LB_TABLE_FRAME)
		return check_frame(dictionary, id);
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
	if (dictionary->fetching)
		hold(dictionary, dictionary->texts.size - start);
	for (size_t i = 0; i < group->rows; i++) {
		uint64_t offset = start + offsets[i];
		lb_id id = group->first_id + i;

		memcpy(row_of(dictionary, LB_TABLE_STRING, id), &offset, sizeof(offset));
		dictionary->tables[LB_TABLE_STRING].known.items[id] = LB_ROW_UNUSED;
	}
	return NULL;
}

static lb_id reduce(struct lb_catalog *catalog, struct lb_stack stack)
{
	if (stack.caller && !(lb_get_frame(catalog, stack.frame)->flags & LB_FRAME_UNNAMED))
		return stack.caller;
	return lb_add_stack(catalog, (struct lb_stack){.frame = stack.frame});
}

static lb_id intern(struct lb_dictionary *dictionary, enum lb_table table, lb_id id);

/* All that a present row refers to is present too. */
static inline lb_id resolve_present(struct lb_dictionary *dictionary, enum lb_table table, lb_id id)
{
	if (!id)
		return 0;

	lb_id *known = &dictionary->tables[table].known.items[id];

	if (*known < LB_ROW_INTERNED)
		*known = LB_ROW_INTERNED + intern(dictionary, table, id);
	return *known - LB_ROW_INTERNED;
}

static lb_id intern_stack(struct lb_dictionary *dictionary, lb_id id)
{
	struct lb_catalog *catalog = dictionary->catalog;
	struct lb_stack stack;

	memcpy(&stack, dictionary->tables[LB_TABLE_STACK].rows.items + id * sizeof(stack),
	       sizeof(stack));
	stack.caller = resolve_present(dictionary, LB_TABLE_STACK, stack.caller);
	stack.frame = resolve_present(dictionary, LB_TABLE_FRAME, stack.frame);
	if (dictionary->reduces_stacks)
		return reduce(catalog, stack);
	/* A chain of calls mostly came in at once, and the next row is in the cache; a slot is not.
	 */
	if (stack.caller + 1 < lb_rows_count(&catalog->tables[LB_TABLE_STACK]) &&
	    !memcmp(lb_get_stack(catalog, stack.caller + 1), &stack, sizeof(stack)))
		return stack.caller + 1;
	return lb_add_stack(catalog, stack);
}

static lb_id intern_frame(struct lb_dictionary *dictionary, lb_id id)
{
	struct lb_frame frame;

	memcpy(&frame, dictionary->tables[LB_TABLE_FRAME].rows.items + id * sizeof(frame),
	       sizeof(frame));
	frame.module = resolve_present(dictionary, LB_TABLE_MODULE, frame.module);
	frame.function = resolve_present(dictionary, LB_TABLE_STRING, frame.function);
	frame.source_file = resolve_present(dictionary, LB_TABLE_STRING, frame.source_file);
	/* One that has no name must not become the frame that is none. */
	if (dictionary->drops_offsets && frame.function)
		frame.offset = 0;
	return lb_add_frame(dictionary->catalog, frame);
}

/* Of a row that is present. Recursion is as deep as a stack, which check_depth() has bounded. */
static lb_id intern(struct lb_dictionary *dictionary, enum lb_table table, lb_id id)
{
	const struct lb_table_schema *schema = &lb_table_schemas[table];
	uint64_t row[LB_ROW_MAX_SIZE / sizeof(uint64_t)];

	if (table == LB_TABLE_STACK)
		return intern_stack(dictionary, id);
	if (table == LB_TABLE_FRAME)
		return intern_frame(dictionary, id);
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

static inline bool is_usable(struct lb_dictionary *dictionary, enum lb_table table, uint64_t id)
{
	bool is_present;
	struct lb_error *error = prepare(dictionary, table, id, 0, &is_present);

	if (error) {
		dictionary->tables[table].known.items[id] = LB_ROW_BROKEN;
		keep_failure(dictionary, error);
	}
	return !error && is_present;
}

lb_id lb_dictionary_intern(struct lb_dictionary *dictionary, enum lb_table table, uint64_t id)
{
	if (!is_usable(dictionary, table, id))
		return LB_ROW_MISSING;

	lb_id interned = intern(dictionary, table, id);

	dictionary->tables[table].known.items[id] = LB_ROW_INTERNED + interned;
	return interned;
}

/* Recursion is as deep as the depth. */
static lb_id intern_inner(struct lb_dictionary *dictionary, lb_id id, unsigned depth)
{
	struct lb_catalog *catalog = dictionary->catalog;
	struct lb_stack stack = {0};

	if (depth) {
		memcpy(&stack, row_of(dictionary, LB_TABLE_STACK, id), sizeof(stack));
		stack.caller = intern_inner(dictionary, stack.caller, depth - 1);
		stack.frame = lb_dictionary_resolve(dictionary, LB_TABLE_FRAME, stack.frame);
	} else {
		stack.frame = lb_add_frame(
			catalog,
			(struct lb_frame){.function = lb_add_string(catalog, LB_OUTER_FRAMES)});
	}
	return lb_add_stack(catalog, stack);
}

lb_id lb_dictionary_resolve_cut(struct lb_dictionary *dictionary, uint64_t id, unsigned depth)
{
	if (!is_usable(dictionary, LB_TABLE_STACK, id))
		return LB_ROW_MISSING;
	if (!id || dictionary->tables[LB_TABLE_STACK].depth.items[id] <= depth)
		return lb_dictionary_resolve(dictionary, LB_TABLE_STACK, id);
	return intern_inner(dictionary, id, depth);
}

/* A row as it is stored, whatever it refers to; all zeroes if it is missing. */
static const void *peek(struct lb_dictionary *dictionary, enum lb_table table, uint64_t id)
{
	const struct lb_dictionary_table *stored = &dictionary->tables[table];

	if (!id || id >= stored->known.count)
		return lb_zero_row;
	if (stored->known.items[id] == LB_ROW_ABSENT && dictionary->fetch) {
		struct lb_error *error = dictionary->fetch(dictionary, table, id);

		if (error)
			keep_failure(dictionary, error);
	}
	return stored->known.items[id] == LB_ROW_ABSENT ? (const void *)lb_zero_row
							: row_of(dictionary, table, id);
}

const char *lb_dictionary_peek_function(struct lb_dictionary *dictionary, uint64_t stack)
{
	struct lb_stack innermost;
	struct lb_frame frame;
	uint64_t offset;

	memcpy(&innermost, peek(dictionary, LB_TABLE_STACK, stack), sizeof(innermost));
	memcpy(&frame, peek(dictionary, LB_TABLE_FRAME, innermost.frame), sizeof(frame));

	const void *string = peek(dictionary, LB_TABLE_STRING, frame.function);

	memcpy(&offset, string, sizeof(offset));
	return string == lb_zero_row ? "" : (const char *)dictionary->texts.bytes + offset;
}

/* Lowers each state in the range to `most`. */
static void lower_states(struct lb_dictionary *dictionary, struct lb_row_range range, lb_id most)
{
	lb_id *known = dictionary->tables[range.table].known.items;

	for (uint64_t id = range.first; id <= range.last; id++)
		known[id] = LB_MIN(known[id], most);
}

static void forget_ids(struct lb_dictionary *dictionary)
{
	lb_vector_for_each(range, &dictionary->fetched)
		lower_states(dictionary, *range, LB_ROW_UNUSED);
	for (enum lb_table table = 0; table < LB_TABLE_COUNT && !dictionary->space; table++)
		lower_states(
			dictionary,
			(struct lb_row_range){
				table, 1, lb_sub_or_zero(dictionary->tables[table].known.count, 1)},
			LB_ROW_UNUSED);
}

static void forget_fetched(struct lb_dictionary *dictionary)
{
	lb_vector_for_each(range, &dictionary->fetched)
		lower_states(dictionary, *range, LB_ROW_ABSENT);
	if (is_mapped(dictionary))
		madvise(dictionary->space, dictionary->space_size, MADV_DONTNEED);
	lb_buffer_clear(&dictionary->texts);
	dictionary->fetched.count = dictionary->held = dictionary->held_again = 0;
	dictionary->forgettings++;
}

void lb_dictionary_follow_catalog(struct lb_dictionary *dictionary)
{
	if (dictionary->generation == dictionary->catalog->generation)
		return;
	dictionary->generation = dictionary->catalog->generation;
	if (dictionary->held > LB_FETCHED_ROWS_BUDGET << dictionary->doublings) {
		if (dictionary->held_again > dictionary->held / 4 * 3)
			dictionary->doublings++;
		else
			forget_fetched(dictionary);
	}
	forget_ids(dictionary);
}

void lb_dictionary_reduce_stacks(struct lb_dictionary *dictionary, bool reduces)
{
	if (dictionary->reduces_stacks != reduces)
		forget_ids(dictionary);
	dictionary->reduces_stacks = reduces;
}

void lb_dictionary_release(struct lb_dictionary *dictionary)
{
	if (dictionary->space)
		memset(dictionary->tables, 0, sizeof(dictionary->tables));
	if (dictionary->space && is_mapped(dictionary))
		munmap(dictionary->space, dictionary->space_size);
	else
		free(dictionary->space);
	dictionary->space = NULL;
	dictionary->space_size = 0;
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++) {
		lb_vector_release(&dictionary->tables[table].rows);
		lb_vector_release(&dictionary->tables[table].known);
		lb_vector_release(&dictionary->tables[table].depth);
	}
	lb_vector_release(&dictionary->fetched);
	lb_buffer_release(&dictionary->texts);
	lb_error_free(LB_STEAL(dictionary->failure));
}
