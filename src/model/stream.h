/*
 * What each stream means, as a row of data.
 *
 * The codec, the history and every reading command work from the row, so a new stream is a name in
 * this enum, a row in stream.c and a source that makes its events. Only code that is about one
 * stream may name it: its source, its detector, its own view. The exception is the gap stream,
 * which reports on all the others.
 *
 * The trap is a default that leaks. What a row leaves out is therefore off: the stream is hidden
 * from tenants, and from whatever is not in `uses`. Files know streams by name, so their order is
 * free.
 */
#pragma once

#include "model/column.h"

enum lb_stream {
	LB_STREAM_CPU,
	LB_STREAM_WAIT,
	LB_STREAM_FAULT,
	LB_STREAM_MARK,
	LB_STREAM_COUNTER,
	LB_STREAM_EVENT,
	LB_STREAM_GAP,
	LB_STREAM_REGION,
	LB_STREAM_PROCESS,
	LB_STREAM_LIFECYCLE,
	LB_STREAM_MEMORY,
	LB_STREAM_DISK,
	LB_STREAM_NETWORK,
	LB_STREAM_COUNT
};

/* A set of streams has one bit for each. */
#define LB_STREAM_BIT(stream) (1u << (stream))
#define LB_ALL_STREAMS (LB_STREAM_BIT(LB_STREAM_COUNT) - 1)
#define LB_GAP_BIT LB_STREAM_BIT(LB_STREAM_GAP)
/* For a command that takes one stream, where the user names none. */
#define LB_DEFAULT_STREAM LB_STREAM_CPU

/* What an event adds to a sum. */
enum lb_weight {
	LB_WEIGHS_NOTHING,  /* events are only counted */
	LB_WEIGHS_CPU_TIME, /* its weight column: nanoseconds, or cycles where the meta says so */
	LB_WEIGHS_COUNT,    /* its weight column: how many the sample stands for */
	LB_WEIGHS_DURATION, /* the selected part of its duration, in nanoseconds */
	LB_WEIGHS_BYTES,    /* its weight column */
};

/* How the archive makes room among a stream's older events. */
enum lb_thin_by {
	LB_THIN_LAST,	 /* they are rare, and go only once their tenant has nothing else to lose */
	LB_THIN_SAMPLES, /* fewer events, with larger weights */
	LB_THIN_LASTING, /* the same, but one that is unusually long stays whole */
	LB_THIN_SUMS,	 /* events that differ only in time and amounts are added up */
	LB_THIN_READINGS, /* fewer readings of each level or counter */
	LB_THIN_CENSUSES, /* fewer censuses, each of them whole */
};

/* info, report, events, extract and traces take every stream; other exports, those with stacks. */
enum lb_stream_use {
	LB_USE_DIFF = 1,
	LB_USE_EXPLAIN = 2,
	LB_USE_HTML = 4,
	LB_USE_METRICS = 8,  /* its totals are served to whoever asks */
	LB_USE_SUMMARY = 16, /* the line about a saved snapshot counts it after the CPU samples */
};

struct lb_stream_schema {
	const char *name;
	const char *summary;	       /* one line, for the reference */
	const enum lb_column *columns; /* LB_COL_TIME is always first; a stack needs a weight */
	size_t column_count;
	uint64_t tenant_columns; /* the set that a tenant may see; without any, nothing of it */
	unsigned history_share;	 /* of the history's bytes, relative to the other streams' */
	unsigned uses;		 /* of enum lb_stream_use */

	const char *noun;    /* for its events, in the plural; NULL for samples */
	const char *counted; /* with LB_WEIGHS_COUNT: what, in the plural */
	const char *caveat;  /* optional: what a report's title must add */
	const char *keys;    /* what a report groups by, after the container */
	enum lb_weight weighs;
	enum lb_thin_by thinning;

	bool mixes_names;      /* events of different names count different things */
	bool is_readings;      /* its values are levels, each of which holds until the next */
	bool is_census;	       /* a process's events of one time replace its earlier ones */
	bool task_is_optional; /* an event may be about a whole container, or about no task */
	/* These two are optional. */
	enum lb_column label;	 /* names an event in a trace, in place of LB_COL_NAME */
	enum lb_column identity; /* tells apart a thread's events of one time and name */
};

extern const struct lb_stream_schema lb_stream_schemas[LB_STREAM_COUNT];

/* LB_STREAM_COUNT for a stream that this release does not know. */
enum lb_stream lb_stream_named(const char *name);
bool lb_stream_has(enum lb_stream stream, enum lb_column column);
uint32_t lb_streams_with(enum lb_column column);
uint32_t lb_streams_for(enum lb_stream_use use);

struct lb_stream_names {
	char text[32 * LB_STREAM_COUNT];
};

/* "cpu, wait or gap", for the `conjunction` "or". */
struct lb_stream_names lb_name_streams(uint32_t streams, const char *conjunction);
