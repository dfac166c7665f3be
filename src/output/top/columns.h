/* The tables that `lookback top` has, and their columns. */
#pragma once

#include "model/stream.h"

enum lb_top_column {
	LB_TOP_END, /* of a list */
	LB_TOP_CONTAINER,
	LB_TOP_CPU,
	LB_TOP_TREND,
	LB_TOP_QUEUED,
	LB_TOP_THROTTLED,
	LB_TOP_MEMORY,
	LB_TOP_LIMIT,
	LB_TOP_MEMORY_STALL,
	LB_TOP_OOM_KILLS,
	LB_TOP_DISK,
	LB_TOP_LATENCY,
	LB_TOP_NETWORK_ERRORS,
	LB_TOP_EXECS,
	LB_TOP_FAILED_EXITS,
	LB_TOP_HOTTEST,
	LB_TOP_HOTTEST_SHARE,

	LB_TOP_PROCESS,
	LB_TOP_THREAD,
	LB_TOP_IO_WAIT,
	LB_TOP_FUNCTION,
	LB_TOP_SHARE,
	LB_TOP_KERNEL,
	LB_TOP_INNERMOST,
	LB_TOP_LONGEST_WAIT,
	LB_TOP_WAITS,
	LB_TOP_STATE,
	LB_TOP_TARGET,
	LB_TOP_PEER,
	LB_TOP_CALL,
	LB_TOP_RESIDENT,
	LB_TOP_BACKING,
	LB_TOP_DEVICE,
	LB_TOP_DIRECTION,
	LB_TOP_OPERATIONS,
	LB_TOP_SLOWEST,
	LB_TOP_ERROR,
	LB_TOP_REASON,
	LB_TOP_PROGRAM,
	LB_TOP_EXITS,
	LB_TOP_COLUMN_COUNT
};

#define LB_TOP_BIT(column) ((uint64_t)1 << (column))
_Static_assert(LB_TOP_COLUMN_COUNT <= 64, "a set of columns fits a word");

enum lb_top_unit {
	LB_TOP_TEXT,
	LB_TOP_SPARKS,
	LB_TOP_PERCENT,
	LB_TOP_BYTES,
	LB_TOP_DURATION,
	LB_TOP_COUNT,
};

struct lb_top_column_schema {
	const char *key; /* in JSON and CSV; NULL where only people see it */
	const char *title;
	enum lb_top_unit unit;
	unsigned priority; /* where not all fit, those with the highest number go first */
	uint32_t streams;  /* that it may be made from */
	double alarming;   /* a value from which it is marked; 0 for none */
	const char *help;  /* for those of the containers' table */
};

extern const struct lb_top_column_schema lb_top_columns[LB_TOP_COLUMN_COUNT];

/* All but the first are about one container. */
enum lb_top_tab {
	LB_TAB_CONTAINERS,
	LB_TAB_PROCESSES,
	LB_TAB_THREADS,
	LB_TAB_FUNCTIONS,
	LB_TAB_WAITS,
	LB_TAB_MEMORY,
	LB_TAB_DISKS,
	LB_TAB_NETWORK,
	LB_TAB_EXECS,
	LB_TAB_COUNT
};

struct lb_top_tab_schema {
	const char *title;
	const char *if_empty;
	enum lb_stream stream; /* without which it has nothing to show */
	enum lb_top_column sorted_by;
	enum lb_top_column columns[LB_TOP_COLUMN_COUNT];
};

extern const struct lb_top_tab_schema lb_top_tabs[LB_TAB_COUNT];

#define lb_top_for_each_column(column, tab)                                                        \
	for (const enum lb_top_column *column = lb_top_tabs[tab].columns; *column; column++)
