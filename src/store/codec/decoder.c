#include "store/codec/decoder.h"

#define MAX_KNOWN_COLUMNS 64
/* Enough events to outlast a miss in every cache. */
#define PREFETCH_DISTANCE 16

_Static_assert(LB_COLUMN_COUNT <= MAX_KNOWN_COLUMNS, "a stream may have every column");

/* The columns that this release knows in some table or stream. */
struct wanted {
	size_t count;
	const char *names[MAX_KNOWN_COLUMNS];
	uint64_t defaults[MAX_KNOWN_COLUMNS];
};

void lb_note_unknown(struct lb_notes *notes, const char *what, const char *name)
{
	lb_note(notes, "skipped the %s '%.64s', which needs a later lookback", what, name);
}

static size_t find_column(const struct wanted *wanted, const char *name)
{
	size_t index = 0;

	while (index < wanted->count && strcmp(wanted->names[index], name) != 0)
		index++;
	return index;
}

/* Leaves the wanted columns in decoder->values. */
static struct lb_error *read_columns(struct lb_decoder *decoder, struct lb_payload *payload,
				     const struct lb_group *group, const struct wanted *wanted)
{
	bool seen[MAX_KNOWN_COLUMNS] = {0};
	struct lb_stored_column column;
	size_t rows = group->rows;

	if (!lb_vector_reserve(&decoder->values, wanted->count * rows))
		return lb_error_no_memory();
	for (size_t i = 0; i < group->columns; i++) {
		LB_TRY(lb_column_read(payload, &column));

		size_t index = find_column(wanted, column.name);

		if (index == wanted->count) {
			lb_note_unknown(decoder->notes, "column", column.name);
			continue;
		}
		if (seen[index])
			return lb_error_new("it repeats column '%s'", column.name);
		seen[index] = true;
		LB_TRY(lb_column_get_numbers(&column, decoder->values.items + index * rows, rows));
	}
	for (size_t index = 0; index < wanted->count; index++)
		for (size_t row = 0; !seen[index] && row < rows; row++)
			decoder->values.items[index * rows + row] = wanted->defaults[index];
	return NULL;
}

static struct lb_error *skip_group(struct lb_decoder *decoder, struct lb_payload *payload,
				   const struct lb_group *group)
{
	struct lb_stored_column column;

	lb_note_unknown(decoder->notes, group->first_id ? "table" : "stream", group->name);
	for (size_t i = 0; i < group->columns; i++)
		LB_TRY(lb_column_read(payload, &column));
	return NULL;
}

static struct lb_error *read_strings(struct lb_decoder *decoder, struct lb_payload *payload,
				     const struct lb_group *group)
{
	struct lb_stored_column column;

	if (!lb_vector_reserve(&decoder->values, group->rows))
		return lb_error_no_memory();
	for (size_t i = 0; i < group->columns; i++) {
		LB_TRY(lb_column_read(payload, &column));
		if (strcmp(column.name, "text") != 0) {
			lb_note_unknown(decoder->notes, "column", column.name);
			continue;
		}
		LB_TRY(lb_column_get_strings(&column, decoder->values.items, group->rows));
		LB_TRY(lb_dictionary_add_strings(&decoder->dictionary, group, column.bytes,
						 decoder->values.items));
	}
	return NULL;
}

static struct lb_error *read_table(struct lb_decoder *decoder, struct lb_payload *payload,
				   const struct lb_group *group)
{
	enum lb_table table = lb_table_named(group->name);

	if (table == LB_TABLE_COUNT)
		return skip_group(decoder, payload, group);
	if (decoder->refuses_rows)
		return lb_error_new("it holds rows among its events");
	if (table == LB_TABLE_STRING)
		return read_strings(decoder, payload, group);

	struct wanted wanted = {.count = lb_table_schemas[table].field_count};

	for (size_t i = 0; i < wanted.count; i++)
		wanted.names[i] = lb_table_schemas[table].fields[i].name;
	LB_TRY(read_columns(decoder, payload, group, &wanted));
	return lb_dictionary_add_rows(&decoder->dictionary, table, group, decoder->values.items);
}

static struct lb_error *read_events(struct lb_decoder *decoder, struct lb_payload *payload,
				    const struct lb_group *group)
{
	enum lb_stream stream = lb_stream_named(group->name);

	if (stream == LB_STREAM_COUNT)
		return skip_group(decoder, payload, group);

	const struct lb_stream_schema *schema = &lb_stream_schemas[stream];
	struct wanted wanted = {.count = schema->column_count};

	for (size_t i = 0; i < wanted.count; i++) {
		const struct lb_column_schema *column = &lb_column_schemas[schema->columns[i]];

		wanted.names[i] = column->name;
		wanted.defaults[i] = column->type == LB_TYPE_OPTIONAL ? LB_ABSENT : 0;
	}
	LB_TRY(read_columns(decoder, payload, group, &wanted));
	if (lb_cursor_left(&payload->bytes))
		return lb_error_new("something follows its events");
	decoder->stream = stream;
	decoder->event_count = group->rows;
	return NULL;
}

struct lb_error *lb_decoder_load(struct lb_decoder *decoder, struct lb_cursor packed)
{
	struct lb_payload payload;
	struct lb_group group;

