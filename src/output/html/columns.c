/*
 * Events as columns of varints. Only what the events use gets onto the page, so a filter keeps
 * other names out: texts, threads and the nodes of one call tree, whose roots are the containers.
 */
#include "analyze/frame_role.h"
#include "analyze/waits/usual.h"
#include "base/text.h"
#include "output/file_label.h"
#include "output/html/parts.h"

/* As in viewer/src/data.js. */
#define NO_TASK (-2)
enum node_kind {
	NODE_ROOT,
	NODE_CONTAINER,
	NODE_APPLICATION,
	NODE_SYSTEM,
	NODE_KERNEL
};

struct node {
	lb_id parent;
	lb_id text;
	uint32_t kind;
};

struct thread {
	size_t row; /* plus one; 0 where a gap belongs to no row */
	int32_t tid;
	lb_id name;
	uint64_t named_at;
};

struct packer {
	const struct lb_html *html;
	struct lb_json *json;
	struct lb_buffer *packed;
	struct lb_strings texts;
	LB_VECTOR(lb_id) binary_of_text; /* plus one; "" where a name is in several */
	struct lb_rows nodes;
	struct lb_map node_of_stack;
	lb_role_cache roles;
	LB_VECTOR(struct thread) threads;
	struct lb_map thread_of_key;
	bool failed;
};

static lb_id text_of(struct packer *packer, const char *text)
{
	return lb_strings_add(&packer->texts, text, strlen(text));
}

static lb_id text_of_string(struct packer *packer, lb_id string)
{
	return text_of(packer, lb_get_string(packer->html->catalog, string));
}

static lb_id text_of_function(struct packer *packer, lb_id function)
{
	return function ? text_of_string(packer, function) : text_of(packer, LB_HTML_NO_FUNCTION);
}

static lb_id text_of_container(struct packer *packer, lb_id container)
{
	return text_of(packer,
		       lb_container_list_name(lb_input_containers(packer->html->input), container));
}

static void note_binary(struct packer *packer, lb_id function, lb_id binary)
{
	if (!lb_vector_extend(&packer->binary_of_text, (size_t)function + 1)) {
		packer->failed = true;
		return;
	}

	lb_id *known = &packer->binary_of_text.items[function];

	*known = !*known || *known == binary + 1 ? binary + 1 : 1;
}

static lb_id add_node(struct packer *packer, lb_id parent, lb_id frame_id)
{
	const struct lb_catalog *catalog = packer->html->catalog;
	const struct lb_frame *frame = lb_get_frame(catalog, frame_id);
	const struct lb_module *module = lb_get_module(catalog, frame->module);
	const char *binary = lb_file_label(lb_get_string(catalog, module->path));
	struct node node = {parent, text_of_function(packer, frame->function), NODE_APPLICATION};
	enum lb_frame_role role = lb_cached_role(&packer->roles, catalog, frame_id);

	if (role == LB_ROLE_KERNEL)
		node.kind = NODE_KERNEL;
	else if (!lb_role_is_application(role))
		node.kind = NODE_SYSTEM;
	note_binary(packer, node.text, text_of(packer, binary));
	return lb_rows_add(&packer->nodes, &node);
}

/* Stacks that differ only in their instructions share a node. */
static lb_id node_of(struct packer *packer, lb_id container, lb_id stack)
{
	const struct lb_catalog *catalog = packer->html->catalog;
	uint64_t key = (uint64_t)container << 32;
	lb_id unseen[LB_MAX_STACK_DEPTH], node;
	size_t count = 0;

	while (!(node = lb_map_get(&packer->node_of_stack, key | stack)) &&
	       count < LB_COUNT(unseen)) {
		unseen[count++] = stack;
		if (!(stack = lb_get_stack(catalog, stack)->caller))
			break;
	}
	if (!node)
		node = lb_rows_add(
			&packer->nodes,
			&(struct node){0, text_of_container(packer, container), NODE_CONTAINER});
	while (count--) {
		node = add_node(packer, node, lb_get_stack(catalog, unseen[count])->frame);
		packer->failed |=
			!node || !lb_map_put(&packer->node_of_stack, key | unseen[count], node);
	}
	return node;
}

