/*
 * Which events a command is about, as the user put it. An event must pass every kind of condition
 * that was given, and one value of each. input.h applies a filter to a recording.
 */
#pragma once

#include "read/container_list.h"
#include "read/time/moment.h"

typedef LB_VECTOR(int32_t) lb_pid_list;

/* As events have it: 32 digits, in lower case. */
struct lb_trace_id {
	char digits[33];
};

typedef LB_VECTOR(struct lb_trace_id) lb_trace_list;

/* All zeroes selects everything. */
struct lb_filter {
	uint32_t streams; /* 0 leaves the choice to the command */
	lb_text_list containers;
	lb_pid_list pids;
	lb_pid_list tids;
	lb_text_list comms;
	lb_text_list spans;
	lb_trace_list traces;
	struct lb_moment since;
	struct lb_moment until;
	lb_text_list debug_paths; /* selects nothing, but goes wherever a filter does */
	const char *directory;	  /* likewise */
	const char *host;	  /* chooses files, as they are opened */
	const char *symfs;	  /* likewise */
	bool folds;		  /* likewise: stacks come as folding.h makes them */
};

/* The options that fill a struct lb_filter, for a command's option group. */
extern const struct lb_option lb_filter_options[];

void lb_filter_release(struct lb_filter *filter);

static inline uint32_t lb_filter_streams(const struct lb_filter *filter, uint32_t by_default)
{
	return filter->streams ? filter->streams : by_default;
}

/* Whether it takes only what happened inside certain spans. */
static inline bool lb_filter_needs_spans(const struct lb_filter *filter)
{
	return filter->spans.count || filter->traces.count;
}

/* Whether the filter asks for certain containers, processes, threads or spans. */
bool lb_filter_is_about_tasks(const struct lb_filter *filter);

enum lb_match {
	LB_MATCH_NONE,
	LB_MATCH_LOOSE, /* by a glob, or by the start of its id */
	LB_MATCH_EXACT, /* by its name, NAME#ORDINAL, NAME@INSTANCE, id or cgroup */
};

/* How one value of --container fits one container, leaving aside what it nests in. */
enum lb_match lb_match_container(const struct lb_catalog *catalog,
				 const struct lb_lifetime *lifetime, const char *pattern);
/* Adds to the set `chosen` the best matches of each pattern and all that nests in them. */
struct lb_error *lb_filter_choose_containers(const struct lb_filter *filter,
					     const struct lb_container_list *list,
					     struct lb_map *chosen);
/* Whether `task` stands for a whole tenant, whose losses may be those of one of `chosen` in it. */
bool lb_filter_stands_for_chosen(const struct lb_catalog *catalog, const struct lb_map *chosen,
				 const struct lb_task *task);
/* Judges the pid, tid and comm. */
bool lb_filter_takes_thread(const struct lb_filter *filter, const struct lb_catalog *catalog,
			    const struct lb_task *task);
bool lb_filter_takes_span(const struct lb_filter *filter, const char *name);
bool lb_filter_takes_trace(const struct lb_filter *filter, const char *trace_id);
