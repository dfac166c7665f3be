#include "output/tables/rows.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/collections/radix_sort.h"
#include "model/counter.h"
#include "model/weight.h"
#include "output/tables/schema.h"

#define GROUP_BYTES (10 * LB_MIB) /* of cells */
#define REMEMBERED 4096
#define DEEPEST LB_PARQUET_LONGEST_LIST
#define AHEAD 16

/* A column's value for one value of its cell. */
struct derived {
	uint64_t cell;
	uint64_t value; /* as lb_parquet_put() takes it */
	bool is_known, is_null;
};

struct place {
	uint64_t key; /* the part, the container and the task */
	uint64_t row;
};

#define PART_SHIFT 52

/* The stack of the row before, which fills the arrays from `start` to their end. */
struct path {
	size_t start;
	lb_id stacks[DEEPEST];
	uint64_t indexes[DEEPEST];
	uint16_t place_of[4096]; /* a guess, by a stack's low bits */
};

struct lb_rows_writer {
	const struct lb_catalog *catalog;
	const struct lb_table_labels *labels;
	struct lb_parquet_chunk *chunk;
	struct lb_event scratch;
	struct lb_table_layout layout;

	size_t count, capacity;
	unsigned used[LB_CELL_COUNT], used_count;
	uint64_t *cells[LB_CELL_COUNT], *spare;
	struct place *places;

	struct lb_own_frames own_frames;
	LB_VECTOR(uint32_t) index_of_frame; /* in one chunk; plus one */
	struct path path;
	struct derived remembered[REMEMBERED];
};

struct lb_error *lb_rows_writer_new(const struct lb_catalog *catalog, enum lb_stream stream,
				    const struct lb_table_labels *labels,
				    struct lb_parquet_chunk *chunk, struct lb_rows_writer **result)
{
	LB_OWNED(lb_rows_writer) writer = calloc(1, sizeof(*writer));
	bool is_used[LB_CELL_COUNT] = {0};

	if (!writer)
		return lb_error_no_memory();
	writer->catalog = catalog;
	writer->labels = labels;
	writer->chunk = chunk;
	writer->scratch = lb_fullest_event(stream);
	LB_TRY(lb_lay_out_table(stream, &writer->layout));
	for (size_t i = 0; i < writer->layout.count; i++)
		is_used[writer->layout.sources[i].cell] = true;
	for (unsigned cell = 0; cell < LB_CELL_COUNT; cell++)
		if (is_used[cell])
			writer->used[writer->used_count++] = cell;
	writer->capacity = GROUP_BYTES / sizeof(uint64_t) / writer->used_count;
	writer->places = malloc(writer->capacity * sizeof(*writer->places));
	writer->spare = malloc(writer->capacity * sizeof(uint64_t));
	if (!writer->places || !writer->spare)
		return lb_error_no_memory();
	for (size_t i = 0; i < writer->used_count; i++)
		if (!(writer->cells[writer->used[i]] = malloc(writer->capacity * sizeof(uint64_t))))
			return lb_error_no_memory();
	*result = LB_STEAL(writer);
	return NULL;
}

void lb_rows_writer_free(struct lb_rows_writer *writer)
{
	if (!writer)
		return;
	for (size_t i = 0; i < LB_CELL_COUNT; i++)
		free(writer->cells[i]);
	free(writer->spare);
	free(writer->places);
	lb_own_frames_release(&writer->own_frames);
	lb_vector_release(&writer->index_of_frame);
	free(writer);
}

const struct lb_parquet_column *lb_rows_writer_columns(const struct lb_rows_writer *writer,
						       size_t *count)
{
	*count = writer->layout.count;
	return writer->layout.columns;
}

static void set(struct lb_rows_writer *writer, unsigned cell, uint64_t value)
{
	if (writer->cells[cell])
		writer->cells[cell][writer->count] = value;
}

static void add_share(struct lb_rows_writer *writer, const struct lb_event *event,
		      const struct lb_row *row)
{
	set(writer, LB_COL_WEIGHT, row->weight);
	set(writer, LB_CELL_BEGAN, row->began / LB_MICROSECOND);
	set(writer, LB_CELL_CONTINUED, row->continued);
	set(writer, LB_COL_STANDS_FOR, row->continued ? 0 : lb_event_count(event));
	if (row->continued && event->at[LB_COL_LOST_COUNT] != LB_ABSENT)
		set(writer, LB_COL_LOST_COUNT, 0);
	if (!lb_event_lasts(event)) {
		set(writer, LB_COL_DURATION, LB_ABSENT);
		set(writer, LB_COL_ONGOING, LB_ABSENT);
	}
	set(writer, LB_CELL_USUAL, row->verdict.usual);
	set(writer, LB_CELL_IDLE, row->verdict.idle);
	set(writer, LB_CELL_WAITED_IN, row->verdict.site.function);
	/* A thread can be preempted in any call, so there the call says nothing. */
	set(writer, LB_CELL_CALL,
	    event->at[LB_COL_STATE] == LB_WAIT_RUNNABLE ? 0 : row->verdict.site.call);
}