	decoder->event_count = 0;
	LB_TRY(lb_unpack(&decoder->unpacker, packed, &payload));
	while (lb_cursor_left(&payload.bytes)) {
		LB_TRY(lb_group_read(&payload, &group));
		LB_TRY((group.first_id ? read_table : read_events)(decoder, &payload, &group));
	}
	return NULL;
}

struct lb_error *lb_decoder_fetch(struct lb_decoder *decoder, struct lb_cursor packed,
				  const struct lb_row_range *rows)
{
	lb_column_values held = decoder->values;
	enum lb_stream stream = decoder->stream;
	size_t count = decoder->event_count;

	decoder->values = decoder->fetched_values;
	decoder->dictionary.fetching = rows;

	struct lb_error *error = lb_decoder_load(decoder, packed);

	if (!error && decoder->event_count)
		error = lb_error_new("it is not what the index says");
	decoder->dictionary.fetching = NULL;
	decoder->fetched_values = decoder->values;
	decoder->values = held;
	decoder->stream = stream;
	decoder->event_count = count;
	return error;
}

/* Where each column of an event comes from, sorted so that the loop over events has no choices. */
struct plan {
	size_t number_count;
	size_t reference_count;
	const uint64_t *stacks;
	size_t stack_count; /* 0 where there is no such column */
	unsigned stack_depth;
	struct source {
		const uint64_t *values;
		enum lb_column column;
		enum lb_table target;
	} numbers[LB_COLUMN_COUNT], references[LB_COLUMN_COUNT];
};

static void defer(uint64_t *stacks, size_t count)
{
	for (size_t i = 0; i < count; i++)
		stacks[i] = stacks[i] ? LB_DEFERRED_STACK | LB_MIN(stacks[i], LB_ROW_MISSING) : 0;
}

static void make_plan(struct lb_decoder *decoder, struct plan *plan)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[decoder->stream];
	bool is_stackless = decoder->stackless & LB_STREAM_BIT(decoder->stream);

	plan->number_count = plan->reference_count = plan->stack_count = plan->stack_depth = 0;
	for (size_t i = 0; i < schema->column_count; i++) {
		const struct lb_column_schema *column = &lb_column_schemas[schema->columns[i]];
		struct source source = {decoder->values.items + i * decoder->event_count,
					schema->columns[i], column->target};

		if (source.column == LB_COL_STACK && is_stackless)
			continue;
		/* Whoever cuts stacks to save memory has no use for a second one. */
		if (source.column == LB_COL_OTHER_STACK && (is_stackless || decoder->stack_depth))
			continue;
		if (decoder->defers_stacks && column->target == LB_TABLE_STACK &&
		    !decoder->stack_depth) {
			defer(decoder->values.items + i * decoder->event_count,
			      decoder->event_count);
			plan->numbers[plan->number_count++] = source;
			continue;
		}
		if (source.column == LB_COL_STACK) {
			plan->stacks = source.values;
			plan->stack_count = decoder->event_count;
			plan->stack_depth = decoder->stack_depth;
			if (plan->stack_depth)
				continue;
		}
		if (column->type == LB_TYPE_REFERENCE)
			plan->references[plan->reference_count++] = source;
		else
			plan->numbers[plan->number_count++] = source;
	}
}

static bool resolve_references(struct lb_dictionary *dictionary, const struct plan *plan,
			       size_t row, struct lb_event *event)
{
	if (dictionary->generation != dictionary->catalog->generation)
		lb_dictionary_follow_catalog(dictionary);
	for (size_t i = 0; i < plan->reference_count; i++) {
		const struct source *source = &plan->references[i];
		lb_id id = lb_dictionary_resolve(dictionary, source->target, source->values[row]);

		if (id == LB_ROW_MISSING)
			return false;
		event->at[source->column] = id;
	}
	if (!plan->stack_depth)
		return true;
	event->at[LB_COL_STACK] =
		lb_dictionary_resolve_cut(dictionary, plan->stacks[row], plan->stack_depth);
	return event->at[LB_COL_STACK] != LB_ROW_MISSING;
}

struct lb_error *lb_decoder_emit(struct lb_decoder *decoder, struct lb_range range,
				 struct lb_sink *sink, uint64_t *left_out)
{
	struct lb_event event = {.stream = decoder->stream};
	struct plan plan;

	*left_out = 0;
	if (!decoder->event_count)
		return NULL;
	make_plan(decoder, &plan);
	for (size_t row = 0; row < decoder->event_count; row++) {
		for (size_t i = 0; i < plan.number_count; i++)
			event.at[plan.numbers[i].column] = plan.numbers[i].values[row];
		if (!lb_event_overlaps(&event, range))
			continue;
		if (row + PREFETCH_DISTANCE < plan.stack_count)
			lb_dictionary_prefetch(&decoder->dictionary, LB_TABLE_STACK,
					       plan.stacks[row + PREFETCH_DISTANCE]);
		if (resolve_references(&decoder->dictionary, &plan, row, &event))
			LB_TRY(lb_sink_put(sink, &event));
		else
			++*left_out;
	}
	return lb_catalog_check(decoder->dictionary.catalog);
}

void lb_decoder_release(struct lb_decoder *decoder)
{
	lb_dictionary_release(&decoder->dictionary);
	lb_unpacker_release(&decoder->unpacker);
	lb_vector_release(&decoder->values);
	lb_vector_release(&decoder->fetched_values);
}