/* A thread goes by its latest name. Events of a whole cgroup get a thread of that name. */
static size_t thread_of(struct packer *packer, lb_id task_id, uint64_t time)
{
	const struct lb_task *task = lb_get_task(packer->html->catalog, task_id);
	int32_t tid = task_id ? LB_MAX(task->tid, -1) : NO_TASK;
	uint32_t identity = tid == -1 ? ~(task->cgroup + 2) : (uint32_t)tid;
	uint64_t key = (uint64_t)task->container << 32 | identity;
	size_t known = lb_map_get(&packer->thread_of_key, key);

	if (!known) {
		size_t row = lb_map_get(&packer->html->row_of_container, task->container);

		known = packer->threads.count + 1;
		if (!lb_vector_push(&packer->threads, (struct thread){row, tid}) ||
		    !lb_map_put(&packer->thread_of_key, key, known)) {
			packer->failed = true;
			return 0;
		}
	}

	struct thread *thread = &packer->threads.items[known - 1];
	lb_id name = tid < 0 ? task->cgroup : task->comm;

	if (name && time >= thread->named_at) {
		thread->name = name;
		thread->named_at = time;
	}
	return known - 1;
}

static lb_id text_of_other(struct packer *packer, lb_id task_id)
{
	const struct lb_task *task = lb_get_task(packer->html->catalog, task_id);

	return task->container ? text_of_container(packer, task->container)
			       : text_of_string(packer, task->comm);
}

static uint64_t value_of(struct packer *packer, const struct lb_series *series, size_t i,
			 enum lb_column column)
{
	const struct lb_column_schema *schema = &lb_column_schemas[column];
	uint64_t value = lb_series_get(series, i, column);
	lb_id task = lb_series_get(series, i, LB_COL_TASK);

	switch (column) {
	case LB_COL_TIME:
		return i ? value - lb_series_get(series, i - 1, column) : 0;
	case LB_COL_TASK:
		return thread_of(packer, task, lb_series_get(series, i, LB_COL_TIME));
	case LB_COL_STACK:
		return node_of(packer, lb_get_task(packer->html->catalog, task)->container, value);
	case LB_COL_WEIGHT:
		/* The page goes by a whole wait's duration. */
		return lb_series_get(series, i, LB_COL_DURATION) &&
				       !lb_series_get(series, i, LB_COL_STANDS_FOR)
			       ? 0
			       : value;
	case LB_COL_OTHER_TASK:
		return text_of_other(packer, value);
	default:
		if (schema->type == LB_TYPE_CHOICE)
			return text_of(packer, lb_choice_name(column, value));
		if (schema->type == LB_TYPE_REFERENCE)
			return text_of_string(packer, value);
		return value + (schema->type == LB_TYPE_OPTIONAL);
	}
}

static void begin_table(struct packer *packer, const char *name, size_t count, uint64_t first_time)
{
	struct lb_json *json = packer->json;

	lb_json_begin_object(json);
	lb_json_string(lb_json_key(json, "name"), name);
	lb_json_unsigned(lb_json_key(json, "length"), count);
	lb_html_json_time(packer->html, lb_json_key(json, "start"), first_time);
	lb_json_begin_array(lb_json_key(json, "columns"));
}

static void end_table(struct packer *packer)
{
	lb_json_end_array(packer->json);
	lb_json_end_object(packer->json);
}

static struct lb_error *pack_verdicts(struct packer *packer)
{
	const struct lb_timeline *timeline = &packer->html->timeline;
	LB_CLEANUP(lb_buffer_release) struct lb_buffer calls = {0}, usuals = {0};
	LB_OWNED(lb_usual_waits) usual = NULL;

	LB_TRY(lb_usual_waits_learn(packer->html->input, &usual));
	for (size_t i = 0; i < timeline->streams[LB_STREAM_WAIT].count; i++) {
		struct lb_event wait = lb_timeline_event(timeline, LB_STREAM_WAIT, i);
		struct lb_wait_verdict verdict = lb_usual_waits_judge(usual, &wait);

		lb_buffer_put_varint(packer->packed,
				     text_of_function(packer, verdict.site.function));
		lb_buffer_put_varint(&calls, text_of_string(packer, verdict.site.call));
		lb_buffer_put_varint(&usuals, verdict.usual);
	}
	lb_buffer_put(packer->packed, calls.bytes, calls.size);
	lb_buffer_put(packer->packed, usuals.bytes, usuals.size);
	lb_json_string(packer->json, "site");
	lb_json_string(packer->json, "call");
	lb_json_string(packer->json, "usual");
	packer->failed |= calls.failed || usuals.failed;
	return NULL;
}

