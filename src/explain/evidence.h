/* A recording's events in memory, arranged for the questions that explaining asks. */
#pragma once

#include "analyze/frame_role.h"
#include "analyze/waits/usual.h"
#include "explain/by_container.h"
#include "model/language.h"
#include "model/resolution.h"
#include "read/timeline.h"

/* A wait, a span or a gap, cut to the time under study. */
struct lb_interval {
	struct lb_range range;
	uint64_t group;		/* equal for intervals that are comparable */
	uint64_t weight, count; /* the time and the waits that it stands for: model/weight.h */
	lb_id task, container, stack, other, other_stack, name, holder, target, peer;
	int32_t tid;
	uint32_t cpu;
	uint8_t state, cause, activity, target_kind, connection;
	bool ongoing, usual;
};

typedef LB_VECTOR(struct lb_interval) lb_intervals;

struct lb_counter_reading {
	uint64_t time, value, port;
	lb_id container, cgroup, source, device, name;
};

/* The readings of one counter, in order of time. */
struct lb_counter {
	const struct lb_counter_reading *readings;
	size_t count;
};

/* What is known of when processes and threads lived: from their first event to their last. */
struct lb_lives {
	struct lb_map index; /* by pid or tid; plus one */
	LB_VECTOR(struct lb_range) ranges;
};

struct lb_evidence {
	struct lb_input *input;
	struct lb_catalog *catalog;
	const struct lb_meta *meta;
	struct lb_range range;
	double sample_time; /* the CPU time behind one sample; the most, if it varies */
	bool rate_varies;
	struct lb_resolution resolution; /* all zeroes unless some of `range` is thinned */

	struct lb_timeline timeline; /* the cpu, fault, event and gap streams */
	lb_intervals waits;	     /* by thread, then time; without samples of short ones */
	lb_intervals spans;	     /* likewise */
	LB_VECTOR(struct lb_counter) counters;
	struct lb_lives processes, threads;

	/* Private. */
	struct lb_sink sink, selection;
	struct lb_usual_waits *usual;
	struct lb_by_container rows_of[LB_STREAM_COUNT]; /* cpu, fault and wait */
	LB_VECTOR(struct lb_counter_reading) readings;
	struct lb_map selected_tasks, selected_containers;
	uint8_t *roles;		     /* by frame */
	uint8_t *in_startup_or_exit; /* by stack */
};

/* `evidence` must be all zeroes, and needs releasing even after a failure. */
struct lb_error *lb_evidence_load(struct lb_evidence *evidence, struct lb_input *input);
void lb_evidence_release(struct lb_evidence *evidence);

/* Whether the input's filter asks about it. */
bool lb_evidence_wants_task(const struct lb_evidence *evidence, lb_id task);
bool lb_evidence_wants_container(const struct lb_evidence *evidence, lb_id container);

/* A container's rows of the cpu or fault stream, from `since` up to but without `end`. */
struct lb_row_list lb_samples_of(const struct lb_evidence *evidence, enum lb_stream stream,
				 lb_id container, uint64_t since, uint64_t end);
/* Its indexes in `waits`. */
struct lb_row_list lb_waits_of(const struct lb_evidence *evidence, lb_id container);

struct lb_range lb_life_of(const struct lb_lives *lives, int32_t id);
struct lb_range lb_container_life(const struct lb_evidence *evidence, lb_id container);
/* A container's own cgroup counter; of no readings where it has none. */
struct lb_counter lb_cgroup_counter(const struct lb_evidence *evidence, lb_id container,
				    const char *name);
/* The index of a thread's first wait; where it has none, that of a later thread's or the count. */
size_t lb_first_wait_of(const struct lb_evidence *evidence, int32_t tid);

/* To blame, no system library is better than another, so all of them are LB_ROLE_LANGUAGE. */
static inline enum lb_frame_role lb_role_for_blame(const struct lb_evidence *evidence, lb_id frame)
{
	return evidence->roles[frame];
}

/* Whether the stack is that of a program being loaded or torn down. */
static inline bool lb_stack_is_startup_or_exit(const struct lb_evidence *evidence, lb_id stack)
{
	return evidence->in_startup_or_exit[stack];
}

/* The CPU time behind a row of the cpu stream. */
double lb_time_of_sample(const struct lb_evidence *evidence, size_t row);
