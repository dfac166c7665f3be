#include "output/tables/columns.h"

#include <inttypes.h>
#include <stdio.h>

#include "analyze/own_frame.h"
#include "model/counter.h"

#define REMEMBERED 4096
#define DEEPEST LB_PARQUET_LONGEST_LIST
#define AHEAD 16

/* A column's value for one value of its cell. */
struct derived {
	uint64_t cell;
	uint64_t value; /* as lb_parquet_put() takes it */
	bool is_known, is_null;
};

/* The stack of the row before, which fills the arrays from `start` to their end. */
struct path {
	size_t start;
	lb_id stacks[DEEPEST];
	uint64_t indexes[DEEPEST];
	uint16_t place_of[4096]; /* a guess, by a stack's low bits */
};

struct lb_column_maker {
	const struct lb_sorted_rows *rows;
	struct lb_parquet_group group;
	struct lb_event scratch;
	struct lb_own_frames own_frames;

	/* Of one column. Indexes are plus one. */
	LB_VECTOR(uint32_t) index_of_frame;
	struct lb_map index_of_text;
	struct path path;
	struct derived remembered[REMEMBERED];
};

struct lb_error *lb_column_maker_new(const struct lb_sorted_rows *rows,
				     struct lb_column_maker **maker)
{
	*maker = calloc(1, sizeof(**maker));
	if (!*maker)
		return lb_error_no_memory();
	(*maker)->rows = rows;
	(*maker)->scratch = lb_fullest_event(rows->stream);
	return NULL;
}

void lb_column_maker_free(struct lb_column_maker *maker)
{
	if (!maker)
		return;
	lb_parquet_group_release(&maker->group);
	lb_own_frames_release(&maker->own_frames);
	lb_vector_release(&maker->index_of_frame);
	lb_map_release(&maker->index_of_text);
	free(maker);
}

struct lb_parquet_group *lb_column_maker_group(struct lb_column_maker *maker)
{
	return &maker->group;
}

static struct derived from_text(struct lb_column_maker *maker, const char *text)
{
	if (!text || !*text)
		return (struct derived){.is_null = true};
	return (struct derived){.value = lb_parquet_index(&maker->group, (uintptr_t)text, text)};
}

static struct derived from_field(struct lb_column_maker *maker, enum lb_column column,
				 uint64_t cell)
{
	const struct lb_parquet_column *wanted = maker->group.column;
	struct lb_fields fields;
	char address[24];

	if (cell == LB_ABSENT && (column == LB_COL_DURATION || column == LB_COL_ONGOING))
		return (struct derived){.is_null = true};
	maker->scratch.at[column] = cell;
	if (wanted->within)
		lb_task_fields(maker->rows->catalog, cell, &fields);
	else
		lb_column_fields(maker->rows->catalog, &maker->scratch, column, &fields);
	maker->scratch.at[LB_COL_MARK_KIND] = LB_MARK_SPAN;

	const struct lb_named_value *field = fields.count == 1 && !wanted->within
						     ? fields.items
						     : lb_fields_find(&fields, wanted->name);

	if (!field || field->kind == LB_VALUE_NULL)
		return (struct derived){.is_null = true};
	if (field->kind == LB_VALUE_TEXT)
		return from_text(maker, field->text);
	if (field->kind != LB_VALUE_ADDRESS)
		return (struct derived){.value = field->number};
	snprintf(address, sizeof(address), "0x%" PRIx64, field->number);
	return (struct derived){.value = lb_parquet_index(&maker->group, field->number, address)};
}

static struct derived derive(struct lb_column_maker *maker, struct lb_column_source source,
			     uint64_t cell)
{
	const struct lb_catalog *catalog = maker->rows->catalog;

	switch (source.from) {
	case LB_FROM_FIELD:
		return from_field(maker, source.cell, cell);
	case LB_FROM_STRING:
		return from_text(maker, lb_get_string(catalog, cell));
	case LB_FROM_COUNTER_UNIT:
		return from_text(
			maker,
			lb_counter_unit_name(lb_counter_kind(lb_get_string(catalog, cell)).unit));
	case LB_FROM_COUNTER_KIND:
		return (struct derived){
			.value = lb_counter_kind(lb_get_string(catalog, cell)).is_level};
	case LB_FROM_STREAM:
		return from_text(maker, lb_stream_schemas[maker->scratch.stream].name);
	case LB_FROM_HOST:
		return from_text(maker, maker->rows->labels->host);
	case LB_FROM_RECORDER:
		return from_text(maker, maker->rows->labels->recorder);
	case LB_FROM_CPU_UNIT:
		return from_text(maker, maker->rows->labels->cpu_unit);
	default:
		return (struct derived){.value = cell};
	}
}

static inline void put_run(struct lb_column_maker *maker, struct lb_column_source source,
			   uint64_t cell, size_t count)
{
	struct derived *known = &maker->remembered[cell % REMEMBERED];

	if (!known->is_known || known->cell != cell) {
		*known = derive(maker, source, cell);
		known->cell = cell;
		known->is_known = true;
	}
	if (known->is_null)
		lb_parquet_put_null(&maker->group, true, count);
	else
		lb_parquet_put(&maker->group, known->value, count);
}