static struct lb_error *pack_stream(struct packer *packer, enum lb_stream stream)
{
	static const enum lb_column shown[] = {
		LB_COL_TIME,	   LB_COL_TASK,	     LB_COL_STACK,	LB_COL_WEIGHT,
		LB_COL_DURATION,   LB_COL_ONGOING,   LB_COL_STATE,	LB_COL_CAUSE,
		LB_COL_OTHER_TASK, LB_COL_PAGE_SIZE, LB_COL_NAME,	LB_COL_VALUE,
		LB_COL_MARK_KIND,  LB_COL_DEVICE,    LB_COL_PORT,	LB_COL_LOST_STREAM,
		LB_COL_REASON,	   LB_COL_CPU,	     LB_COL_LOST_COUNT,
	};
	const struct lb_series *series = &packer->html->timeline.streams[stream];

	begin_table(packer, lb_stream_schemas[stream].name, series->count,
		    series->count ? lb_series_get(series, 0, LB_COL_TIME) : 0);
	for (const enum lb_column *column = shown; column < shown + LB_COUNT(shown); column++) {
		if (!lb_stream_has(stream, *column) ||
		    (*column == LB_COL_CPU && stream != LB_STREAM_GAP))
			continue;
		lb_json_string(packer->json, lb_column_schemas[*column].name);
		for (size_t i = 0; i < series->count; i++)
			lb_buffer_put_varint(packer->packed, value_of(packer, series, i, *column));
	}
	if (stream == LB_STREAM_WAIT)
		LB_TRY(pack_verdicts(packer));
	end_table(packer);
	return NULL;
}

/* Packs a column of `count` values; `value` is an expression of `i`. */
#define PACK(packer, name, count, value)                                                           \
	do {                                                                                       \
		lb_json_string((packer)->json, name);                                              \
		for (size_t i = 0; i < (count); i++)                                               \
			lb_buffer_put_varint((packer)->packed, value);                             \
	} while (0)

static const struct node *node_at(const struct packer *packer, size_t index)
{
	return lb_rows_get(&packer->nodes, index);
}

static void pack_nodes(struct packer *packer)
{
	size_t count = lb_rows_count(&packer->nodes);

	begin_table(packer, "nodes", count, 0);
	PACK(packer, "parent", count, node_at(packer, i)->parent);
	PACK(packer, "text", count, node_at(packer, i)->text);
	PACK(packer, "kind", count, node_at(packer, i)->kind);
	end_table(packer);
}

static void pack_threads(struct packer *packer)
{
	const struct thread *threads = packer->threads.items;
	size_t count = packer->threads.count;

	begin_table(packer, "threads", count, 0);
	PACK(packer, "row", count, threads[i].row);
	PACK(packer, "tid", count, (int64_t)threads[i].tid - NO_TASK);
	PACK(packer, "name", count, text_of_string(packer, threads[i].name));
	end_table(packer);
}

static void pack_functions(struct packer *packer)
{
	size_t count = packer->binary_of_text.count;

	begin_table(packer, "functions", count, 0);
	PACK(packer, "binary", count, lb_sub_or_zero(packer->binary_of_text.items[i], 1));
	end_table(packer);
}

static void release_packer(struct packer *packer)
{
	lb_strings_release(&packer->texts);
	lb_vector_release(&packer->binary_of_text);
	lb_rows_release(&packer->nodes);
	lb_map_release(&packer->node_of_stack);
	lb_vector_release(&packer->roles);
	lb_vector_release(&packer->threads);
	lb_map_release(&packer->thread_of_key);
}

struct lb_error *lb_html_columns(const struct lb_html *html, struct lb_json *json,
				 struct lb_buffer *packed)
{
	LB_CLEANUP(release_packer)
	struct packer packer = {html, json, packed, .nodes.row_size = sizeof(struct node)};

	lb_json_begin_array(lb_json_key(json, "tables"));
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (lb_stream_schemas[stream].uses & LB_USE_HTML)
			LB_TRY(pack_stream(&packer, stream));
	pack_nodes(&packer);
	pack_threads(&packer);
	pack_functions(&packer);
	lb_json_end_array(json);
	lb_json_begin_array(lb_json_key(json, "texts"));
	for (lb_id id = 0; id < lb_strings_count(&packer.texts); id++)
		lb_html_json_text(json, lb_strings_get(&packer.texts, id));
	lb_json_end_array(json);
	if (packer.failed || packer.texts.failed || packer.nodes.failed)
		return lb_error_no_memory();
	return NULL;
}
