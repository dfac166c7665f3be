/*
 * The kernel's tracepoints: their ids and the layout of their records. Where tracefs is not
 * mounted, a detached mount stands in, which no other process sees.
 */
#pragma once

#include "base/collections/vector.h"
#include "base/cursor.h"
#include "base/error.h"

struct lb_tracepoint_field {
	char name[64];
	uint32_t offset; /* within PERF_SAMPLE_RAW's data */
	uint32_t size;
	bool is_signed;
	bool is_number; /* and not an array or a string */
};

struct lb_tracepoint {
	char name[160]; /* "sched:sched_switch" */
	uint64_t id;	/* perf_event_attr.config */
	LB_VECTOR(struct lb_tracepoint_field) fields;
};

/*
 * Takes "GROUP:NAME" or "GROUP/NAME" in any letter case, or a NAME that only one group has.
 * A name that the kernel lacks is a usage error, with os_error ENOENT and a suggestion as its hint.
 */
struct lb_error *lb_tracepoint_find(const char *name, struct lb_tracepoint **tracepoint);
void lb_tracepoint_free(struct lb_tracepoint *tracepoint);
LB_DEFINE_OWNER(lb_tracepoint)

/* NULL where it has no such field. */
const struct lb_tracepoint_field *lb_tracepoint_field(const struct lb_tracepoint *tracepoint,
						      const char *name);

/* A number from a record, sign-extended if it is signed. False where the record lacks it. */
bool lb_tracepoint_number(const struct lb_tracepoint_field *field, struct lb_cursor raw,
			  int64_t *number);
