/* An event is a stream and some columns, each a 64-bit number. stream.h says which, and why. */
#pragma once

#include "model/range.h"
#include "model/stream.h"

#define LB_MAX_STACK_DEPTH 1024

struct lb_event {
	enum lb_stream stream;
	uint64_t at[LB_COLUMN_COUNT]; /* 0 in the columns that the stream lacks */
};

/* Only a reader that asks for it gets such a stack: the file's own number, and this bit. */
#define LB_DEFERRED_STACK ((uint64_t)1 << 32)

static inline uint64_t lb_event_end(const struct lb_event *event)
{
	uint64_t end = event->at[LB_COL_TIME] + event->at[LB_COL_DURATION];

	return end < event->at[LB_COL_TIME] ? UINT64_MAX : end;
}

static inline struct lb_range lb_event_range(const struct lb_event *event)
{
	return (struct lb_range){event->at[LB_COL_TIME], lb_event_end(event)};
}

/* Whether it has a duration, if only of 0. Of the marks, only a span does. */
bool lb_event_lasts(const struct lb_event *event);

/* Where events go. Embed one in a struct and get back to that with LB_CONTAINER_OF. */
struct lb_sink {
	struct lb_error *(*accept)(struct lb_sink *sink, const struct lb_event *event);
};

static inline struct lb_error *lb_sink_put(struct lb_sink *sink, const struct lb_event *event)
{
	return sink->accept(sink, event);
}

static inline bool lb_event_overlaps(const struct lb_event *event, struct lb_range range)
{
	return event->at[LB_COL_TIME] <= range.until && lb_event_end(event) >= range.since;
}

/* Something that was not recorded. */
struct lb_gap {
	enum lb_stream stream; /* LB_STREAM_COUNT for all of them */
	struct lb_range range;
	const char *reason; /* a few fixed words, without any name in them */
	uint64_t count;	    /* events lost, or LB_ABSENT */
	uint64_t cpu;	    /* or LB_ABSENT */
	lb_id task;	    /* where the loss was one task's or container's */
};

struct lb_event lb_gap_event(struct lb_catalog *catalog, const struct lb_gap *gap);
/* Whether a gap stands for a loss in one of `streams`. */
bool lb_gap_affects(const struct lb_catalog *catalog, const struct lb_event *gap, uint32_t streams);
