/*
 * Events as columns of varints. Only what the events use gets onto the page, so a filter keeps
 * other names out: texts, threads and the nodes of the call tree.
 */
#include "base/text.h"
#include "output/html/packer.h"

/* As in viewer/src/data.js. */
#define NO_TASK (-2)

/* A thread goes by its latest name. Events of a whole cgroup get a thread of that name. */
size_t lb_html_thread_of(struct packer *packer, lb_id task_id, uint64_t time)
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
		thread->pid = LB_MAX(task->pid, 0);
		thread->process = task->process_name ?: task->pid == tid ? name : thread->process;
		thread->named_at = time;
	}
	return known - 1;
}

static lb_id other_of(struct packer *packer, lb_id task_id)
{
	const struct lb_task *task = lb_get_task(packer->html->catalog, task_id);

	if (!task_id)
		return 0;
	return lb_rows_add(&packer->others,
			   &(struct other){text_of_container(packer, task->container),
					   LB_MAX(task->tid, 0), text_of_string(packer, task->comm),
					   text_of_string(packer, task->process_name)});
}

static lb_id other_node_of(struct packer *packer, lb_id task, lb_id stack)
{
	lb_id container = lb_get_task(packer->html->catalog, task)->container;

	return stack ? lb_html_node_of(packer, container, stack) : 0;
}

static bool has_flag(const struct lb_series *series, size_t i, enum lb_html_flag flag)
{
	return lb_series_get(series, i, LB_HTML_COL_FLAGS) & flag;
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
		return lb_html_thread_of(packer, task, lb_series_get(series, i, LB_COL_TIME));
	case LB_COL_STACK:
		return lb_html_node_of(packer, lb_get_task(packer->html->catalog, task)->container,
				       value);
	case LB_COL_WEIGHT:
		/* The page goes by a whole wait's duration. */
		return lb_series_get(series, i, LB_COL_DURATION) &&
				       !lb_series_get(series, i, LB_COL_STANDS_FOR) &&
				       !has_flag(series, i, LB_HTML_SUMMED)
			       ? 0
			       : value;
	case LB_COL_OTHER_TASK:
	case LB_COL_HOLDER:
		return other_of(packer, value);
	case LB_COL_OTHER_STACK:
		return other_node_of(packer, lb_series_get(series, i, LB_COL_OTHER_TASK), value);
	case LB_COL_PEER:
		return value ? text_of_container(packer, value) : 0;
	default:
		if (schema->type == LB_TYPE_CHOICE)
			return text_of(packer, lb_choice_name(column, value));
		if (schema->type == LB_TYPE_REFERENCE)
			return text_of_string(packer, value);
		return value + (schema->type == LB_TYPE_OPTIONAL);
	}
}

static void pack_verdicts(struct packer *packer, const struct lb_series *waits)
{
	size_t count = waits->count;

	PACK(packer, "site", count,
	     text_of_function(packer, lb_series_get(waits, i, LB_HTML_COL_SITE)));
	PACK(packer, "call", count,
	     text_of_string(packer, lb_series_get(waits, i, LB_HTML_COL_CALL)));
	PACK(packer, "usual", count, has_flag(waits, i, LB_HTML_USUAL));
	PACK(packer, "idle", count, has_flag(waits, i, LB_HTML_IDLE));
}

/* The script fills in those that say nothing. */
static void pack_counts(struct packer *packer, enum lb_stream stream,
			const struct lb_series *series)
{
	size_t count = series->count;

	if (!series->columns[LB_COL_STANDS_FOR].width && !series->columns[LB_HTML_COL_FLAGS].width)
		return;
	/* A gap's own count is of the events that it lost. */
	PACK(packer, stream == LB_STREAM_GAP ? "gaps" : "count", count, lb_html_count(series, i));
	PACK(packer, "summed", count, has_flag(series, i, LB_HTML_SUMMED));
	if (!lb_stream_has(stream, LB_COL_WEIGHT))
		PACK(packer, "weight", count, value_of(packer, series, i, LB_COL_WEIGHT));
}

