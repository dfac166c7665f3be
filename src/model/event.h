/*
 * An event is a stream and some columns, each a 64-bit number. Two tables say what the columns
 * mean and which ones each stream has; the codec and the outputs work from those tables, and files
 * know streams and columns by name. So a new stream or column is a new row in event.c.
 */
#pragma once

#include "model/catalog.h"
#include "model/range.h"

#define LB_MAX_STACK_DEPTH 1024

enum lb_stream {
	LB_STREAM_CPU,
	LB_STREAM_WAIT,
	LB_STREAM_FAULT,
	LB_STREAM_MARK,
	LB_STREAM_COUNTER,
	LB_STREAM_EVENT,
	LB_STREAM_GAP,
	LB_STREAM_REGION,
	LB_STREAM_COUNT
};

/* A set of streams has one bit for each. */
#define LB_STREAM_BIT(stream) (1u << (stream))
#define LB_ALL_STREAMS (LB_STREAM_BIT(LB_STREAM_COUNT) - 1)

enum lb_column {
	LB_COL_TIME, /* the start, for what has a duration */
	LB_COL_DURATION,
	LB_COL_TASK,
	LB_COL_CPU,
	LB_COL_WEIGHT, /* the sample's period */
	LB_COL_STACK,
	LB_COL_STACK_END,
	LB_COL_ONGOING, /* it had not ended at the snapshot */

	LB_COL_STATE,
	LB_COL_CAUSE,
	LB_COL_OTHER_TASK, /* the waker, or whoever had the CPU, where the cause is LB_CAUSE_TASK */

	LB_COL_ADDRESS,
	LB_COL_PAGE_SIZE,
	LB_COL_CODE_PAGE_SIZE,
	LB_COL_MAPPING,

	LB_COL_NAME,
	LB_COL_VALUE,
	LB_COL_MARK_KIND,

	LB_COL_SOURCE,
	LB_COL_DEVICE,
	LB_COL_PORT,

	LB_COL_LOST_STREAM, /* a stream's name; none where every stream is affected */
	LB_COL_REASON,
	LB_COL_LOST_COUNT,

	LB_COL_SIZE, /* these are explained in region.h */
	LB_COL_BACKING,
	LB_COL_BASIS,
	LB_COL_THP,
	LB_COL_SMALL_BYTES,
	LB_COL_HUGE_BYTES,
	LB_COL_HUGE_PAGE_SIZE,
	LB_COLUMN_COUNT
};

enum lb_stack_end {
	LB_END_UNKNOWN,
	LB_END_ROOT,	       /* the thread's first frame */
	LB_END_STACK_COPY,     /* the copy of the stack ran out */
	LB_END_NO_UNWIND_INFO, /* the binary does not say how to leave this frame */
	LB_END_NO_BINARY,      /* the mapped file could not be read */
	LB_END_UNMAPPED,       /* an address in no known mapping */
	LB_END_BAD_FRAME,      /* the rules gave a frame that cannot be right */
	LB_END_TOO_DEEP,
	LB_END_FRAME_POINTERS, /* a chain of frame pointers stopped before the first frame */
	LB_END_NO_USER_STACK,  /* none was taken, or the task is inside exec or exit */
	LB_END_UNSUPPORTED,    /* an architecture that the unwinder does not know */
};

enum lb_wait_state {
	LB_WAIT_SLEEPING,
	LB_WAIT_IO,
	LB_WAIT_RUNNABLE,
};

/* Who ended a sleep, or what kept a runnable thread from a CPU. */
enum lb_wait_cause {
	LB_CAUSE_UNKNOWN,
	LB_CAUSE_TASK,
	LB_CAUSE_OUTSIDE,   /* a task beyond the recorded scope */
	LB_CAUSE_INTERRUPT, /* a timer or a device */
	LB_CAUSE_QUOTA,	    /* its own cgroup's CPU limit */
};

enum lb_mark_kind {
	LB_MARK_POINT,
	LB_MARK_SPAN,
	LB_MARK_TRIGGER,
};

enum lb_backing {
	LB_BACKING_ANONYMOUS,
	LB_BACKING_SHARED, /* shared memory, or a file on tmpfs */
	LB_BACKING_FILE,
	LB_BACKING_HUGETLB,
};

/* Where a region's figures come from. */
enum lb_basis {
	LB_BASIS_MMAP, /* the record of its mapping, which has none */
	LB_BASIS_SMAPS,
	LB_BASIS_PAGEMAP, /* an estimate from a part of its pages */
};

/* Whether a region may have transparent huge pages. */
enum lb_thp_state {
	LB_THP_UNKNOWN,
	LB_THP_ELIGIBLE,
	LB_THP_INELIGIBLE,
	LB_THP_ADVISED_IN_VAIN, /* MADV_HUGEPAGE, but ineligible */
	LB_THP_REFUSED,		/* MADV_NOHUGEPAGE */
	LB_THP_PROCESS_REFUSED, /* PR_SET_THP_DISABLE */
};

/* The value of an optional column that has none. */
#define LB_ABSENT UINT64_MAX

struct lb_event {
	enum lb_stream stream;
	uint64_t at[LB_COLUMN_COUNT]; /* 0 in the columns that the stream lacks */
};

static inline uint64_t lb_event_end(const struct lb_event *event)
{
	uint64_t end = event->at[LB_COL_TIME] + event->at[LB_COL_DURATION];

	return end < event->at[LB_COL_TIME] ? UINT64_MAX : end;
}

enum lb_column_type {
	LB_TYPE_NUMBER,
	LB_TYPE_OPTIONAL, /* a number, or LB_ABSENT */
	LB_TYPE_ADDRESS,
	LB_TYPE_FLAG,
	LB_TYPE_CHOICE,
	LB_TYPE_REFERENCE, /* an id in the catalog */
};

struct lb_column_schema {
	const char *name;
	enum lb_column_type type;
	enum lb_table target;	    /* of a reference */
	const char *const *choices; /* of a choice; ends with NULL */
};

struct lb_stream_schema {
	const char *name;
	const enum lb_column *columns; /* LB_COL_TIME is always first */
	size_t column_count;
};

extern const struct lb_column_schema lb_column_schemas[LB_COLUMN_COUNT];
extern const struct lb_stream_schema lb_stream_schemas[LB_STREAM_COUNT];

/* LB_STREAM_COUNT for a stream that this release does not know. */
enum lb_stream lb_stream_named(const char *name);

/* "unknown" for a value from a later release. */
const char *lb_choice_name(enum lb_column column, uint64_t value);
bool lb_stream_has(enum lb_stream stream, enum lb_column column);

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
