/* Waits summed by where the application waited, with the usual ones set apart. */
#pragma once

#include "analyze/grouping.h"
#include "analyze/waits/usual.h"

/* What waits were for. A part is 0 where it is not known, or where they differ in it. */
struct lb_wait_target {
	lb_id target, peer;
	uint16_t kind;	     /* enum lb_target_kind */
	uint16_t connection; /* enum lb_connection */
};

struct lb_wait_place {
	lb_id group;	/* of the events */
	lb_id function; /* where the grouping has that key */
	lb_id call;	/* likewise */
	uint16_t usual;
	uint16_t activity;	      /* enum lb_activity */
	struct lb_wait_target target; /* what of it sets rows apart */
};

struct lb_wait_row {
	struct lb_wait_place place;
	struct lb_wait_target target; /* what all its waits share */
	uint64_t count;
	uint64_t ongoing;
	uint64_t total;		       /* only what lies within the selected time */
	uint64_t longest;	       /* likewise */
	struct lb_range longest_range; /* all of that one */
	bool longest_is_earlier;       /* it began before the selected, recorded time */
	lb_id longest_task;	       /* and whose it was */
	lb_id longest_holder;	       /* of its lock */
	struct lb_range longest_whole; /* the longest, wherever most of it lies */
	uint64_t typical;	       /* for that one's stack; 0 where nothing is */
	enum lb_wait_cause cause;      /* the one behind most of `total` */
	lb_id other;		       /* a thread of that process, where the cause is a task */
	lb_id other_function; /* from which it ended the longest of those that have its stack */
	bool runnable;	      /* the cause kept it from a CPU, rather than woke it */
	uint64_t caused;      /* how much of `total` */
};

struct lb_wait_cause_sum {
	uint64_t time;
	uint64_t longest; /* of the waits that have their waker's function */
	lb_id function;
};

/* Set the first two, and zero the rest. */
struct lb_wait_summary {
	struct lb_grouping *grouping;
	bool by_target;
	/* Once finished: unusual rows by their longest wait, then usual ones by their total. */
	LB_VECTOR(struct lb_wait_row) rows;

	/* Private. */
	struct lb_rows places;
	struct lb_rows causes;
	LB_VECTOR(struct lb_wait_cause_sum) caused;
};

/* Adds an input's selected waits. */
struct lb_error *lb_wait_summary_load(struct lb_wait_summary *summary, struct lb_input *input);
void lb_wait_summary_finish(struct lb_wait_summary *summary);
void lb_wait_summary_release(struct lb_wait_summary *summary);
