/*
 * Decides which suspect follows from which.
 *
 * A hold-up follows from a change only if its trace ends where that change was, and in the same
 * sort of thing: a container that was merely busy at the time explains nothing. Changes follow from
 * each other by a few rules, as page faults do from a storm of forks.
 */

#include "explain/incident.h"

#define SLACK (300 * LB_MILLISECOND) /* how well the ends of a burst can be placed */
#define COUNTED_SLACK LB_SECOND	     /* and of what is counted once a second */
#define LEAST_OVERLAP 0.4

static bool coincide(const struct lb_suspect *cause, const struct lb_suspect *symptom)
{
	bool is_counted = cause->kind > LB_FINDING_SPAN && cause->kind != LB_FINDING_GC;
	uint64_t slack = is_counted ? COUNTED_SLACK : SLACK;
	struct lb_range reach = lb_range_widen(cause->range, slack, slack);

	/* A ramp's burst begins after its first victims, and a trace may be of any of them. */
	if (symptom->trace.wait && lb_range_overlap(reach, symptom->trace.range) * 2 >
					   lb_range_length(symptom->trace.range))
		return true;
	return lb_ranges_overlap(reach, symptom->range) &&
	       lb_range_overlap(reach, symptom->range) >=
		       LEAST_OVERLAP * lb_range_length(symptom->range);
}

/* Whether it is a reason for `container` to use more CPU time. */
static bool keeps_busy(const struct lb_suspect *change, lb_id container)
{
	switch (change->kind) {
	case LB_FINDING_CPU:
	case LB_FINDING_GC:
		return change->affected == container && !change->death;
	case LB_FINDING_FAULTS:
	case LB_FINDING_PROCESS:
	case LB_FINDING_MEMORY:
	case LB_FINDING_DISK:
		return change->container == container && change->in_kernel;
	default:
		return false;
	}
}

/* Whether the thread that a trace found running was seen in that function. */
static bool ran(const struct lb_evidence *evidence, const struct lb_trace *trace, lb_id function)
{
	const struct lb_series *samples = &evidence->timeline.streams[LB_STREAM_CPU];
	struct lb_row_list rows = lb_samples_of(evidence, LB_STREAM_CPU, trace->container,
						trace->range.since, trace->range.until);

	lb_vector_for_each(row, &rows)
		if (lb_series_get(samples, *row, LB_COL_TASK) == trace->task &&
		    lb_stack_has_function(evidence->catalog,
					  lb_series_get(samples, *row, LB_COL_STACK), function))
			return true;
	return false;
}

/* In each of these, 0 is no fit, and the highest wins. */

static int fit_for_cpu(const struct lb_evidence *evidence, const struct lb_suspect *change,
		       const struct lb_trace *trace)
{
	const struct lb_interval *queued = trace->rival;
	bool here = change->affected == trace->container;

	if (keeps_busy(change, trace->container)) {
		bool is_other_code = change->kind == LB_FINDING_CPU &&
				     trace->root == LB_ROOT_RUNNING && trace->lock && trace->task &&
				     change->function && change->container == change->affected &&
				     trace->lock->activity != LB_ACTIVITY_GIL &&
				     !ran(evidence, trace, change->function);

		return is_other_code ? 0 : 3;
	}
	if (change->kind == LB_FINDING_THROTTLING)
		return here ? 3 : 0;
	if (change->kind == LB_FINDING_CONTENTION && here)
		return change->outside ? 1 : 3;
	if (!queued || queued->cause != LB_CAUSE_TASK)
		return 0;

	lb_id taker = lb_container_of_task(evidence, queued->other);

	return keeps_busy(change, taker) || (change->kind == LB_FINDING_CONTENTION &&
					     change->container == taker && !change->outside)
		       ? 2
		       : 0;
}

/* Whether an idle go-between would have had to wait for `container`. */
static bool is_behind(const struct lb_evidence *evidence, lb_id container,
		      const struct lb_trace *trace)
{
	return trace->root == LB_ROOT_UNSEEN && container != trace->wait->container &&
	       (lb_has_tie(evidence, container, LB_TIE_CONSUMES, trace->container) ||
		lb_has_tie(evidence, trace->container, LB_TIE_CALLS, container));
}