bool lb_rows_writer_add(struct lb_rows_writer *writer, const struct lb_event *event,
			const struct lb_row *row)
{
	uint64_t task = event->at[LB_COL_TASK];
	uint64_t container = lb_get_task(writer->catalog, task)->container % (1 << 20);

	for (size_t i = 0; i < writer->used_count && writer->used[i] < LB_COLUMN_COUNT; i++)
		writer->cells[writer->used[i]][writer->count] = event->at[writer->used[i]];
	set(writer, LB_COL_TIME, row->time / LB_MICROSECOND);
	if (lb_stream_lasts(event->stream))
		add_share(writer, event, row);
	else
		set(writer, LB_COL_STANDS_FOR, lb_event_count(event));
	/* A counter's readings follow each other, so that their differences are small. */
	if (lb_stream_schemas[event->stream].is_readings)
		task = (uint32_t)(task << 16 ^ event->at[LB_COL_NAME]);
	writer->places[writer->count] = (struct place){
		(uint64_t)row->part << PART_SHIFT | container << 32 | task, writer->count};
	return ++writer->count == writer->capacity;
}

static bool sort_rows(struct lb_rows_writer *writer)
{
	if (!lb_radix_sort(writer->places, writer->count, sizeof(struct place), sizeof(uint64_t)))
		return false;
	for (size_t i = 0; i < writer->used_count; i++) {
		uint64_t *from = writer->cells[writer->used[i]], *to = writer->spare;

		for (size_t row = 0; row < writer->count; row++)
			to[row] = from[writer->places[row].row];
		writer->cells[writer->used[i]] = to;
		writer->spare = from;
	}
	return true;
}

static struct derived from_text(struct lb_rows_writer *writer, const char *text)
{
	if (!text || !*text)
		return (struct derived){.is_null = true};
	return (struct derived){.value = lb_parquet_index(writer->chunk, (uintptr_t)text, text)};
}

static struct derived from_field(struct lb_rows_writer *writer, enum lb_column column,
				 uint64_t cell)
{
	const struct lb_parquet_column *wanted = writer->chunk->column;
	struct lb_fields fields;
	char address[24];

	if (cell == LB_ABSENT && (column == LB_COL_DURATION || column == LB_COL_ONGOING))
		return (struct derived){.is_null = true};
	writer->scratch.at[column] = cell;
	if (wanted->group)
		lb_task_fields(writer->catalog, cell, &fields);
	else
		lb_column_fields(writer->catalog, &writer->scratch, column, &fields);
	writer->scratch.at[LB_COL_MARK_KIND] = LB_MARK_SPAN;

	const struct lb_named_value *field = fields.count == 1 && !wanted->group
						     ? fields.items
						     : lb_fields_find(&fields, wanted->name);

	if (!field || field->kind == LB_VALUE_NULL)
		return (struct derived){.is_null = true};
	if (field->kind == LB_VALUE_TEXT)
		return from_text(writer, field->text);
	if (field->kind != LB_VALUE_ADDRESS)
		return (struct derived){.value = field->number};
	snprintf(address, sizeof(address), "0x%" PRIx64, field->number);
	return (struct derived){.value = lb_parquet_index(writer->chunk, field->number, address)};
}

static struct derived derive(struct lb_rows_writer *writer, struct lb_column_source source,
			     uint64_t cell)
{
	const struct lb_catalog *catalog = writer->catalog;

	switch (source.from) {
	case LB_FROM_FIELD:
		return from_field(writer, source.cell, cell);
	case LB_FROM_STRING:
		return from_text(writer, lb_get_string(catalog, cell));
	case LB_FROM_COUNTER_UNIT:
		return from_text(
			writer,
			lb_counter_unit_name(lb_counter_kind(lb_get_string(catalog, cell)).unit));
	case LB_FROM_COUNTER_KIND:
		return (struct derived){
			.value = lb_counter_kind(lb_get_string(catalog, cell)).is_level};
	case LB_FROM_STREAM:
		return from_text(writer, lb_stream_schemas[writer->scratch.stream].name);
	case LB_FROM_HOST:
		return from_text(writer, writer->labels->host);
	case LB_FROM_RECORDER:
		return from_text(writer, writer->labels->recorder);
	case LB_FROM_CPU_UNIT:
		return from_text(writer, writer->labels->cpu_unit);
	default:
		return (struct derived){.value = cell};
	}
}

static inline void put_run(struct lb_rows_writer *writer, struct lb_column_source source,
			   uint64_t cell, size_t count)
{
	struct derived *known = &writer->remembered[cell % REMEMBERED];

	if (source.from == LB_FROM_NUMBER) {
		lb_parquet_put(writer->chunk, cell, count);
		return;
	}
	if (!known->is_known || known->cell != cell) {
		*known = derive(writer, source, cell);
		known->cell = cell;
		known->is_known = true;
	}
	if (known->is_null)
		lb_parquet_put_null(writer->chunk, true, count);
	else
		lb_parquet_put(writer->chunk, known->value, count);
}

