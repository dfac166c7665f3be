#include "store/thinning/inputs.h"

#include <sys/stat.h>

#include "base/collections/hash.h"

#define MAX_CATALOG_SIZE (12 * LB_MIB)
#define KNOWN_FUNCTIONS (1 << 18)
#define EVENTS_PER_LOOK 256

struct scan {
	struct lb_sink sink;
	struct lb_thin_inputs *inputs;
	struct lb_sink *next;
	bool keeps_ids;
	uint64_t events;
};

static struct lb_error *check(const struct lb_thin_inputs *inputs)
{
	if (inputs->thinning->cancelled && *inputs->thinning->cancelled)
		return lb_error_os(ECANCELED, "thinning was stopped");
	return inputs->failed ? lb_error_no_memory() : lb_catalog_check(&inputs->catalog);
}

static struct lb_error *pass_on(struct lb_sink *sink, const struct lb_event *event)
{
	struct scan *scan = LB_CONTAINER_OF(sink, struct scan, sink);

	if (!event->at[LB_COL_ONGOING] || scan->inputs->is_last)
		LB_TRY(lb_sink_put(scan->next, event));
	if (++scan->events % EVENTS_PER_LOOK)
		return NULL;
	LB_TRY(check(scan->inputs));
	if (!scan->keeps_ids && lb_thin_inputs_are_full(scan->inputs))
		lb_thin_inputs_forget(scan->inputs);
	return NULL;
}

struct lb_error *lb_thin_inputs_scan(struct lb_thin_inputs *inputs, uint32_t streams,
				     struct lb_range range, bool keeps_ids, struct lb_sink *sink)
{
	struct scan scan = {{pass_on}, inputs, sink, keeps_ids};

	return lb_snapshot_scan(inputs->snapshot, streams, range, &scan.sink) ?: check(inputs);
}

static struct lb_error *walk_file(struct lb_thin_inputs *inputs, int fd, struct lb_notes *notes,
				  struct lb_error *(*visit)(void *context), void *context)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return lb_error_os(errno, "cannot read a snapshot");
	for (uint64_t start = 0, end; start < (uint64_t)status.st_size; start = end) {
		LB_OWNED(lb_snapshot) snapshot = NULL;
		struct lb_error *error =
			lb_snapshot_find_end(fd, start, status.st_size, notes, &end)
				?: lb_snapshot_open_part(fd, start, end - start, &inputs->catalog,
							 notes, &snapshot);

		/* What the system refused may work next time, and the input is then still there. */
		if (error && (!error->os_error || error->os_error == EIO)) {
			lb_note_error(notes, lb_error_prefix(error, "a snapshot is left out"));
			return NULL;
		}
		LB_TRY(error);
		free(inputs->functions);
		if (!(inputs->functions = calloc(KNOWN_FUNCTIONS, sizeof(*inputs->functions))))
			return lb_error_no_memory();
		lb_snapshot_defer_stacks(snapshot, true);
		inputs->snapshot = snapshot;
		error = visit(context);
		inputs->snapshot = NULL;
		LB_TRY(error);
	}
	return NULL;
}

struct lb_error *lb_thin_inputs_walk(struct lb_thin_inputs *inputs, struct lb_notes *notes,
				     struct lb_error *(*visit)(void *context), void *context)
{
	for (size_t i = 0; i < inputs->thinning->input_count; i++) {
		inputs->is_last = i + 1 == inputs->thinning->input_count;
		LB_TRY(walk_file(inputs, inputs->thinning->inputs[i], notes, visit, context));
	}
	return NULL;
}

struct lb_error *lb_thin_inputs_walk_neighbours(struct lb_thin_inputs *inputs,
						struct lb_error *(*visit)(void *context),
						void *context)
{
	for (size_t i = 0; i < inputs->thinning->neighbour_count; i++)
		LB_TRY(walk_file(inputs, inputs->thinning->neighbours[i], NULL, visit, context));
	return NULL;
}

struct lb_error *lb_thin_inputs_put(struct lb_thin_inputs *inputs, const struct lb_event *event,
				    struct lb_sink *sink)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[event->stream];
	struct lb_event whole = *event;

	for (size_t i = 0; i < schema->column_count; i++)
		if (lb_column_schemas[schema->columns[i]].target == LB_TABLE_STACK &&
		    !lb_snapshot_resolve_stack(inputs->snapshot, &whole.at[schema->columns[i]]))
			return NULL;
	return lb_sink_put(sink, &whole);
}

uint64_t lb_thin_inputs_function(struct lb_thin_inputs *inputs, const struct lb_event *event)
{
	lb_id stack = event->at[LB_COL_STACK];
	struct lb_known_function *known = &inputs->functions[stack % KNOWN_FUNCTIONS];

	if (stack && known->stack != stack) {
		const char *name = lb_snapshot_peek_function(inputs->snapshot, stack);

		*known = (struct lb_known_function){stack, lb_hash_bytes(name, strlen(name))};
	}
	return stack ? known->hash : 0;
}

uint64_t lb_thin_inputs_size(const struct lb_thin_inputs *inputs)
{
	uint64_t size = 0;
	struct stat status;

	for (size_t i = 0; i < inputs->thinning->input_count; i++)
		size += fstat(inputs->thinning->inputs[i], &status) == 0 ? status.st_size : 0;
	return size;
}

bool lb_thin_inputs_are_full(const struct lb_thin_inputs *inputs)
{
	return lb_catalog_memory(&inputs->catalog) > MAX_CATALOG_SIZE;
}

void lb_thin_inputs_forget(struct lb_thin_inputs *inputs)
{
	lb_catalog_clear(&inputs->catalog);
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		inputs->memos[table].count = 0;
}

void lb_thin_inputs_release(struct lb_thin_inputs *inputs)
{
	free(inputs->functions);
	lb_catalog_release(&inputs->catalog);
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		lb_vector_release(&inputs->memos[table]);
}

struct lb_row_memo *lb_row_memo_add(struct lb_thin_inputs *inputs, enum lb_table table, lb_id id)
{
	if (lb_vector_extend(&inputs->memos[table], (size_t)id + 1))
		return &inputs->memos[table].items[id];
	inputs->failed = true;
	inputs->spare = (struct lb_row_memo){0};
	return &inputs->spare;
}

/* Recursion is as deep as a stack. */
uint64_t lb_fingerprint_anew(struct lb_thin_inputs *inputs, enum lb_table table, lb_id id)
{
	const struct lb_table_schema *schema = &lb_table_schemas[table];
	uint64_t hash = table;

	if (table == LB_TABLE_STRING) {
		const char *text = lb_get_string(&inputs->catalog, id);

		hash = lb_hash_bytes(text, strlen(text));
	}
	for (size_t i = 0; table != LB_TABLE_STRING && i < schema->field_count; i++) {
		const struct lb_field *field = &schema->fields[i];
		uint64_t value =
			lb_field_get(field, lb_rows_get(&inputs->catalog.tables[table], id));

		hash = lb_hash_pair(hash, field->is_reference
						  ? lb_fingerprint(inputs, field->target, value)
						  : value);
	}
	return lb_row_memo(inputs, table, id)->fingerprint = hash ?: 1;
}