/* A busy server still answers, but a queue's busy worker takes no job. */
static bool stalls_go_between(const struct lb_evidence *evidence, const struct lb_suspect *change,
			      const struct lb_trace *trace)
{
	if (change->steady || change->routine || !is_behind(evidence, change->affected, trace))
		return false;
	return change->death || (change->kind == LB_FINDING_PROCESS && change->harm) ||
	       (change->kind == LB_FINDING_MEMORY && change->in_kernel) ||
	       change->kind == LB_FINDING_THROTTLING ||
	       (lb_has_tie(evidence, change->affected, LB_TIE_CONSUMES, trace->container) &&
		(keeps_busy(change, change->affected) || change->kind == LB_FINDING_CONTENTION));
}

/* Where threads show nothing, what else is known of either end. */
static int fit_for_silence(const struct lb_suspect *change, const struct lb_trace *trace)
{
	bool here = change->affected == trace->container;

	if (change->kind == LB_FINDING_PROCESS || change->death)
		return here && trace->root == LB_ROOT_UNSEEN && !change->in_kernel ? 5 : 0;
	if (change->kind == LB_FINDING_NETWORK)
		return here ? 4
		       : change->affected == trace->wait->container &&
				       change->errors == LB_NETWORK_RETRANSMIT
			       ? 3
			       : 0;
	if (change->kind == LB_FINDING_RDMA)
		return 1;
	return here && trace->root == LB_ROOT_UNSEEN && !change->steady &&
			       (keeps_busy(change, trace->container) ||
				change->kind == LB_FINDING_THROTTLING ||
				change->kind == LB_FINDING_CONTENTION)
		       ? 2
		       : 0;
}

static int fit_for_trace(const struct lb_evidence *evidence, const struct lb_suspect *change,
			 const struct lb_trace *trace)
{
	bool here = change->affected == trace->container;

	switch (trace->root) {
	case LB_ROOT_RUNNING:
	case LB_ROOT_QUEUED:
	case LB_ROOT_COLLECTING:
		return fit_for_cpu(evidence, change, trace);
	case LB_ROOT_HELD: /* a holder that is preempted briefly leaves no wait */
		return here &&
		       (keeps_busy(change, trace->container) ||
			change->kind == LB_FINDING_CONTENTION ||
			change->kind == LB_FINDING_THROTTLING) &&
		       (!trace->task || lb_range_length(trace->range) < SLACK);
	case LB_ROOT_QUOTA:
		return here && change->kind == LB_FINDING_THROTTLING;
	case LB_ROOT_DISK:
		return change->kind == LB_FINDING_DISK
			       ? 2 * lb_shares_a_disk(evidence, trace->container, change->device)
			       : here && change->kind == LB_FINDING_MEMORY && change->in_kernel;
	case LB_ROOT_MEMORY:
		return here && change->kind == LB_FINDING_MEMORY;
	case LB_ROOT_UNSEEN:
	case LB_ROOT_REMOTE:
		return fit_for_silence(change, trace) ?: stalls_go_between(evidence, change, trace);
	case LB_ROOT_BLOCKED:
		if (change->kind == LB_FINDING_RDMA)
			return trace->wait->nature == LB_NATURE_INPUT;
		return trace->inferred && here && change->kind == LB_FINDING_NETWORK;
	default:
		return 0;
	}
}

static double size_of(const struct lb_suspect *suspect)
{
	return suspect->harm + suspect->cost;
}

/* Of two that are the same trouble, the smaller follows from the larger. */
static bool is_larger(const struct lb_suspect *a, const struct lb_suspect *b)
{
	return size_of(a) != size_of(b) ? size_of(a) > size_of(b) : a < b;
}

static int fit_of_holdups(const struct lb_evidence *evidence, const struct lb_suspect *cause,
			  const struct lb_suspect *symptom)
{
	const struct lb_trace *a = &cause->trace, *b = &symptom->trace;

	if (b->root == LB_ROOT_HELD && a->root != LB_ROOT_HELD && a->lock)
		return a->lock->container == b->lock->container &&
		       a->lock->nature == b->lock->nature;
	if (b->root == LB_ROOT_UNSEEN && a->root != LB_ROOT_UNSEEN && cause->harm)
		return cause->affected == b->container || a->container == b->container ||
		       is_behind(evidence, cause->affected, b);
	if (a->root != b->root || a->container != b->container)
		return 0;
	if (b->root == LB_ROOT_BLOCKED && a->wait->place != b->wait->place)
		return a->lock && !b->lock && a->lock->place == b->wait->place;
	/* One that knows of the lock has more to tell. */
	return !a->lock != !b->lock ? !!a->lock : is_larger(cause, symptom);
}