static void put_runs(struct lb_rows_writer *writer, struct lb_column_source source,
		     const uint64_t *cells, const uint64_t *group, size_t count)
{
	for (size_t row = 0, next; row < count; row = next) {
		for (next = row + 1; next < count && cells[next] == cells[row]; next++)
			;
		if (group && !group[row])
			lb_parquet_put_null(writer->chunk, false, next - row);
		else
			put_run(writer, source, cells[row], next - row);
	}
}

/* Of its function's name or its binary's path, plus one. */
static inline uint32_t index_of_frame(struct lb_rows_writer *writer, lb_id id, bool of_binary)
{
	const struct lb_catalog *catalog = writer->catalog;
	uint32_t *index = &writer->index_of_frame.items[id];

	if (!*index) {
		const struct lb_frame *frame = lb_get_frame(catalog, id);
		lb_id text =
			of_binary ? lb_get_module(catalog, frame->module)->path : frame->function;

		*index = 1 + lb_parquet_index(writer->chunk, text, lb_get_string(catalog, text));
	}
	return *index;
}

static void put_frame(struct lb_rows_writer *writer, enum lb_derivation from, lb_id stack)
{
	lb_id frame = from == LB_FROM_OWN_FUNCTION
			      ? lb_own_frame(&writer->own_frames, writer->catalog, stack)
			      : lb_get_stack(writer->catalog, stack)->frame;

	if (frame)
		lb_parquet_put(writer->chunk,
			       index_of_frame(writer, frame, from == LB_FROM_INNERMOST_BINARY) - 1,
			       1);
	else
		lb_parquet_put_null(writer->chunk, true, 1);
}

/* Neighbouring rows share most of their callers, so a walk stops where it meets the last one. */
static void put_stack(struct lb_rows_writer *writer, lb_id id)
{
	const struct lb_catalog *catalog = writer->catalog;
	struct path *path = &writer->path;
	lb_id fresh[DEEPEST];
	size_t count = 0, start = DEEPEST;

	if (!id && writer->chunk->column->group) {
		lb_parquet_put_null(writer->chunk, true, 1);
		return;
	}
	for (; id && count < DEEPEST; id = lb_get_stack(catalog, id)->caller) {
		size_t known = path->place_of[id % LB_COUNT(path->place_of)];

		if (known >= path->start && known >= count && path->stacks[known] == id) {
			start = known;
			break;
		}
		fresh[count++] = id;
	}
	while (count) {
		id = fresh[--count];
		path->stacks[--start] = id;
		path->indexes[start] =
			index_of_frame(writer, lb_get_stack(catalog, id)->frame, false) - 1;
		path->place_of[id % LB_COUNT(path->place_of)] = start;
	}
	path->start = start;
	lb_parquet_put_list(writer->chunk, path->indexes + start, DEEPEST - start);
}

static void put_frames(struct lb_rows_writer *writer, enum lb_derivation from,
		       const uint64_t *stacks, const uint64_t *group, size_t count)
{
	const struct lb_catalog *catalog = writer->catalog;

	writer->path.start = DEEPEST;
	for (size_t row = 0; row < count; row++) {
		if (row + AHEAD < count)
			__builtin_prefetch(lb_get_stack(catalog, stacks[row + AHEAD]));
		if (group && !group[row])
			lb_parquet_put_null(writer->chunk, false, 1);
		else if (from == LB_FROM_STACK)
			put_stack(writer, stacks[row]);
		else
			put_frame(writer, from, stacks[row]);
	}
}

static struct lb_error *put_column(struct lb_rows_writer *writer, struct lb_parquet_file *file,
				   size_t first, size_t end)
{
	struct lb_column_source source = writer->layout.sources[file->next_column];
	const uint64_t *cells = writer->cells[source.cell] + first;
	const uint64_t *group = source.group_cell ? writer->cells[source.group_cell] + first : NULL;

	LB_TRY(lb_parquet_begin(writer->chunk, file));
	memset(writer->remembered, 0, sizeof(writer->remembered));
	if (source.from >= LB_FROM_STREAM) {
		put_run(writer, source, 0, end - first);
	} else if (source.from >= LB_FROM_STACK) {
		writer->index_of_frame.count = 0;
		if (!lb_vector_extend(&writer->index_of_frame,
				      lb_catalog_count(writer->catalog, LB_TABLE_FRAME)))
			return lb_error_no_memory();
		put_frames(writer, source.from, cells, group, end - first);
	} else {
		put_runs(writer, source, cells, group, end - first);
	}
	return writer->own_frames.failed ? lb_error_no_memory()
					 : lb_parquet_end(writer->chunk, file);
}

struct lb_error *lb_rows_writer_flush(struct lb_rows_writer *writer,
				      struct lb_parquet_file *const *files)
{
	const struct place *places = writer->places;

	LB_TRY(lb_catalog_check(writer->catalog));
	if (!sort_rows(writer))
		return lb_error_no_memory();
	for (size_t first = 0, end = 0; first < writer->count; first = end) {
		size_t part = places[first].key >> PART_SHIFT;

		while (end < writer->count && places[end].key >> PART_SHIFT == part)
			end++;
		for (size_t i = 0; i < writer->layout.count; i++)
			LB_TRY(put_column(writer, files[part], first, end));
	}
	writer->count = 0;
	return NULL;
}
