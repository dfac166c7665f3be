#include "model/translator.h"

static lb_id translate(struct lb_translator *translator, enum lb_table table, lb_id id);

/* Recursion is as deep as a stack, which no catalog lets exceed LB_MAX_STACK_DEPTH. */
static lb_id copy_row(struct lb_translator *translator, enum lb_table table, lb_id id)
{
	const struct lb_table_schema *schema = &lb_table_schemas[table];
	uint64_t row[LB_ROW_MAX_SIZE / sizeof(uint64_t)];

	if (table == LB_TABLE_STRING)
		return lb_add_string(translator->to, lb_get_string(translator->from, id));
	memcpy(row, lb_rows_get(&translator->from->tables[table], id), schema->row_size);
	if (translator->edit)
		translator->edit(translator, table, row);
	for (size_t i = 0; i < schema->field_count; i++) {
		const struct lb_field *field = &schema->fields[i];

		if (field->is_reference)
			lb_field_set(
				field, row,
				translate(translator, field->target, lb_field_get(field, row)));
	}
	return lb_rows_add(&translator->to->tables[table], row);
}

static lb_id translate(struct lb_translator *translator, enum lb_table table, lb_id id)
{
	typeof(translator->known[0]) *known = &translator->known[table];

	if (!id)
		return 0;
	if (id < known->count && known->items[id])
		return known->items[id] - 1;

	lb_id copy = copy_row(translator, table, id);

	if (lb_vector_extend(known, (size_t)id + 1))
		known->items[id] = copy + 1;
	return copy;
}

static void follow_clearing(struct lb_translator *translator)
{
	if (translator->from_generation == translator->from->generation &&
	    translator->to_generation == translator->to->generation)
		return;
	lb_translator_release(translator);
	translator->from_generation = translator->from->generation;
	translator->to_generation = translator->to->generation;
}

lb_id lb_translate(struct lb_translator *translator, enum lb_table table, lb_id id)
{
	follow_clearing(translator);
	return translate(translator, table, id);
}

void lb_translate_event(struct lb_translator *translator, struct lb_event *event)
{
	const struct lb_stream_schema *stream = &lb_stream_schemas[event->stream];

	follow_clearing(translator);
	for (size_t i = 0; i < stream->column_count; i++) {
		enum lb_column column = stream->columns[i];
		const struct lb_column_schema *schema = &lb_column_schemas[column];

		if (schema->type == LB_TYPE_REFERENCE)
			event->at[column] =
				translate(translator, schema->target, event->at[column]);
	}
}

void lb_translator_release(struct lb_translator *translator)
{
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		lb_vector_release(&translator->known[table]);
}
