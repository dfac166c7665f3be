/*
 * A recording's events in memory, arranged for the questions that explaining asks. Here and in all
 * that builds on it, a container stands for its whole service: see services.h.
 */
#pragma once

#include "analyze/frame_role.h"
#include "analyze/waits/usual.h"
#include "explain/by_container.h"
#include "explain/services.h"
#include "model/language.h"
#include "model/resolution.h"
#include "read/timeline.h"

/* A wait, a span or a gap, cut to the time under study. */
struct lb_interval {
	struct lb_range range;
	uint64_t group;		/* equal for intervals that are comparable */
	uint64_t since_request; /* or 0 */
	uint64_t weight, count; /* the time and the waits that it stands for: model/weight.h */
	lb_id task, container, stack, other, other_stack, name, holder, target, peer;
	int32_t tid;
	uint32_t cpu, place;
	uint8_t state, cause, activity, target_kind, connection, nature;
	bool ongoing;
	bool idle, usual, serves, in_loop; /* analyze/waits/usual.h */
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

enum lb_stack_trait {
	LB_IN_STARTUP_OR_EXIT = 1,
	LB_IN_COLLECTOR = 2,
};

struct lb_evidence {
	struct lb_input *input;
	struct lb_catalog *catalog;
	const struct lb_meta *meta;
	struct lb_range range;
	double sample_time; /* the CPU time behind one sample; the most, if it varies */
	bool rate_varies;
	struct lb_resolution resolution; /* all zeroes unless some of `range` is thinned */

	struct lb_services services;
	struct lb_timeline timeline; /* the streams that have no member of their own */
	lb_intervals waits;	     /* by thread, then time */
	lb_intervals spans;	     /* likewise */
	/* The requests of event loops, which sleep for only the last part of each. By their end. */
	lb_intervals requests;
	struct lb_map answering; /* the set of containers whose replies others waited for */
	struct lb_map serving;	 /* and of those with threads that take work */
	struct lb_map repliers;	 /* the tasks that sent such replies */
	LB_VECTOR(struct lb_counter) counters;
	struct lb_lives processes, threads;

	/* Private. */
	struct lb_sink sink, selection;
	struct lb_usual_waits *usual;
	struct lb_map owner_of_address, ties;
	struct lb_by_container
		rows_of[LB_STREAM_COUNT]; /* those that lb_samples_of() takes, and waits */
	LB_VECTOR(struct lb_counter_reading) readings;
	struct lb_map selected_tasks, selected_containers;
	uint8_t *roles;	 /* by frame */
	uint8_t *traits; /* by stack */
};

/* `evidence` must be all zeroes, and needs releasing even after a failure. */
struct lb_error *lb_evidence_load(struct lb_evidence *evidence, struct lb_input *input,
				  struct lb_range range);
void lb_evidence_release(struct lb_evidence *evidence);

/* Whether the input's filter asks about it. */
bool lb_evidence_wants_task(const struct lb_evidence *evidence, lb_id task);
bool lb_evidence_wants_container(const struct lb_evidence *evidence, lb_id container);

/* A container's rows of cpu, fault, disk or process, from `since` up to but without `end`. */
struct lb_row_list lb_samples_of(const struct lb_evidence *evidence, enum lb_stream stream,
				 lb_id container, uint64_t since, uint64_t end);
/* Its indexes in `waits`. */
struct lb_row_list lb_waits_of(const struct lb_evidence *evidence, lb_id container);

struct lb_range lb_life_of(const struct lb_lives *lives, int32_t id);
struct lb_range lb_container_life(const struct lb_evidence *evidence, lb_id container);
/* A container's own cgroup counter; of no readings where it has none. */
struct lb_counter lb_cgroup_counter(const struct lb_evidence *evidence, lb_id container,
				    const char *name);
/* How much such a counter rose within `range`. */
double lb_counter_rise(struct lb_counter counter, struct lb_range range);
/* Its last reading up to `time`, or else its first; 0 without any. */
uint64_t lb_counter_level(struct lb_counter counter, uint64_t time);

/* lb_vector_for_each() takes it. */
struct lb_wait_list {
	const struct lb_interval *items;
	size_t count;
};

struct lb_wait_list lb_waits_of_thread(const struct lb_evidence *evidence, int32_t tid,
				       struct lb_range range);
/* `peer`, or else the container that has answered at the address `target`; none if neither. */
lb_id lb_far_end(const struct lb_evidence *evidence, lb_id peer, lb_id target);

enum lb_tie {
	LB_TIE_CALLS = 1,    /* it waits for the other's replies */
	LB_TIE_CONSUMES = 2, /* it idles until the other has work for it */
};

bool lb_has_tie(const struct lb_evidence *evidence, lb_id container, enum lb_tie tie, lb_id other);

static inline lb_id lb_container_of_task(const struct lb_evidence *evidence, lb_id task)
{
	return lb_service_of(&evidence->services, lb_get_task(evidence->catalog, task)->container);
}

/* The container of a row of the timeline. */
static inline lb_id lb_container_of_row(const struct lb_evidence *evidence, enum lb_stream stream,
					size_t row)
{
	return lb_container_of_task(
		evidence, lb_series_get(&evidence->timeline.streams[stream], row, LB_COL_TASK));
}

/* The time that the part of an interval within `range` stands for. */
static inline double lb_weight_within(const struct lb_interval *interval, struct lb_range range)
{
	return (double)interval->weight * lb_range_overlap(interval->range, range) /
	       (lb_range_length(interval->range) ?: 1);
}

/* To blame, no system library is better than another, so all of them are LB_ROLE_LANGUAGE. */
static inline enum lb_frame_role lb_role_for_blame(const struct lb_evidence *evidence, lb_id frame)
{
	return evidence->roles[frame];
}

/* Whether the stack is that of a program being loaded or torn down. */
static inline bool lb_stack_is_startup_or_exit(const struct lb_evidence *evidence, lb_id stack)
{
	return evidence->traits[stack] & LB_IN_STARTUP_OR_EXIT;
}

/* Whether a row of the cpu stream is of collecting garbage. */
bool lb_sample_is_gc(const struct lb_evidence *evidence, size_t row);
/* A container's CPU time within `range`. */
double lb_cpu_time_of(const struct lb_evidence *evidence, lb_id container, struct lb_range range);
/* The CPU time behind a row of the cpu stream. */
double lb_time_of_sample(const struct lb_evidence *evidence, size_t row);