static bool is_shown(enum lb_stream stream, enum lb_column column)
{
	static const enum lb_column shown[] = {
		LB_COL_TIME,	     LB_COL_TASK,	   LB_COL_STACK,    LB_COL_WEIGHT,
		LB_COL_DURATION,     LB_COL_ONGOING,	   LB_COL_STATE,    LB_COL_CAUSE,
		LB_COL_OTHER_TASK,   LB_COL_PAGE_SIZE,	   LB_COL_NAME,	    LB_COL_VALUE,
		LB_COL_MARK_KIND,    LB_COL_DEVICE,	   LB_COL_PORT,	    LB_COL_LOST_STREAM,
		LB_COL_REASON,	     LB_COL_LOST_COUNT,	   LB_COL_ACTIVITY, LB_COL_TARGET_KIND,
		LB_COL_TARGET,	     LB_COL_HOLDER,	   LB_COL_PEER,	    LB_COL_OTHER_STACK,
		LB_COL_CONNECTION,   LB_COL_SINCE_REQUEST, LB_COL_TRACE_ID, LB_COL_PROCESS_KIND,
		LB_COL_STATUS,	     LB_COL_SIGNAL,	   LB_COL_LIFETIME, LB_COL_LIFECYCLE_KIND,
		LB_COL_DIRECTION,    LB_COL_OPERATIONS,	   LB_COL_LATENCY,  LB_COL_LONGEST,
		LB_COL_NETWORK_KIND,
	};

	for (size_t i = 0; i < LB_COUNT(shown); i++)
		if (shown[i] == column)
			return true;
	return column == LB_COL_CPU && stream == LB_STREAM_GAP;
}

static void pack_stream(struct packer *packer, enum lb_stream stream)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[stream];
	const struct lb_series *series = &packer->html->timeline.streams[stream];

	begin_table(packer, schema->name, series->count,
		    series->count ? lb_series_get(series, 0, LB_COL_TIME) : 0);
	for (size_t place = 0; place < schema->column_count; place++) {
		enum lb_column column = schema->columns[place];

		if (!is_shown(stream, column))
			continue;
		/* The script takes what has a duration to last from its time on. */
		lb_json_string(packer->json, column == LB_COL_LIFETIME
						     ? "lifetime"
						     : lb_column_schemas[column].name);
		for (size_t i = 0; i < series->count; i++)
			lb_buffer_put_varint(packer->packed, value_of(packer, series, i, column));
	}
	if (stream == LB_STREAM_WAIT)
		pack_verdicts(packer, series);
	pack_counts(packer, stream, series);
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
	PACK(packer, "pid", count, threads[i].pid);
	PACK(packer, "process", count, text_of_string(packer, threads[i].process));
	end_table(packer);
}

static const struct other *other_at(const struct packer *packer, size_t index)
{
	return lb_rows_get(&packer->others, index);
}

static void pack_others(struct packer *packer)
{
	size_t count = lb_rows_count(&packer->others);

	begin_table(packer, "others", count, 0);
	PACK(packer, "container", count, other_at(packer, i)->container);
	PACK(packer, "tid", count, other_at(packer, i)->tid);
	PACK(packer, "name", count, other_at(packer, i)->name);
	PACK(packer, "process", count, other_at(packer, i)->process);
	end_table(packer);
	packer->failed |= packer->others.failed;
}

static void release_packer(struct packer *packer)
{
	lb_strings_release(&packer->texts);
	lb_html_nodes_release(&packer->nodes);
	lb_rows_release(&packer->others);
	lb_vector_release(&packer->threads);
	lb_map_release(&packer->thread_of_key);
}

struct lb_error *lb_html_columns(const struct lb_html *html, struct lb_json *json,
				 struct lb_buffer *packed)
{
	LB_CLEANUP(release_packer)
	struct packer packer = {html, json, packed, .others.row_size = sizeof(struct other)};

	lb_html_nodes_init(&packer.nodes);
	lb_json_begin_array(lb_json_key(json, "tables"));
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (lb_stream_schemas[stream].uses & LB_USE_HTML)
			pack_stream(&packer, stream);
	LB_TRY(lb_html_pack_censuses(&packer));
	lb_html_pack_nodes(&packer);
	pack_threads(&packer);
	pack_others(&packer);
	lb_json_end_array(json);
	lb_json_begin_array(lb_json_key(json, "texts"));
	for (lb_id id = 0; id < lb_strings_count(&packer.texts); id++)
		lb_html_json_text(json, lb_strings_get(&packer.texts, id));
	lb_json_end_array(json);
	if (packer.failed || packer.texts.failed)
		return lb_error_no_memory();
	return NULL;
}
