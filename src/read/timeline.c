#include "read/timeline.h"

#include "base/collections/search.h"

#define FIRST_CAPACITY 1024
#define MAX_ROWS UINT32_MAX

static inline void packed_set(struct lb_packed_column *column, size_t row, uint64_t value)
{
	void *values = column->bytes;

	if (column->width == 8)
		((uint64_t *)values)[row] = value;
	else if (column->width == 4)
		((uint32_t *)values)[row] = value;
	else if (column->width == 2)
		((uint16_t *)values)[row] = value;
	else if (column->width == 1)
		((uint8_t *)values)[row] = value;
}

static inline uint8_t width_of(uint64_t value)
{
	return value > UINT32_MAX ? 8 : value > UINT16_MAX ? 4 : value > UINT8_MAX ? 2 : value > 0;
}

/* Copies a column to another width, and to the `order` of rows unless that is NULL. */
static bool repack(const struct lb_series *series, struct lb_packed_column *column, uint8_t width,
		   const uint32_t *order)
{
	struct lb_packed_column copy = {calloc(series->capacity * width + 1, 1), width,
					column->bias};

	if (!copy.bytes)
		return false;
	for (size_t row = 0; row < series->count; row++)
		packed_set(&copy, row, lb_packed_get(column, order ? order[row] : row));
	free(column->bytes);
	*column = copy;
	return true;
}

static bool grow(struct lb_series *series)
{
	size_t capacity = LB_MAX(series->capacity + series->capacity / 2, FIRST_CAPACITY);

	for (enum lb_column i = 0; i < LB_COLUMN_COUNT; i++) {
		struct lb_packed_column *column = &series->columns[i];

		if (!column->width)
			continue;

		uint8_t *bytes = realloc(column->bytes, capacity * column->width);

		if (!bytes)
			return false;
		column->bytes = bytes;
	}
	series->capacity = capacity;
	return true;
}

static inline bool add_value(struct lb_series *series, enum lb_column name, uint64_t value)
{
	struct lb_packed_column *column = &series->columns[name];

	column->bias = lb_column_schemas[name].type == LB_TYPE_OPTIONAL;
	value += column->bias;
	if (width_of(value) > column->width && !repack(series, column, width_of(value), NULL))
		return false;
	packed_set(column, series->count, value);
	return true;
}

static struct lb_error *add_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_timeline *timeline = LB_CONTAINER_OF(sink, struct lb_timeline, sink);
	const struct lb_stream_schema *schema = &lb_stream_schemas[event->stream];
	struct lb_series *series = &timeline->streams[event->stream];

	if (series->count == MAX_ROWS || (series->count == series->capacity && !grow(series)))
		return lb_error_no_memory();
	for (size_t i = 0; i < schema->column_count; i++)
		if (!add_value(series, schema->columns[i], event->at[schema->columns[i]]))
			return lb_error_no_memory();
	for (uint64_t more = timeline->more_columns; more; more &= more - 1)
		if (!add_value(series, __builtin_ctzll(more), event->at[__builtin_ctzll(more)]))
			return lb_error_no_memory();
	series->count++;
	return NULL;
}

struct lb_sink *lb_timeline_sink(struct lb_timeline *timeline)
{
	timeline->sink.accept = add_event;
	return &timeline->sink;
}

static inline uint64_t time_at(const struct lb_series *series, size_t row)
{
	return lb_packed_get(&series->columns[LB_COL_TIME], row);
}

/* A merge sort that skips halves already in order, as most are: files are nearly sorted. */
static void sort_rows(const struct lb_series *series, uint32_t *rows, size_t count, uint32_t *spare)
{
	size_t half = count / 2;

	if (count < 2)
		return;
	sort_rows(series, rows, half, spare);
	sort_rows(series, rows + half, count - half, spare);
	if (time_at(series, rows[half - 1]) <= time_at(series, rows[half]))
		return;
	memcpy(spare, rows, half * sizeof(*rows));
	for (size_t left = 0, right = half, out = 0; left < half; out++) {
		bool from_right = right < count &&
				  time_at(series, rows[right]) < time_at(series, spare[left]);

		rows[out] = from_right ? rows[right++] : spare[left++];
	}
}

static bool is_sorted(const struct lb_series *series)
{
	for (size_t row = 1; row < series->count; row++)
		if (time_at(series, row - 1) > time_at(series, row))
			return false;
	return true;
}

static struct lb_error *sort_series(struct lb_series *series)
{
	size_t count = series->count;
	LB_AUTOFREE uint32_t *order = calloc(count + count / 2 + 1, sizeof(*order));

	if (!order)
		return lb_error_no_memory();
	for (size_t row = 0; row < count; row++)
		order[row] = row;
	sort_rows(series, order, count, order + count);
	for (enum lb_column i = 0; i < LB_COLUMN_COUNT; i++) {
		struct lb_packed_column *column = &series->columns[i];

		if (column->width && !repack(series, column, column->width, order))
			return lb_error_no_memory();
	}
	return NULL;
}

struct lb_error *lb_timeline_sort(struct lb_timeline *timeline)
{
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (!is_sorted(&timeline->streams[stream]))
			LB_TRY(sort_series(&timeline->streams[stream]));
	return NULL;
}

void lb_timeline_release(struct lb_timeline *timeline)
{
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		for (enum lb_column column = 0; column < LB_COLUMN_COUNT; column++)
			free(timeline->streams[stream].columns[column].bytes);
	*timeline = (struct lb_timeline){0};
}

size_t lb_timeline_count(const struct lb_timeline *timeline)
{
	size_t count = 0;

	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		count += timeline->streams[stream].count;
	return count;
}

struct lb_event lb_timeline_event(const struct lb_timeline *timeline, enum lb_stream stream,
				  size_t row)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[stream];
	struct lb_event event = {stream};

	for (size_t i = 0; i < schema->column_count; i++)
		event.at[schema->columns[i]] =
			lb_series_get(&timeline->streams[stream], row, schema->columns[i]);
	for (uint64_t more = timeline->more_columns; more; more &= more - 1)
		event.at[__builtin_ctzll(more)] =
			lb_series_get(&timeline->streams[stream], row, __builtin_ctzll(more));
	return event;
}

bool lb_timeline_next(const struct lb_timeline *timeline, struct lb_timeline_walk *walk)
{
	enum lb_stream earliest = LB_STREAM_COUNT;
	uint64_t time = 0;

	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		const struct lb_series *series = &timeline->streams[stream];
		size_t row = walk->rows[stream];

		if (row < series->count &&
		    (earliest == LB_STREAM_COUNT || time_at(series, row) < time)) {
			earliest = stream;
			time = time_at(series, row);
		}
	}
	if (earliest == LB_STREAM_COUNT)
		return false;
	walk->event = lb_timeline_event(timeline, earliest, walk->rows[earliest]++);
	return true;
}

size_t lb_series_first_at(const struct lb_series *series, uint64_t time)
{
	return LB_COUNT_BEFORE(series->count, i, time_at(series, i) < time);
}
