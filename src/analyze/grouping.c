#include "analyze/grouping.h"

#include "base/text.h"

static const struct lb_key named_keys[] = {
	{"container", LB_KEY_CONTAINER},
	{"cgroup", LB_KEY_CGROUP},
	{"process", LB_KEY_PROCESS},
	{"thread", LB_KEY_THREAD},
	{"binary", LB_KEY_BINARY},
	{"function", LB_KEY_FUNCTION},
	{"line", LB_KEY_LINE},
	{"span", LB_KEY_SPAN},
	{"trace", LB_KEY_TRACE},
	{"image", LB_KEY_IMAGE},
	{"pod", LB_KEY_POD},
	{"host", LB_KEY_HOST},
	{"comm", LB_KEY_COMM},
	{"program", LB_KEY_PROGRAM},
	{"holder", LB_KEY_THREAD, LB_COL_HOLDER},
	{"peer", LB_KEY_CONTAINER, LB_COL_PEER},
};

/* What the filters and perf call the same things. */
static const char *const synonyms[][2] = {
	{"pid", "process"},  {"tid", "thread"},	     {"dso", "binary"},
	{"sym", "function"}, {"symbol", "function"}, {"trace_id", "trace"},
};

bool lb_column_is_size(enum lb_column column)
{
	return lb_ends_with(lb_column_schemas[column].name, "_size");
}

/* Columns with a few values that repeat. */
static bool makes_a_key(enum lb_column column)
{
	const struct lb_column_schema *schema = &lb_column_schemas[column];

	if (schema->type == LB_TYPE_REFERENCE)
		return schema->target == LB_TABLE_STRING && column != LB_COL_TRACE_ID;
	return schema->type == LB_TYPE_CHOICE || schema->type == LB_TYPE_FLAG ||
	       lb_column_is_size(column) || column == LB_COL_CPU || column == LB_COL_PORT ||
	       column == LB_COL_STATUS || column == LB_COL_SIGNAL || column == LB_COL_PARENT;
}

static struct lb_error *find_key(enum lb_stream stream, const char *name, struct lb_key *key)
{
	struct lb_key keys[LB_COUNT(named_keys) + LB_COLUMN_COUNT];
	const char *names[LB_COUNT(keys) + 1] = {0};
	unsigned count = 0, index;

	for (size_t i = 0; i < LB_COUNT(named_keys); i++)
		if (lb_stream_has(stream, lb_key_is_of_frame(&named_keys[i])
						  ? LB_COL_STACK
						  : named_keys[i].column))
			keys[count++] = named_keys[i];
	for (enum lb_column column = 0; column < LB_COLUMN_COUNT; column++)
		if (lb_stream_has(stream, column) && makes_a_key(column))
			keys[count++] = (struct lb_key){lb_column_schemas[column].name,
							LB_KEY_COLUMN, column};
	for (size_t i = 0; i < count; i++)
		names[i] = keys[i].name;
	for (size_t i = 0; i < LB_COUNT(synonyms); i++)
		if (strcmp(name, synonyms[i][0]) == 0)
			name = synonyms[i][1];
	LB_TRY(lb_error_prefix(lb_parse_choice(name, names, &index), "--by, for the %s stream",
			       lb_stream_schemas[stream].name));
	*key = keys[index];
	return NULL;
}

static struct lb_error *add_key(struct lb_grouping *grouping, enum lb_stream stream, char *name)
{
	bool optional = lb_ends_with(name, "?");
	struct lb_key key;

	name[strlen(name) - optional] = '\0';
	for (char *dash = strchr(name, '-'); dash; dash = strchr(dash, '-'))
		*dash = '_';
	if (grouping->takes_time && strcasecmp(name, "time") == 0)
		return NULL;
	LB_TRY(find_key(stream, name, &key));
	for (size_t i = 0; i < grouping->key_count; i++)
		if (grouping->keys[i].name == key.name)
			return NULL;
	if (grouping->key_count == LB_MAX_KEYS)
		return lb_error_usage("--by takes at most %d keys", LB_MAX_KEYS);
	key.optional = optional;
	grouping->keys[grouping->key_count++] = key;
	grouping->by_frame |= lb_key_is_of_frame(&key);
	grouping->by_more_than_task |= key.kind >= LB_KEY_SPAN || key.column;
	return NULL;
}

