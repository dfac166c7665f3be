/*
 * An event as its readers see it: named fields, with the task spelled out. The names are those in
 * docs/reference/events.md. JSON output and the public library both come from here, so they cannot
 * disagree.
 */
#pragma once

#include "model/event.h"

enum lb_value_kind {
	LB_VALUE_NULL, /* the field applies, but its value is not known */
	LB_VALUE_NUMBER,
	LB_VALUE_PID, /* signed; -1 where unknown */
	LB_VALUE_ADDRESS,
	LB_VALUE_FLAG,
	LB_VALUE_TEXT,
	LB_VALUE_STACK, /* `number` is an id in the catalog */
	LB_VALUE_TASK,	/* likewise */
};

struct lb_named_value {
	const char *name;
	enum lb_value_kind kind;
	lb_id stack; /* a task's, or none */
	union {
		uint64_t number;
		const char *text; /* lives as long as the catalog */
	};
};

#define LB_MAX_TASK_FIELDS 14

struct lb_fields {
	size_t count;
	struct lb_named_value items[LB_COLUMN_COUNT + LB_MAX_TASK_FIELDS];
};

/* These replace what `fields` held. */
void lb_event_fields(const struct lb_catalog *catalog, const struct lb_event *event,
		     struct lb_fields *fields);
/* Those that come from one of its columns. */
void lb_column_fields(const struct lb_catalog *catalog, const struct lb_event *event,
		      enum lb_column column, struct lb_fields *fields);
void lb_task_fields(const struct lb_catalog *catalog, lb_id task, struct lb_fields *fields);
/* Those inside a value of LB_VALUE_TASK. */
void lb_inner_fields(const struct lb_catalog *catalog, const struct lb_named_value *value,
		     struct lb_fields *fields);

/* NULL where there is none of that name. */
const struct lb_named_value *lb_fields_find(const struct lb_fields *fields, const char *name);
