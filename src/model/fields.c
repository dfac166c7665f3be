#include "model/fields.h"

static void add_number(struct lb_fields *fields, const char *name, enum lb_value_kind kind,
		       uint64_t number)
{
	fields->items[fields->count++] = (struct lb_named_value){name, kind, .number = number};
}

static void add_text(struct lb_fields *fields, const char *name, const char *text)
{
	fields->items[fields->count++] =
		(struct lb_named_value){name, text ? LB_VALUE_TEXT : LB_VALUE_NULL, .text = text};
}

static void add_string(struct lb_fields *fields, const char *name, const struct lb_catalog *catalog,
		       lb_id string)
{
	add_text(fields, name, string ? lb_get_string(catalog, string) : NULL);
}

static void add_if_known(struct lb_fields *fields, const char *name,
			 const struct lb_catalog *catalog, lb_id string)
{
	if (string)
		add_string(fields, name, catalog, string);
}

static void add_container(struct lb_fields *fields, const struct lb_catalog *catalog, lb_id id)
{
	const struct lb_container *container = lb_get_container(catalog, id);

	add_text(fields, "container", id ? lb_get_string(catalog, container->name) : NULL);
	if (!id)
		return;
	add_number(fields, "instance", LB_VALUE_NUMBER, container->instance);
	add_if_known(fields, "container_id", catalog, container->runtime_id);
	add_if_known(fields, "runtime", catalog, container->runtime);
	add_if_known(fields, "image", catalog, container->image);
	add_if_known(fields, "pod", catalog, container->pod);
	add_if_known(fields, "pod_namespace", catalog, container->pod_namespace);
	add_if_known(fields, "owner", catalog, lb_get_container(catalog, container->owner)->name);
}

static void add_task(struct lb_fields *fields, const struct lb_catalog *catalog, lb_id id,
		     bool as_thread)
{
	const struct lb_task *task = lb_get_task(catalog, id);

	if (as_thread) {
		add_number(fields, "pid", LB_VALUE_PID, (int64_t)task->pid);
		add_number(fields, "tid", LB_VALUE_PID, (int64_t)task->tid);
		add_string(fields, "comm", catalog, task->comm);
		add_if_known(fields, "process", catalog, task->process_name);
	}
	add_container(fields, catalog, task->container);
	add_number(fields, "cid", task->cid ? LB_VALUE_NUMBER : LB_VALUE_NULL, task->cid);
	add_string(fields, "cgroup", catalog, task->cgroup);
}

static void add_own_task(struct lb_fields *fields, const struct lb_catalog *catalog,
			 const struct lb_event *event)
{
	lb_id task = event->at[LB_COL_TASK];

	if (!lb_stream_schemas[event->stream].task_is_optional)
		add_task(fields, catalog, task, true);
	else if (task)
		add_task(fields, catalog, task, lb_get_task(catalog, task)->pid >= 0);
}

static void add_column(struct lb_fields *fields, const struct lb_catalog *catalog,
		       enum lb_column column, uint64_t value)
{
	const struct lb_column_schema *schema = &lb_column_schemas[column];
	const char *name = schema->name;

	switch (schema->type) {
	case LB_TYPE_NUMBER:
		/* Most events are stored without a count, and stand for themselves. */
		add_number(fields, name, LB_VALUE_NUMBER,
			   column == LB_COL_STANDS_FOR ? value ?: 1 : value);
		break;
	case LB_TYPE_OPTIONAL:
		add_number(fields, name, value == LB_ABSENT ? LB_VALUE_NULL : LB_VALUE_NUMBER,
			   value);
		break;
	case LB_TYPE_ADDRESS:
		add_number(fields, name, LB_VALUE_ADDRESS, value);
		break;
	case LB_TYPE_FLAG:
		add_number(fields, name, LB_VALUE_FLAG, value != 0);
		break;
	case LB_TYPE_CHOICE:
		add_text(fields, name, lb_choice_name(column, value));
		break;
	case LB_TYPE_REFERENCE:
		if (schema->target == LB_TABLE_TASK)
			add_number(fields, name, LB_VALUE_TASK, value);
		else if (schema->target == LB_TABLE_STACK)
			add_number(fields, name, LB_VALUE_STACK, value);
		else if (schema->target == LB_TABLE_CONTAINER)
			add_string(fields, name, catalog, lb_get_container(catalog, value)->name);
		else
			add_string(fields, name, catalog, value);
		break;
	}
}

/* Its stack is a column of the event, and is shown as one of its fields. */
static void add_other(struct lb_fields *fields, const struct lb_event *event)
{
	if (event->at[LB_COL_OTHER_TASK])
		fields->items[fields->count++] = (struct lb_named_value){
			lb_column_schemas[LB_COL_OTHER_TASK].name, LB_VALUE_TASK,
			event->at[LB_COL_OTHER_STACK], .number = event->at[LB_COL_OTHER_TASK]};
}

/* Columns that the stream has, but that say nothing about this event. */
static bool is_moot(const struct lb_event *event, enum lb_column column)
{
	if (column == LB_COL_HOLDER || column == LB_COL_ACTIVITY || column == LB_COL_TARGET ||
	    column == LB_COL_CONNECTION || column == LB_COL_SINCE_REQUEST ||
	    column == LB_COL_ARGUMENTS || column == LB_COL_TRACE_ID || column == LB_COL_SPAN_ID)
		return !event->at[column];
	return (column == LB_COL_DURATION || column == LB_COL_ONGOING) && !lb_event_lasts(event);
}

static void add_fields_of(struct lb_fields *fields, const struct lb_catalog *catalog,
			  const struct lb_event *event, enum lb_column column)
{
	if (column == LB_COL_TASK)
		add_own_task(fields, catalog, event);
	else if (column == LB_COL_OTHER_TASK)
		add_other(fields, event);
	else if (column != LB_COL_OTHER_STACK && !is_moot(event, column))
		add_column(fields, catalog, column, event->at[column]);
}

void lb_event_fields(const struct lb_catalog *catalog, const struct lb_event *event,
		     struct lb_fields *fields)
{
	const struct lb_stream_schema *stream = &lb_stream_schemas[event->stream];

	fields->count = 0;
	add_text(fields, "stream", stream->name);
	for (size_t i = 0; i < stream->column_count; i++)
		add_fields_of(fields, catalog, event, stream->columns[i]);
}

void lb_column_fields(const struct lb_catalog *catalog, const struct lb_event *event,
		      enum lb_column column, struct lb_fields *fields)
{
	fields->count = 0;
	add_fields_of(fields, catalog, event, column);
}

void lb_task_fields(const struct lb_catalog *catalog, lb_id task, struct lb_fields *fields)
{
	fields->count = 0;
	add_task(fields, catalog, task, true);
}

void lb_inner_fields(const struct lb_catalog *catalog, const struct lb_named_value *value,
		     struct lb_fields *fields)
{
	lb_task_fields(catalog, value->number, fields);
	if (value->stack)
		add_number(fields, lb_column_schemas[LB_COL_STACK].name, LB_VALUE_STACK,
			   value->stack);
}

const struct lb_named_value *lb_fields_find(const struct lb_fields *fields, const char *name)
{
	for (size_t i = 0; i < fields->count; i++)
		if (fields->items[i].name[0] == name[0] && !strcmp(fields->items[i].name, name))
			return &fields->items[i];
	return NULL;
}
