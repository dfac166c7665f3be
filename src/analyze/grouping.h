/*
 * The keys of --by, and the groups that they sort events into.
 *
 * Most keys describe an event, and some a frame of its stack. A group is an id for the values of
 * all keys of one of those two sorts, so a row of a report is an event's group and a frame's.
 */
#pragma once

#include "read/input/input.h"

#define LB_MAX_KEYS 8

enum lb_key_kind {
	/* Of a frame. */
	LB_KEY_FUNCTION, /* a string */
	LB_KEY_BINARY,	 /* a module */
	LB_KEY_LINE,	 /* the file's string above 32 bits, and the line */
	/* Of an event's task. The first and the third also serve for columns of their type. */
	LB_KEY_CONTAINER, /* a container */
	LB_KEY_PROCESS,	  /* a task */
	LB_KEY_THREAD,	  /* a task */
	LB_KEY_CGROUP,	  /* this and the next six are strings */
	LB_KEY_COMM,
	LB_KEY_PROGRAM,
	LB_KEY_IMAGE,
	LB_KEY_POD,
	LB_KEY_HOST,
	/* Of the event itself. */
	LB_KEY_SPAN,
	LB_KEY_TRACE,
	LB_KEY_COLUMN,
};

struct lb_key {
	const char *name;
	enum lb_key_kind kind;
	enum lb_column column; /* where the value is a column's; else LB_COL_TIME, which is 0 */
	bool optional;	       /* not worth showing; cleared once it has had two values */
};

/* All zeroes has no keys. Add keys, then enter each input before its events. */
struct lb_grouping {
	struct lb_key keys[LB_MAX_KEYS];
	size_t key_count;
	struct lb_catalog *catalog;
	bool by_frame;	 /* some key is of a frame */
	bool takes_time; /* set it first, and "time" among the keys is left to the caller */

	/* Private. */
	struct lb_rows groups;
	bool by_more_than_task;
	LB_VECTOR(lb_id) of_task; /* the group, plus one */
	LB_VECTOR(lb_id) of_frame;
	const struct lb_container_list *containers; /* of the input that it has entered */
	struct lb_map container_labels;
	struct lb_spans spans;
	lb_id host;
	lb_id first_group; /* plus one */
	bool failed;
};

/* Adds the keys of a comma-separated list that it lacks. A final "?" makes a key optional. */
struct lb_error *lb_grouping_add_keys(struct lb_grouping *grouping, enum lb_stream stream,
				      const char *list);
bool lb_keys_name_time(const char *list);
bool lb_grouping_has(const struct lb_grouping *grouping, enum lb_key_kind kind);
/* Whether its groups refer to tasks by their ids. */
bool lb_grouping_holds_tasks(const struct lb_grouping *grouping);
struct lb_error *lb_grouping_enter(struct lb_grouping *grouping, struct lb_input *input);
/* An error if memory ever ran out, which puts events in the wrong group. */
struct lb_error *lb_grouping_check(const struct lb_grouping *grouping);
void lb_grouping_release(struct lb_grouping *grouping);

static inline bool lb_key_is_of_frame(const struct lb_key *key)
{
	return key->kind <= LB_KEY_LINE;
}

lb_id lb_grouping_place(struct lb_grouping *grouping, const struct lb_event *event);

static inline lb_id lb_group_of_event(struct lb_grouping *grouping, const struct lb_event *event)
{
	lb_id task = event->at[LB_COL_TASK];

	if (grouping->by_more_than_task || task >= grouping->of_task.count ||
	    !grouping->of_task.items[task])
		return lb_grouping_place(grouping, event);
	return grouping->of_task.items[task] - 1;
}

lb_id lb_group_of_frame(struct lb_grouping *grouping, lb_id frame);
/* The value of keys[key] in a group of its sort. */
uint64_t lb_group_value(const struct lb_grouping *grouping, lb_id group, size_t key);
bool lb_column_is_size(enum lb_column column);

/* A key's value for people. The text is the catalog's, and as raw as the names in it. */
const char *lb_key_label(struct lb_grouping *grouping, size_t key, uint64_t value);
/* The labels of a group's keys of one sort, joined. */
const char *lb_group_label(struct lb_grouping *grouping, lb_id group, bool of_frame);