struct lb_error *lb_grouping_add_keys(struct lb_grouping *grouping, enum lb_stream stream,
				      const char *list)
{
	LB_AUTOFREE char *copy = strdup(list);
	char *rest = NULL;

	if (!copy)
		return lb_error_no_memory();
	for (char *name = strtok_r(copy, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
		LB_TRY(add_key(grouping, stream, name));
	return NULL;
}

bool lb_keys_name_time(const char *list)
{
	for (size_t length; *list; list += length + strspn(list + length, ", ")) {
		length = strcspn(list, ", ");
		if (length == strlen("time") && strncasecmp(list, "time", length) == 0)
			return true;
	}
	return false;
}

bool lb_grouping_has(const struct lb_grouping *grouping, enum lb_key_kind kind)
{
	for (size_t i = 0; i < grouping->key_count; i++)
		if (grouping->keys[i].kind == kind)
			return true;
	return false;
}

bool lb_grouping_holds_tasks(const struct lb_grouping *grouping)
{
	return lb_grouping_has(grouping, LB_KEY_PROCESS) ||
	       lb_grouping_has(grouping, LB_KEY_THREAD);
}

struct lb_error *lb_grouping_enter(struct lb_grouping *grouping, struct lb_input *input)
{
	grouping->catalog = lb_input_catalog(input);
	grouping->groups.row_size = (grouping->key_count + 1) * sizeof(uint64_t);
	grouping->host = lb_input_origin(input)->host;
	grouping->of_task.count = 0;
	grouping->containers = lb_input_containers(input);
	lb_vector_for_each(lifetime, &grouping->containers->lifetimes)
		if (!lb_map_put(&grouping->container_labels, lifetime->container, lifetime->label))
			return lb_error_no_memory();
	lb_spans_release(&grouping->spans);
	if (lb_grouping_has(grouping, LB_KEY_SPAN) || lb_grouping_has(grouping, LB_KEY_TRACE))
		LB_TRY(lb_input_load_spans(input, &grouping->spans));
	return NULL;
}

struct lb_error *lb_grouping_check(const struct lb_grouping *grouping)
{
	if (grouping->failed || grouping->groups.failed)
		return lb_error_no_memory();
	return lb_catalog_check(grouping->catalog);
}

void lb_grouping_release(struct lb_grouping *grouping)
{
	lb_rows_release(&grouping->groups);
	lb_vector_release(&grouping->of_task);
	lb_vector_release(&grouping->of_frame);
	lb_map_release(&grouping->container_labels);
	lb_spans_release(&grouping->spans);
}

/* Pods of one name in two namespaces are two pods. */
static lb_id pod_of(struct lb_grouping *grouping, const struct lb_container *container)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer name = {0};

	if (!container->pod || !container->pod_namespace)
		return container->pod;
	lb_buffer_printf(&name, "%s/%s", lb_get_string(grouping->catalog, container->pod_namespace),
			 lb_get_string(grouping->catalog, container->pod));
	grouping->failed |= name.failed;
	return lb_add_string(grouping->catalog, lb_buffer_text(&name));
}

static uint64_t task_value(struct lb_grouping *grouping, enum lb_key_kind kind, lb_id id)
{
	struct lb_task task = *lb_get_task(grouping->catalog, id);
	const struct lb_container *container = lb_get_container(grouping->catalog, task.container);
	struct lb_task identity = {.pid = task.pid, .tid = task.tid, .comm = task.comm};
	lb_id program = task.process_name || task.tid != task.pid ? task.process_name : task.comm;

	switch (kind) {
	case LB_KEY_COMM:
		return task.comm;
	case LB_KEY_PROGRAM:
		return program;
	case LB_KEY_PROCESS:
		identity.tid = task.pid;
		identity.comm = program;
		return lb_add_task(grouping->catalog, identity);
	case LB_KEY_THREAD:
		return lb_add_task(grouping->catalog, identity);
	case LB_KEY_CONTAINER:
		return task.container;
	case LB_KEY_CGROUP:
		return task.cgroup;
	case LB_KEY_IMAGE:
		return container->image;
	case LB_KEY_POD:
		return pod_of(grouping, container);
	case LB_KEY_HOST:
		return grouping->host;
	default:
		return 0;
	}
}

static lb_id group_of_task(struct lb_grouping *grouping, lb_id task)
{
	uint64_t values[LB_MAX_KEYS + 1] = {0};

	for (size_t i = 0; i < grouping->key_count; i++)
		if (!grouping->keys[i].column)
			values[i] = task_value(grouping, grouping->keys[i].kind, task);

	lb_id group = lb_rows_add(&grouping->groups, values);

	if (lb_vector_extend(&grouping->of_task, (size_t)task + 1))
		grouping->of_task.items[task] = group + 1;
	return group;
}

static lb_id span_of(const struct lb_grouping *grouping, const struct lb_event *event)
{
	lb_id task = event->at[LB_COL_TASK];
	const struct lb_span *span =
		lb_spans_find(&grouping->spans, lb_get_task(grouping->catalog, task)->tid,
			      event->at[LB_COL_TIME]);

	return span && task ? span->name : 0;
}

static lb_id trace_of(const struct lb_grouping *grouping, const struct lb_event *event)
{
	lb_id task = event->at[LB_COL_TASK];

	if (event->at[LB_COL_TRACE_ID] || !task)
		return event->at[LB_COL_TRACE_ID];

	const struct lb_span *span =
		lb_spans_find_traced(&grouping->spans, lb_get_task(grouping->catalog, task)->tid,
				     event->at[LB_COL_TIME]);

	return span ? span->trace_id : 0;
}

static uint64_t column_value(struct lb_grouping *grouping, const struct lb_key *key, uint64_t value)
{
	if (key->kind == LB_KEY_THREAD)
		return task_value(grouping, key->kind, value);
	if (key->kind != LB_KEY_CONTAINER)
		return value;

	const struct lb_lifetime *lifetime = lb_container_list_find(grouping->containers, value);

	return lifetime ? lifetime->container : value;
}

static lb_id refine(struct lb_grouping *grouping, lb_id group, const struct lb_event *event)
{
	uint64_t values[LB_MAX_KEYS + 1];

	memcpy(values, lb_rows_get(&grouping->groups, group), grouping->groups.row_size);
	for (size_t i = 0; i < grouping->key_count; i++) {
		const struct lb_key *key = &grouping->keys[i];

		if (key->column)
			values[i] = column_value(grouping, key, event->at[key->column]);
		else if (key->kind == LB_KEY_SPAN)
			values[i] = span_of(grouping, event);
		else if (key->kind == LB_KEY_TRACE)
			values[i] = trace_of(grouping, event);
	}
	return lb_rows_add(&grouping->groups, values);
}

static void note_differences(struct lb_grouping *grouping, lb_id group)
{
	if (!grouping->first_group)
		grouping->first_group = group + 1;
	for (size_t i = 0; i < grouping->key_count; i++)
		if (grouping->keys[i].optional &&
		    lb_group_value(grouping, group, i) !=
			    lb_group_value(grouping, grouping->first_group - 1, i))
			grouping->keys[i].optional = false;
}

lb_id lb_grouping_place(struct lb_grouping *grouping, const struct lb_event *event)
{
	lb_id task = event->at[LB_COL_TASK];
	lb_id known = task < grouping->of_task.count ? grouping->of_task.items[task] : 0;
	lb_id group = known ? known - 1 : group_of_task(grouping, task);

	if (grouping->by_more_than_task)
		group = refine(grouping, group, event);
	if (group + 1 != grouping->first_group)
		note_differences(grouping, group);
	return group;
}

lb_id lb_group_of_frame(struct lb_grouping *grouping, lb_id id)
{
	if (id < grouping->of_frame.count && grouping->of_frame.items[id])
		return grouping->of_frame.items[id] - 1;

	const struct lb_frame *frame = lb_get_frame(grouping->catalog, id);
	uint64_t values[LB_MAX_KEYS + 1] = {0};

	for (size_t i = 0; i < grouping->key_count; i++) {
		if (grouping->keys[i].kind == LB_KEY_FUNCTION)
			values[i] = frame->function;
		else if (grouping->keys[i].kind == LB_KEY_BINARY)
			values[i] = frame->module;
		else if (grouping->keys[i].kind == LB_KEY_LINE && frame->source_file)
			values[i] = (uint64_t)frame->source_file << 32 | frame->line;
	}

	lb_id group = lb_rows_add(&grouping->groups, values);

	if (lb_vector_extend(&grouping->of_frame, (size_t)id + 1))
		grouping->of_frame.items[id] = group + 1;
	return group;
}

uint64_t lb_group_value(const struct lb_grouping *grouping, lb_id group, size_t key)
{
	return ((const uint64_t *)lb_rows_get(&grouping->groups, group))[key];
}