static int fit_for_cpu_time(const struct lb_evidence *evidence, const struct lb_suspect *cause,
			    const struct lb_suspect *symptom)
{
	bool same = cause->container == symptom->container && !cause->outside;

	switch (cause->kind) {
	case LB_FINDING_CPU:
	case LB_FINDING_GC:
		if (!same || cause->death)
			return 0;
		if (cause->affected != symptom->affected)
			return cause->affected != cause->container &&
			       (symptom->affected == symptom->container ||
				is_larger(cause, symptom));
		return cause->function == symptom->function && is_larger(cause, symptom);
	case LB_FINDING_CONTENTION:
		/* A service's own callers matter more than its neighbours. */
		return same && symptom->kind == LB_FINDING_CPU &&
		       symptom->affected == symptom->container &&
		       !lb_map_get(&evidence->answering, cause->container);
	case LB_FINDING_THROTTLING:
		return 2 * (cause->container == symptom->affected && !cause->steady &&
			    symptom->kind == LB_FINDING_CPU);
	case LB_FINDING_MEMORY:
		return 3 * (same && ((cause->in_kernel && symptom->in_kernel) || cause->death ||
				     (cause->function == symptom->function &&
				      symptom->kind == LB_FINDING_CPU)));
	case LB_FINDING_DISK:
		return 3 * (same && symptom->in_kernel);
	case LB_FINDING_FAULTS:
		return 3 * (same && cause->in_kernel && symptom->kind == LB_FINDING_CPU);
	case LB_FINDING_PROCESS:
		return 4 * (same && size_of(cause) > 0);
	default:
		return 0;
	}
}

static int fit_for_contention(const struct lb_evidence *evidence, const struct lb_suspect *cause,
			      const struct lb_suspect *symptom)
{
	/* Without BPF, time held by a quota looks like any other queueing. */
	if (cause->kind == LB_FINDING_THROTTLING)
		return cause->container == symptom->affected ? 4 : 0;
	if (cause->kind == LB_FINDING_CONTENTION)
		return cause->container == symptom->container &&
		       cause->outside == symptom->outside && is_larger(cause, symptom);
	if (symptom->outside)
		return 0;
	if (cause->kind == LB_FINDING_CPU && cause->container == cause->affected &&
	    !lb_map_get(&evidence->answering, cause->container))
		return 0;
	if (cause->kind == LB_FINDING_PROCESS)
		return 3 * (cause->container == symptom->container && size_of(cause) > 0);
	if (cause->kind == LB_FINDING_DISK || cause->kind == LB_FINDING_MEMORY)
		return 2 * (cause->container == symptom->container &&
			    (symptom->in_kernel || cause->death));
	return 2 * (keeps_busy(cause, symptom->container) ||
		    (cause->kind == LB_FINDING_CPU && cause->container == symptom->container));
}

static int fit_for_errors(const struct lb_suspect *cause, const struct lb_suspect *symptom)
{
	bool same = cause->affected == symptom->container;

	if (cause->kind == LB_FINDING_PROCESS || cause->death)
		return 3 * (same && !cause->in_kernel);
	if (cause->kind == LB_FINDING_NETWORK) {
		if (cause->errors == symptom->errors)
			return cause->errors == LB_NETWORK_RETRANSMIT &&
			       is_larger(cause, symptom) && symptom->far_end == cause->container;
		/* A SYN that is turned away is sent again, and a connect that loses too many fails.
		 */
		return cause->errors == LB_NETWORK_LISTEN_OVERFLOW
			       ? 2 * (same || !symptom->far_end ||
				      symptom->far_end == cause->container)
			       : same && symptom->errors == LB_NETWORK_FAILED_CONNECT;
	}
	if (symptom->errors == LB_NETWORK_RETRANSMIT)
		return 0;
	/* A queue fills when its server stalls, which callers that had got through would show. */
	if (cause->trace.wait)
		return 2 * (cause->trace.root != LB_ROOT_UNSEEN && !cause->trace.inferred &&
			    cause->trace.chain.count > 1 &&
			    cause->trace.chain.containers[1] == symptom->container);
	return same &&
	       (cause->kind == LB_FINDING_CPU || cause->kind == LB_FINDING_GC ||
		cause->kind == LB_FINDING_THROTTLING) &&
	       cause->range.since <= symptom->range.since + SLACK &&
	       size_of(cause) * 2 > lb_range_length(symptom->range);
}

