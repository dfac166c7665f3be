/*
 * The columns that events are made of. Each is a 64-bit number, and its row in column.c says how to
 * read that. Streams share a column wherever they mean the same by it. Files know columns by name.
 */
#pragma once

#include "model/catalog.h"

enum lb_column {
	LB_COL_TIME,
	LB_COL_DURATION,
	LB_COL_TASK,
	LB_COL_CPU,
	LB_COL_WEIGHT,
	LB_COL_STACK,
	LB_COL_STACK_END,
	LB_COL_ONGOING,

	LB_COL_STATE,
	LB_COL_CAUSE,
	LB_COL_OTHER_TASK,

	LB_COL_ADDRESS,
	LB_COL_PAGE_SIZE,
	LB_COL_CODE_PAGE_SIZE,
	LB_COL_MAPPING,

	LB_COL_NAME,
	LB_COL_VALUE,
	LB_COL_MARK_KIND,
	LB_COL_TRACE_ID,
	LB_COL_SPAN_ID,

	LB_COL_SOURCE,
	LB_COL_DEVICE,
	LB_COL_PORT,

	LB_COL_LOST_STREAM,
	LB_COL_REASON,
	LB_COL_LOST_COUNT,

	LB_COL_SIZE,
	LB_COL_BACKING,
	LB_COL_BASIS,
	LB_COL_THP,
	LB_COL_SMALL_BYTES,
	LB_COL_HUGE_BYTES,
	LB_COL_HUGE_PAGE_SIZE,

	LB_COL_ACTIVITY,
	LB_COL_TARGET_KIND,
	LB_COL_TARGET,
	LB_COL_HOLDER,
	LB_COL_PEER,
	LB_COL_OTHER_STACK,
	LB_COL_STANDS_FOR,
	LB_COL_CONNECTION,
	LB_COL_SINCE_REQUEST,

	LB_COL_PROCESS_KIND,
	LB_COL_PARENT,
	LB_COL_STATUS,
	LB_COL_SIGNAL,
	LB_COL_LIFETIME,
	LB_COL_ARGUMENTS,

	LB_COL_LIFECYCLE_KIND,

	LB_COL_DIRECTION,
	LB_COL_OPERATIONS,
	LB_COL_LATENCY,
	LB_COL_LONGEST,

	LB_COL_NETWORK_KIND,
	LB_COLUMN_COUNT
};

/* A set of columns has one bit for each. */
#define LB_COLUMN_BIT(column) ((uint64_t)1 << (column))
_Static_assert(LB_COLUMN_COUNT <= 64, "a set of columns fits a word");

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

/* What a thread waits on. */
enum lb_target_kind {
	LB_TARGET_UNKNOWN,
	LB_TARGET_LOCK,
	LB_TARGET_FILE,
	LB_TARGET_SOCKET,
	LB_TARGET_PIPE,
	LB_TARGET_CHILD,
	LB_TARGET_TIMER,
	LB_TARGET_POLL,
	LB_TARGET_MEMORY,
};

enum lb_connection {
	LB_CONNECTION_UNKNOWN,
	LB_CONNECTION_OPENED,
	LB_CONNECTION_ACCEPTED,
	LB_CONNECTION_LISTENING,
};

enum lb_process_kind {
	LB_PROCESS_EXEC,
	LB_PROCESS_EXIT,
};

enum lb_lifecycle_kind {
	LB_CONTAINER_STARTED,
	LB_CONTAINER_ENDED,
	LB_CONTAINER_REPLACED,
};

enum lb_direction {
	LB_DIRECTION_READ,
	LB_DIRECTION_WRITE,
};

enum lb_network_kind {
	LB_NETWORK_RETRANSMIT,
	LB_NETWORK_RESET_SENT,
	LB_NETWORK_RESET_RECEIVED,
	LB_NETWORK_FAILED_CONNECT,
	LB_NETWORK_LISTEN_OVERFLOW,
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
	const char *summary; /* one line, for the reference */
	enum lb_column_type type;
	enum lb_table target;	    /* of a reference */
	const char *const *choices; /* of a choice; ends with NULL */
};

extern const struct lb_column_schema lb_column_schemas[LB_COLUMN_COUNT];

/* "unknown" for a value from a later release. */
const char *lb_choice_name(enum lb_column column, uint64_t value);