static void put_runs(struct lb_column_maker *maker, struct lb_column_source source,
		     const uint64_t *cells, const uint64_t *within, size_t count)
{
	for (size_t row = 0, next; row < count; row = next) {
		for (next = row + 1; next < count && cells[next] == cells[row]; next++)
			;
		if (within && !within[row])
			lb_parquet_put_null(&maker->group, false, next - row);
		else
			put_run(maker, source, cells[row], next - row);
	}
}

/* Of its function's name or its binary's path, plus one. */
static inline uint32_t index_of_frame(struct lb_column_maker *maker, lb_id id, bool of_binary)
{
	const struct lb_catalog *catalog = maker->rows->catalog;
	uint32_t *index = &maker->index_of_frame.items[id];

	if (!*index) {
		const struct lb_frame *frame = lb_get_frame(catalog, id);
		lb_id text =
			of_binary ? lb_get_module(catalog, frame->module)->path : frame->function;

		*index = lb_map_get(&maker->index_of_text, text);
		if (!*index) {
			*index = 1 +
				 lb_parquet_add_word(&maker->group, lb_get_string(catalog, text));
			maker->group.failed |= !lb_map_put(&maker->index_of_text, text, *index);
		}
	}
	return *index;
}

static void put_frame(struct lb_column_maker *maker, enum lb_derivation from, lb_id stack)
{
	lb_id frame = from == LB_FROM_OWN_FUNCTION
			      ? lb_own_frame(&maker->own_frames, maker->rows->catalog, stack)
			      : lb_get_stack(maker->rows->catalog, stack)->frame;

	if (frame)
		lb_parquet_put(&maker->group,
			       index_of_frame(maker, frame, from == LB_FROM_INNERMOST_BINARY) - 1,
			       1);
	else
		lb_parquet_put_null(&maker->group, true, 1);
}

/* Neighbouring rows share most of their callers, so a walk stops where it meets the last one. */
static void put_stack(struct lb_column_maker *maker, lb_id id)
{
	const struct lb_catalog *catalog = maker->rows->catalog;
	struct path *path = &maker->path;
	lb_id fresh[DEEPEST];
	size_t count = 0, start = DEEPEST;

	if (!id && maker->group.column->within) {
		lb_parquet_put_null(&maker->group, true, 1);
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
			index_of_frame(maker, lb_get_stack(catalog, id)->frame, false) - 1;
		path->place_of[id % LB_COUNT(path->place_of)] = start;
	}
	path->start = start;
	lb_parquet_put_list(&maker->group, path->indexes + start, DEEPEST - start);
}

static inline void prefetch_next(const struct lb_column_maker *maker, enum lb_derivation from,
				 lb_id id)
{
	const struct lb_stack *stack = lb_get_stack(maker->rows->catalog, id);

	__builtin_prefetch(&maker->index_of_frame.items[stack->frame]);
	if (from == LB_FROM_STACK)
		__builtin_prefetch(lb_get_stack(maker->rows->catalog, stack->caller));
	else if (from == LB_FROM_OWN_FUNCTION && id < maker->own_frames.of_stack.count)
		__builtin_prefetch(&maker->own_frames.of_stack.items[id]);
}

static void put_frames(struct lb_column_maker *maker, enum lb_derivation from,
		       const uint64_t *stacks, const uint64_t *within, size_t count)
{
	const struct lb_catalog *catalog = maker->rows->catalog;

	maker->path.start = DEEPEST;
	for (size_t row = 0; row < count; row++) {
		if (row + AHEAD < count)
			__builtin_prefetch(lb_get_stack(catalog, stacks[row + AHEAD]));
		if (row + AHEAD / 2 < count)
			prefetch_next(maker, from, stacks[row + AHEAD / 2]);
		if (within && !within[row])
			lb_parquet_put_null(&maker->group, false, 1);
		else if (from == LB_FROM_STACK)
			put_stack(maker, stacks[row]);
		else
			put_frame(maker, from, stacks[row]);
	}
}

static struct lb_error *put_column(struct lb_column_maker *maker, struct lb_column_source source,
				   size_t first, size_t count)
{
	const struct lb_sorted_rows *rows = maker->rows;
	const uint64_t *cells = rows->cells[source.cell] + first;
	const uint64_t *within = source.group_cell ? rows->cells[source.group_cell] + first : NULL;

	memset(maker->remembered, 0, sizeof(maker->remembered));
	if (source.from == LB_FROM_NUMBER) {
		lb_parquet_put_each(&maker->group, cells, count);
	} else if (source.from >= LB_FROM_STREAM) {
		put_run(maker, source, 0, count);
	} else if (source.from >= LB_FROM_STACK) {
		maker->index_of_frame.count = 0;
		lb_map_clear(&maker->index_of_text);
		if (!lb_vector_extend(&maker->index_of_frame,
				      lb_catalog_count(rows->catalog, LB_TABLE_FRAME)))
			return lb_error_no_memory();
		put_frames(maker, source.from, cells, within, count);
	} else {
		put_runs(maker, source, cells, within, count);
	}
	return maker->own_frames.failed ? lb_error_no_memory() : NULL;
}

struct lb_error *lb_make_columns(struct lb_column_maker *maker, size_t first, size_t end)
{
	const struct lb_table_layout *layout = &maker->rows->layout;

	for (size_t i = 0; i < layout->count; i++) {
		LB_TRY(lb_parquet_begin(&maker->group, &layout->columns[i]));
		LB_TRY(put_column(maker, layout->sources[i], first, end - first));
		LB_TRY(lb_parquet_end(&maker->group));
	}
	return NULL;
}
