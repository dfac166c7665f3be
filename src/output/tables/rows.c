#include "output/tables/rows.h"

#include <sys/resource.h>

#include "base/collections/radix_sort.h"
#include "base/parallel.h"
#include "model/weight.h"

#define WAITING_BYTES (10 * LB_MIB) /* of cells */
#define WORKERS 2
#define FEWEST_TO_SHARE 40000
#define LOWEST_PRIORITY 19

struct place {
	uint64_t key; /* the part, the container, and the order in that */
	uint64_t row;
};

#define PART_SHIFT 52

struct lb_rows_writer {
	struct lb_sorted_rows rows;
	size_t count, capacity;
	unsigned used[LB_CELL_COUNT], used_count;
	uint64_t *spare;
	struct place *places;

	/* Each makes a row group of the rows from its bound to the next. */
	struct lb_column_maker *makers[WORKERS];
	size_t bounds[WORKERS + 1];
};

struct lb_error *lb_rows_writer_new(const struct lb_catalog *catalog, enum lb_stream stream,
				    const struct lb_table_labels *labels,
				    struct lb_rows_writer **result)
{
	LB_OWNED(lb_rows_writer) writer = calloc(1, sizeof(*writer));
	bool is_used[LB_CELL_COUNT] = {0};

	if (!writer)
		return lb_error_no_memory();
	writer->rows.catalog = catalog;
	writer->rows.labels = labels;
	writer->rows.stream = stream;
	LB_TRY(lb_lay_out_table(stream, &writer->rows.layout));
	for (size_t i = 0; i < writer->rows.layout.count; i++)
		is_used[writer->rows.layout.sources[i].cell] = true;
	for (unsigned cell = 0; cell < LB_CELL_COUNT; cell++)
		if (is_used[cell])
			writer->used[writer->used_count++] = cell;
	writer->capacity = WAITING_BYTES / sizeof(uint64_t) / writer->used_count;
	writer->places = malloc(writer->capacity * sizeof(*writer->places));
	writer->spare = malloc(writer->capacity * sizeof(uint64_t));
	if (!writer->places || !writer->spare)
		return lb_error_no_memory();
	for (size_t i = 0; i < writer->used_count; i++)
		if (!(writer->rows.cells[writer->used[i]] =
			      malloc(writer->capacity * sizeof(uint64_t))))
			return lb_error_no_memory();
	*result = LB_STEAL(writer);
	return NULL;
}

void lb_rows_writer_free(struct lb_rows_writer *writer)
{
	if (!writer)
		return;
	for (size_t i = 0; i < LB_CELL_COUNT; i++)
		free(writer->rows.cells[i]);
	free(writer->spare);
	free(writer->places);
	for (size_t i = 0; i < WORKERS; i++)
		lb_column_maker_free(writer->makers[i]);
	free(writer);
}

const struct lb_parquet_column *lb_rows_writer_columns(const struct lb_rows_writer *writer,
						       size_t *count)
{
	*count = writer->rows.layout.count;
	return writer->rows.layout.columns;
}

static void set(struct lb_rows_writer *writer, unsigned cell, uint64_t value)
{
	if (writer->rows.cells[cell])
		writer->rows.cells[cell][writer->count] = value;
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

/* Readings of one counter differ little. A thread's waits are alike, but its samples are not. */
static uint32_t order_in_container(const struct lb_event *event)
{
	if (lb_stream_schemas[event->stream].is_readings)
		return event->at[LB_COL_TASK] << 16 ^ event->at[LB_COL_NAME];
	if (event->at[LB_COL_STACK] && !lb_stream_lasts(event->stream))
		return event->at[LB_COL_STACK];
	return event->at[LB_COL_TASK];
}

bool lb_rows_writer_add(struct lb_rows_writer *writer, const struct lb_event *event,
			const struct lb_row *row)
{
	uint64_t task = event->at[LB_COL_TASK];
	uint64_t container = lb_get_task(writer->rows.catalog, task)->container % (1 << 20);

	for (size_t i = 0; i < writer->used_count && writer->used[i] < LB_COLUMN_COUNT; i++)
		writer->rows.cells[writer->used[i]][writer->count] = event->at[writer->used[i]];
	set(writer, LB_COL_TIME, row->time / LB_MICROSECOND);
	if (lb_stream_lasts(event->stream))
		add_share(writer, event, row);
	else
		set(writer, LB_COL_STANDS_FOR, lb_event_count(event));
	writer->places[writer->count] = (struct place){
		(uint64_t)row->part << PART_SHIFT | container << 32 | order_in_container(event),
		writer->count};
	return ++writer->count == writer->capacity;
}

static bool sort_rows(struct lb_rows_writer *writer)
{
	if (!lb_radix_sort(writer->places, writer->count, sizeof(struct place), sizeof(uint64_t)))
		return false;
	for (size_t i = 0; i < writer->used_count; i++) {
		uint64_t *from = writer->rows.cells[writer->used[i]], *to = writer->spare;

		for (size_t row = 0; row < writer->count; row++)
			to[row] = from[writer->places[row].row];
		writer->rows.cells[writer->used[i]] = to;
		writer->spare = from;
	}
	return true;
}

static struct lb_error *make_group(void *context, size_t worker, size_t piece)
{
	struct lb_rows_writer *writer = context;

	if (!writer->makers[piece])
		LB_TRY(lb_column_maker_new(&writer->rows, &writer->makers[piece]));
	return lb_make_columns(writer->makers[piece], writer->bounds[piece],
			       writer->bounds[piece + 1]);
}

static struct lb_error *write_rows(struct lb_rows_writer *writer, struct lb_parquet_file *file,
				   size_t first, size_t end)
{
	size_t pieces = end - first < FEWEST_TO_SHARE ? 1 : WORKERS;
	/* The recorder's export shares its CPU quota, which two threads would use up. */
	bool is_modest = getpriority(PRIO_PROCESS, 0) == LOWEST_PRIORITY;

	for (size_t i = 0; i <= pieces; i++)
		writer->bounds[i] = first + (end - first) * i / pieces;
	LB_TRY(lb_in_parallel(make_group, writer, pieces, is_modest ? 1 : pieces));
	for (size_t i = 0; i < pieces; i++)
		LB_TRY(lb_parquet_write(file, lb_column_maker_group(writer->makers[i])));
	return NULL;
}

struct lb_error *lb_rows_writer_flush(struct lb_rows_writer *writer,
				      struct lb_parquet_file *const *files)
{
	const struct place *places = writer->places;

	LB_TRY(lb_catalog_check(writer->rows.catalog));
	if (!sort_rows(writer))
		return lb_error_no_memory();
	for (size_t first = 0, end = 0; first < writer->count; first = end) {
		size_t part = places[first].key >> PART_SHIFT;

		while (end < writer->count && places[end].key >> PART_SHIFT == part)
			end++;
		LB_TRY(write_rows(writer, files[part], first, end));
	}
	writer->count = 0;
	return NULL;
}
