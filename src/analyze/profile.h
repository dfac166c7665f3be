/*
 * A stream summed by group and stack. Millions of events shrink to their distinct stacks here, and
 * only then does anything walk a stack.
 */
#pragma once

#include "analyze/grouping.h"
#include "model/frequency.h"

struct lb_amount {
	uint64_t events;
	uint64_t weight; /* their weights; their durations, in a stream that has those */
};

static inline void lb_amount_add(struct lb_amount *sum, struct lb_amount more)
{
	sum->events += more.events;
	if (__builtin_add_overflow(sum->weight, more.weight, &sum->weight))
		sum->weight = UINT64_MAX;
}

/* From 0 to 100: by weight, or by number where nothing has any weight. */
static inline double lb_amount_percent(struct lb_amount part, struct lb_amount whole)
{
	return whole.weight ? 100.0 * part.weight / whole.weight
			    : 100.0 * part.events / LB_MAX(whole.events, 1);
}

/* Orders the larger first. */
static inline int lb_amount_compare(struct lb_amount a, struct lb_amount b)
{
	return LB_COMPARE(b.weight, a.weight) ?: LB_COMPARE(b.events, a.events);
}

struct lb_stack_sum {
	lb_id group;
	lb_id stack;
	struct lb_amount amount;
};

struct lb_profile_row {
	lb_id group;
	lb_id frame_group;
	struct lb_amount self;	/* where the frame was the innermost */
	struct lb_amount total; /* where it was anywhere in the stack, however often */
	struct lb_amount
		own; /* with `charges_application`: where it was the application's innermost */
	bool is_application; /* likewise */
	lb_id module;	     /* of its frames; none where their paths differ */
};

typedef LB_VECTOR(struct lb_profile_row) lb_profile_rows;

typedef LB_VECTOR(struct lb_event) lb_event_list;

/* So many events wait while their slots come from memory. */
#define LB_PROFILE_QUEUE 32

/* Set `grouping`, and `is_flat` if need be, and zero the rest. */
struct lb_profile {
	struct lb_grouping *grouping;
	bool is_flat; /* only lb_profile_flatten() will read it, so its stacks need not pile up */
	bool charges_application; /* its rows are to have `own` */
	struct lb_amount all;
	uint64_t shortest_period;	     /* of CPU samples, if their rate varies; else 0 */
	LB_VECTOR(struct lb_stack_sum) sums; /* once finished, in order of group */

	/* Private. */
	struct lb_stack_sum *table; /* hashed; a slot without events is free */
	size_t capacity;
	size_t used;
	struct lb_stack_sum queue[LB_PROFILE_QUEUE];
	size_t queued; /* ever */
	struct lb_frequencies rates;
	lb_event_list *examples; /* of a part: one event of each group */
	LB_VECTOR(bool) has_example;
	lb_profile_rows settled;  /* the rows of the sums that it no longer has */
	struct lb_map settled_at; /* both groups -> the index, plus one */
};

/* Adds an input's selected events. Of a duration, only the part within the filter's time counts. */
struct lb_error *lb_profile_load(struct lb_profile *profile, struct lb_input *input,
				 enum lb_stream stream);
/* The same of all its hosts and files, on every CPU, and finishes. The grouping has only keys so
 * far. */
struct lb_error *lb_profile_load_all(struct lb_profile *profile, struct lb_input *input,
				     enum lb_stream stream);
/* For callers that choose or weigh events themselves. The grouping must have entered the input. */
struct lb_error *lb_profile_add(struct lb_profile *profile, const struct lb_event *event,
				uint64_t weight);
struct lb_error *lb_profile_finish(struct lb_profile *profile);
/* Turns the sums so far into rows, after which it needs none of their stacks. */
struct lb_error *lb_profile_settle(struct lb_profile *profile);
void lb_profile_release(struct lb_profile *profile);

/* One row for each combination of key values in a finished profile. */
struct lb_error *lb_profile_flatten(const struct lb_profile *profile, lb_profile_rows *rows);
/* For lb_profile_settle(): moves finished sums to `settled`. */
struct lb_error *lb_profile_flatten_sums(struct lb_profile *profile);
/* For lb_profile_load_all(). */
void lb_profile_follow_rate(struct lb_profile *profile, const struct lb_meta *meta,
			    enum lb_stream stream);
struct lb_error *lb_profile_add_sum(struct lb_profile *profile, struct lb_stack_sum sum);
struct lb_error *lb_profile_add_settled(struct lb_profile *profile,
					const struct lb_profile_row *row);