static int fit(const struct lb_evidence *evidence, const struct lb_suspect *cause,
	       const struct lb_suspect *symptom)
{
	bool same = cause->container == symptom->container && !cause->trace.wait;
	bool is_oom = cause->death && cause->kind == LB_FINDING_MEMORY;

	if (symptom->trace.wait)
		return cause->trace.wait ? fit_of_holdups(evidence, cause, symptom)
					 : 2 * fit_for_trace(evidence, cause, &symptom->trace);
	if (symptom->death)
		return same && cause->kind == LB_FINDING_PROCESS && cause->harm &&
		       symptom->kind != LB_FINDING_MEMORY;
	switch (symptom->kind) {
	case LB_FINDING_CPU:
	case LB_FINDING_GC:
		return cause->trace.wait ? 0 : fit_for_cpu_time(evidence, cause, symptom);
	case LB_FINDING_CONTENTION:
		return cause->trace.wait ? 0 : fit_for_contention(evidence, cause, symptom);
	case LB_FINDING_NETWORK:
		return fit_for_errors(cause, symptom);
	case LB_FINDING_FAULTS:
		if (cause->kind == LB_FINDING_CPU)
			return same && !symptom->in_kernel;
		return 2 * (same && cause->kind > LB_FINDING_RDMA &&
			    cause->kind != LB_FINDING_NETWORK && size_of(cause) > 0);
	case LB_FINDING_DISK:
		return same && cause->kind == LB_FINDING_MEMORY && cause->in_kernel &&
		       symptom->reads && lb_map_get(&evidence->serving, cause->container);
	case LB_FINDING_MEMORY:
		/* Whoever copies files under a limit reclaims its own page cache. */
		return same &&
		       (is_oom ||
			(cause->kind == LB_FINDING_DISK && symptom->in_kernel &&
			 !(cause->reads && lb_map_get(&evidence->serving, cause->container))));
	case LB_FINDING_PROCESS:
		return same && (is_oom || (!size_of(symptom) &&
					   (cause->death ||
					    (cause->kind == LB_FINDING_PROCESS && cause->harm))));
	case LB_FINDING_SPAN:
		/* Of two nested spans, the inner is nearer to the cause. */
		if (cause->kind == LB_FINDING_SPAN)
			return same &&
			       lb_range_length(cause->range) < lb_range_length(symptom->range);
		if (cause->trace.wait)
			return 3 * (cause->affected == symptom->container);
		return 2 *
		       (cause->affected == symptom->container || cause->kind == LB_FINDING_RDMA);
	default:
		return 0;
	}
}

static struct lb_suspect *best_cause(const struct lb_diagnosis *diagnosis,
				     const struct lb_suspect *symptom, bool only_changes)
{
	struct lb_suspect *best = NULL;
	int best_fit = 0;

	lb_vector_for_each(cause, &diagnosis->suspects) {
		if ((only_changes && cause->trace.wait) || !coincide(cause, symptom) ||
		    lb_follows_from(cause, symptom))
			continue;

		int each = fit(diagnosis->evidence, cause, symptom);

		if (each > best_fit || (each && each == best_fit && is_larger(cause, best))) {
			best = cause;
			best_fit = each;
		}
	}
	return best;
}

struct lb_suspect *lb_change_behind(const struct lb_diagnosis *diagnosis,
				    const struct lb_suspect *holdup)
{
	return best_cause(diagnosis, holdup, true);
}

void lb_find_causes(struct lb_diagnosis *diagnosis)
{
	lb_vector_for_each(suspect, &diagnosis->suspects)
		suspect->cause = best_cause(diagnosis, suspect, false);
}
