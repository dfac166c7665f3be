/*
 * Events held in memory, each stream in order of time. A column takes only the bytes that its
 * largest value needs, so a CPU sample costs about 20.
 */
#pragma once

#include "model/event.h"

struct lb_packed_column {
	uint8_t *bytes;
	uint8_t width; /* 0, 1, 2, 4 or 8 bytes a value */
	uint8_t bias;  /* added on the way in, so that LB_ABSENT is small */
};

/* The events of one stream. */
struct lb_series {
	size_t count;
	size_t capacity;
	struct lb_packed_column columns[LB_COLUMN_COUNT];
};

/* All zeroes is empty. */
struct lb_timeline {
	struct lb_series streams[LB_STREAM_COUNT];
	struct lb_sink sink;
	uint64_t more_columns; /* optional: a set to keep besides each stream's own */
};

/* Add events, then sort. Those of one time keep their order. */
struct lb_sink *lb_timeline_sink(struct lb_timeline *timeline);
struct lb_error *lb_timeline_sort(struct lb_timeline *timeline);
void lb_timeline_release(struct lb_timeline *timeline);

size_t lb_timeline_count(const struct lb_timeline *timeline);
struct lb_event lb_timeline_event(const struct lb_timeline *timeline, enum lb_stream stream,
				  size_t row);

/* A walk through all streams in order of time. All zeroes is the start. */
struct lb_timeline_walk {
	struct lb_event event;
	size_t rows[LB_STREAM_COUNT];
};

/* Moves on to the next event; false at the end. */
bool lb_timeline_next(const struct lb_timeline *timeline, struct lb_timeline_walk *walk);

#define lb_timeline_for_each(walk, timeline)                                                       \
	for (struct lb_timeline_walk walk = {0}; lb_timeline_next(timeline, &walk);)

/* The first row that starts at `time` or later; the count where there is none. */
size_t lb_series_first_at(const struct lb_series *series, uint64_t time);

static inline uint64_t lb_packed_get(const struct lb_packed_column *column, size_t row)
{
	const void *values = column->bytes;

	switch (column->width) {
	case 1:
		return ((const uint8_t *)values)[row];
	case 2:
		return ((const uint16_t *)values)[row];
	case 4:
		return ((const uint32_t *)values)[row];
	case 8:
		return ((const uint64_t *)values)[row];
	default:
		return 0;
	}
}

/* 0 in a column that the stream lacks. */
static inline uint64_t lb_series_get(const struct lb_series *series, size_t row,
				     enum lb_column column)
{
	return lb_packed_get(&series->columns[column], row) - series->columns[column].bias;
}
