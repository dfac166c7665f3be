#include "output/event_json.h"

#include <inttypes.h>

void lb_json_catalog_string(struct lb_json *json, const struct lb_catalog *catalog, lb_id id)
{
	lb_json_string(json, id ? lb_get_string(catalog, id) : NULL);
}

static void put_if_known(struct lb_json *json, const char *key, const struct lb_catalog *catalog,
			 lb_id text)
{
	if (text)
		lb_json_string(lb_json_key(json, key), lb_get_string(catalog, text));
}

static void put_container(struct lb_json *json, const struct lb_catalog *catalog, lb_id id)
{
	const struct lb_container *container = lb_get_container(catalog, id);

	lb_json_string(lb_json_key(json, "container"),
		       id ? lb_get_string(catalog, container->name) : NULL);
	if (!id)
		return;
	lb_json_unsigned(lb_json_key(json, "instance"), container->instance);
	put_if_known(json, "container_id", catalog, container->runtime_id);
	put_if_known(json, "runtime", catalog, container->runtime);
	put_if_known(json, "image", catalog, container->image);
	put_if_known(json, "pod", catalog, container->pod);
	put_if_known(json, "pod_namespace", catalog, container->pod_namespace);
	put_if_known(json, "owner", catalog, lb_get_container(catalog, container->owner)->name);
}

static void put_task(struct lb_json *json, const struct lb_catalog *catalog, lb_id id,
		     bool as_thread)
{
	const struct lb_task *task = lb_get_task(catalog, id);

	if (as_thread) {
		lb_json_signed(lb_json_key(json, "pid"), task->pid);
		lb_json_signed(lb_json_key(json, "tid"), task->tid);
		lb_json_catalog_string(lb_json_key(json, "comm"), catalog, task->comm);
		put_if_known(json, "process", catalog, task->process_name);
	}
	put_container(json, catalog, task->container);
	if (task->cid)
		lb_json_unsigned(lb_json_key(json, "cid"), task->cid);
	else
		lb_json_null(lb_json_key(json, "cid"));
	lb_json_catalog_string(lb_json_key(json, "cgroup"), catalog, task->cgroup);
}

/* A counter or a gap may be about a thread, a whole container, or neither. */
static void put_own_task(struct lb_json *json, const struct lb_catalog *catalog,
			 const struct lb_event *event)
{
	lb_id task = event->at[LB_COL_TASK];

	if (event->stream != LB_STREAM_COUNTER && event->stream != LB_STREAM_GAP)
		put_task(json, catalog, task, true);
	else if (task)
		put_task(json, catalog, task, lb_get_task(catalog, task)->pid >= 0);
}

static void put_reference(struct lb_json *json, const struct lb_catalog *catalog,
			  enum lb_table table, lb_id id)
{
	if (table == LB_TABLE_TASK) {
		lb_json_begin_object(json);
		put_task(json, catalog, id, true);
		lb_json_end_object(json);
	} else if (table == LB_TABLE_STACK) {
		lb_json_begin_array(json);
		for (; id; id = lb_get_stack(catalog, id)->caller) {
			lb_id frame = lb_get_stack(catalog, id)->frame;

			lb_json_string(json, lb_get_string(catalog,
							   lb_get_frame(catalog, frame)->function));
		}
		lb_json_end_array(json);
	} else {
		lb_json_catalog_string(json, catalog, table == LB_TABLE_STRING ? id : 0);
	}
}

static void put_column(struct lb_json *json, const struct lb_catalog *catalog,
		       enum lb_column column, uint64_t value)
{
	const struct lb_column_schema *schema = &lb_column_schemas[column];
	char address[24];

	lb_json_key(json, schema->name);
	switch (schema->type) {
	case LB_TYPE_NUMBER:
	case LB_TYPE_OPTIONAL:
		if (schema->type == LB_TYPE_OPTIONAL && value == LB_ABSENT)
			lb_json_null(json);
		else
			lb_json_unsigned(json, value);
		break;
	case LB_TYPE_ADDRESS:
		snprintf(address, sizeof(address), "0x%" PRIx64, value);
		lb_json_string(json, address);
		break;
	case LB_TYPE_FLAG:
		lb_json_bool(json, value);
		break;
	case LB_TYPE_CHOICE:
		lb_json_string(json, lb_choice_name(column, value));
		break;
	case LB_TYPE_REFERENCE:
		put_reference(json, catalog, schema->target, value);
		break;
	}
}

/* Columns that the stream has, but that say nothing about this event. */
static bool is_moot(const struct lb_event *event, enum lb_column column)
{
	if (column == LB_COL_OTHER_TASK)
		return !event->at[column];
	if (column == LB_COL_DURATION || column == LB_COL_ONGOING)
		return event->stream == LB_STREAM_MARK &&
		       event->at[LB_COL_MARK_KIND] != LB_MARK_SPAN;
	return false;
}

void lb_json_event(struct lb_json *json, const struct lb_catalog *catalog,
		   const struct lb_event *event)
{
	const struct lb_stream_schema *stream = &lb_stream_schemas[event->stream];

	lb_json_begin_object(json);
	lb_json_string(lb_json_key(json, "stream"), stream->name);
	for (size_t i = 0; i < stream->column_count; i++) {
		enum lb_column column = stream->columns[i];

		if (column == LB_COL_TASK)
			put_own_task(json, catalog, event);
		else if (!is_moot(event, column))
			put_column(json, catalog, column, event->at[column]);
	}
	lb_json_end_object(json);
}
