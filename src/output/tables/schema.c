#include "output/tables/schema.h"

struct lb_event lb_fullest_event(enum lb_stream stream)
{
	struct lb_event event = {stream};

	for (size_t i = 0; i < lb_stream_schemas[stream].column_count; i++)
		event.at[lb_stream_schemas[stream].columns[i]] = 1;
	event.at[LB_COL_MARK_KIND] = LB_MARK_SPAN;
	return event;
}

static void fill_first_rows(struct lb_catalog *catalog)
{
	lb_id text = lb_add_string(catalog, "text");
	/* It is its own owner. */
	struct lb_container container = {1, text, text, text, text, text, text, text, 1};

	lb_add_task(catalog, (struct lb_task){1, 1, 1, text, text,
					      lb_add_container(catalog, container), text});
}

static void add(struct lb_table_layout *layout, const char *name, enum lb_parquet_type type,
		enum lb_derivation from, unsigned cell)
{
	layout->columns[layout->count] = (struct lb_parquet_column){name, type};
	layout->sources[layout->count++] = (struct lb_column_source){from, cell};
}

static void add_field(struct lb_table_layout *layout, const struct lb_named_value *field,
		      enum lb_column column)
{
	if (column == LB_COL_TIME)
		add(layout, field->name, LB_PARQUET_TIME, LB_FROM_NUMBER, column);
	else if (column == LB_COL_STANDS_FOR || column == LB_COL_WEIGHT)
		add(layout, field->name, LB_PARQUET_INTEGER, LB_FROM_NUMBER, column);
	else if (field->kind == LB_VALUE_STACK)
		add(layout, field->name, LB_PARQUET_TEXTS, LB_FROM_STACK,
		    column == LB_COL_OTHER_TASK ? LB_COL_OTHER_STACK : column);
	else if (field->kind == LB_VALUE_FLAG)
		add(layout, field->name, LB_PARQUET_FLAG, LB_FROM_FIELD, column);
	else if (field->kind == LB_VALUE_TEXT || field->kind == LB_VALUE_ADDRESS)
		add(layout, field->name, LB_PARQUET_TEXT, LB_FROM_FIELD, column);
	else
		add(layout, field->name, LB_PARQUET_INTEGER, LB_FROM_FIELD, column);
}

static void add_group(struct lb_table_layout *layout, const struct lb_catalog *catalog,
		      const struct lb_named_value *task, enum lb_column column)
{
	size_t first = layout->count;
	struct lb_fields inner;

	lb_inner_fields(catalog, task, &inner);
	for (size_t i = 0; i < inner.count; i++)
		add_field(layout, &inner.items[i], column);
	if (task->stack)
		add(layout, "own_function", LB_PARQUET_TEXT, LB_FROM_OWN_FUNCTION,
		    LB_COL_OTHER_STACK);
	for (size_t i = first; i < layout->count; i++) {
		layout->columns[i].within = task->name;
		layout->sources[i].group_cell = column;
	}
}

static void add_derived(struct lb_table_layout *layout, enum lb_stream stream)
{
	if (stream == LB_STREAM_WAIT) {
		add(layout, "own_function", LB_PARQUET_TEXT, LB_FROM_STRING, LB_CELL_WAITED_IN);
		add(layout, "called", LB_PARQUET_TEXT, LB_FROM_STRING, LB_CELL_CALL);
		add(layout, "usual", LB_PARQUET_FLAG, LB_FROM_NUMBER, LB_CELL_USUAL);
		add(layout, "idle", LB_PARQUET_FLAG, LB_FROM_NUMBER, LB_CELL_IDLE);
	} else if (lb_stream_has(stream, LB_COL_STACK)) {
		add(layout, "own_function", LB_PARQUET_TEXT, LB_FROM_OWN_FUNCTION, LB_COL_STACK);
		add(layout, "function", LB_PARQUET_TEXT, LB_FROM_INNERMOST_FUNCTION, LB_COL_STACK);
		add(layout, "binary_path", LB_PARQUET_TEXT, LB_FROM_INNERMOST_BINARY, LB_COL_STACK);
	}
	if (lb_stream_lasts(stream)) {
		if (!lb_stream_has(stream, LB_COL_WEIGHT))
			add(layout, "weight", LB_PARQUET_INTEGER, LB_FROM_NUMBER, LB_COL_WEIGHT);
		add(layout, "began", LB_PARQUET_TIME, LB_FROM_NUMBER, LB_CELL_BEGAN);
		add(layout, "continued", LB_PARQUET_FLAG, LB_FROM_NUMBER, LB_CELL_CONTINUED);
	}
	if (lb_stream_schemas[stream].weighs == LB_WEIGHS_CPU_TIME)
		add(layout, "unit", LB_PARQUET_TEXT, LB_FROM_CPU_UNIT, 0);
	if (lb_stream_schemas[stream].is_readings) {
		add(layout, "unit", LB_PARQUET_TEXT, LB_FROM_COUNTER_UNIT, LB_COL_NAME);
		add(layout, "is_level", LB_PARQUET_FLAG, LB_FROM_COUNTER_KIND, LB_COL_NAME);
	}
}

struct lb_error *lb_lay_out_table(enum lb_stream stream, struct lb_table_layout *layout)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[stream];
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	struct lb_event event = lb_fullest_event(stream);
	struct lb_fields fields;

	lb_catalog_init(&catalog);
	fill_first_rows(&catalog);
	LB_TRY(lb_catalog_check(&catalog));
	layout->count = 0;
	add(layout, "host", LB_PARQUET_TEXT, LB_FROM_HOST, 0);
	add(layout, "recorder", LB_PARQUET_TEXT, LB_FROM_RECORDER, 0);
	add(layout, "stream", LB_PARQUET_TEXT, LB_FROM_STREAM, 0);
	for (size_t i = 0; i < schema->column_count; i++) {
		lb_column_fields(&catalog, &event, schema->columns[i], &fields);
		for (size_t j = 0; j < fields.count; j++)
			if (fields.items[j].kind == LB_VALUE_TASK)
				add_group(layout, &catalog, &fields.items[j], schema->columns[i]);
			else
				add_field(layout, &fields.items[j], schema->columns[i]);
	}
	add_derived(layout, stream);
	return NULL;
}
