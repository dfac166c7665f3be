#include "store/codec/encoder.h"

/* A chunk takes no further group of rows once it holds this much. */
#define FULL_PAYLOAD_SIZE (256 * LB_KIB)
#define TYPICAL_FIELD_SIZE 3

bool lb_batch_add(struct lb_batch *batch, const struct lb_event *event)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[batch->stream];
	struct lb_range range = {event->at[LB_COL_TIME], lb_event_end(event)};

	if (!lb_vector_reserve(&batch->values, batch->values.count + schema->column_count))
		return false;

	uint64_t *row = batch->values.items + batch->values.count;

	for (size_t i = 0; i < schema->column_count; i++)
		row[i] = event->at[schema->columns[i]];
	batch->values.count += schema->column_count;
	batch->range = batch->count++ ? lb_range_join(batch->range, range) : range;
	return true;
}

struct lb_label lb_batch_label(const struct lb_batch *batch)
{
	return (struct lb_label){
		.kind = LB_CHUNK_EVENTS,
		.stream = lb_stream_schemas[batch->stream].name,
		.range = batch->range,
		.count = batch->count,
	};
}

void lb_batch_clear(struct lb_batch *batch)
{
	batch->count = 0;
	batch->values.count = 0;
}

void lb_batch_release(struct lb_batch *batch)
{
	lb_vector_release(&batch->values);
	batch->count = 0;
}

void lb_encoder_init(struct lb_encoder *encoder, const struct lb_catalog *source)
{
	*encoder = (struct lb_encoder){.translator = {.from = source, .to = &encoder->dictionary}};
	lb_catalog_init(&encoder->dictionary);
	lb_encoder_restart(encoder);
}

void lb_encoder_restart(struct lb_encoder *encoder)
{
	lb_catalog_clear(&encoder->dictionary);
	lb_translator_release(&encoder->translator);
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		encoder->next_id[table] = 1;
	encoder->measured_strings = 1;
	encoder->waiting_string_bytes = 0;
}

void lb_encoder_release(struct lb_encoder *encoder)
{
	lb_catalog_release(&encoder->dictionary);
	lb_translator_release(&encoder->translator);
	lb_vector_release(&encoder->column);
}

static size_t rows_waiting(const struct lb_encoder *encoder, enum lb_table table)
{
	return lb_catalog_count(&encoder->dictionary, table) - encoder->next_id[table];
}

size_t lb_encoder_backlog(struct lb_encoder *encoder)
{
	const struct lb_strings *strings = &encoder->dictionary.strings;
	size_t fields = 0;

	while (encoder->measured_strings < lb_strings_count(strings))
		encoder->waiting_string_bytes +=
			strlen(lb_strings_get(strings, encoder->measured_strings++)) + 1;
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		fields += rows_waiting(encoder, table) * lb_table_schemas[table].field_count;
	return encoder->waiting_string_bytes + fields * TYPICAL_FIELD_SIZE;
}

bool lb_encoder_has_rows(const struct lb_encoder *encoder)
{
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		if (rows_waiting(encoder, table))
			return true;
	return false;
}

static uint64_t *column_space(lb_column_values *column, size_t count, struct lb_packer *packer)
{
	if (lb_vector_reserve(column, count))
		return column->items;
	packer->payload.failed = true;
	return NULL;
}

size_t lb_put_strings(struct lb_packer *packer, size_t first_id, const char *const *texts,
		      size_t most)
{
	size_t count = 0;

	for (size_t size = 0; count < most && size < FULL_PAYLOAD_SIZE; count++)
		size += strnlen(texts[count], LB_MAX_STRING_LENGTH) + 1;
	lb_group_put(packer, &(struct lb_group){lb_table_schemas[LB_TABLE_STRING].name, first_id,
						count, 1});
	lb_column_put_strings(packer, "text", texts, count);
	return count;
}

void lb_put_rows(struct lb_packer *packer, enum lb_table table, size_t first_id, const void *rows,
		 size_t count, lb_column_values *column)
{
	const struct lb_table_schema *schema = &lb_table_schemas[table];
	uint64_t *values = column_space(column, count, packer);

	lb_group_put(packer,
		     &(struct lb_group){schema->name, first_id, count, schema->field_count});
	for (size_t i = 0; values && i < schema->field_count; i++) {
		const struct lb_field *field = &schema->fields[i];

		for (size_t row = 0; row < count; row++)
			values[row] =
				lb_field_get(field, (const char *)rows + row * schema->row_size);
		lb_column_put_numbers(packer, field->name, field->is_reference, values, count);
	}
}

static void put_group(struct lb_encoder *encoder, struct lb_packer *packer)
{
	const struct lb_catalog *dictionary = &encoder->dictionary;
	enum lb_table table = 0;

	while (table + 1 < LB_TABLE_COUNT && !rows_waiting(encoder, table))
		table++;

	size_t first = encoder->next_id[table];
	size_t count = LB_MIN(rows_waiting(encoder, table), LB_ROWS_PER_GROUP);

	if (table == LB_TABLE_STRING) {
		count = lb_put_strings(packer, first, dictionary->strings.texts.items + first - 1,
				       count);
		encoder->measured_strings = first + count;
		encoder->waiting_string_bytes = 0;
	} else {
		lb_put_rows(packer, table, first, lb_rows_get(&dictionary->tables[table], first),
			    count, &encoder->column);
	}
	encoder->next_id[table] += count;
}

void lb_encoder_put_rows(struct lb_encoder *encoder, struct lb_packer *packer)
{
	while (lb_encoder_has_rows(encoder) && packer->payload.size < FULL_PAYLOAD_SIZE)
		put_group(encoder, packer);
}

void lb_batch_put(const struct lb_batch *batch, struct lb_packer *packer, lb_column_values *space)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[batch->stream];
	uint64_t *values = column_space(space, batch->count, packer);

	lb_group_put(packer,
		     &(struct lb_group){schema->name, 0, batch->count, schema->column_count});
	for (size_t i = 0; values && i < schema->column_count; i++) {
		const struct lb_column_schema *column = &lb_column_schemas[schema->columns[i]];

		for (size_t row = 0; row < batch->count; row++)
			values[row] = batch->values.items[row * schema->column_count + i];
		lb_column_put_numbers(packer, column->name, column->type == LB_TYPE_REFERENCE,
				      values, batch->count);
	}
}
