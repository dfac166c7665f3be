/*
 * Work that was held up: waits that took far longer than their like, and were not idleness.
 *
 * A container's waits are sorted by what they were for: each far end, and each function that waited
 * for anything else. Some of each delay's waits are traced (trace.h), and they vote on where it
 * came from. That is where a change must be to explain it. Without one the trace is the answer.
 *
 * A thread that takes work from others keeps them waiting. Any other may be a chore that nobody
 * waits for, so it must have been working just before, and counts for less.
 */
#include <math.h>

#include "base/collections/keyed.h"
#include "explain/holdup.h"

#define SHORTEST_HANG (500 * LB_MILLISECOND)
#define RECENTLY (2 * LB_SECOND)
#define LEAST_WORK (250 * LB_MILLISECOND)
#define CHORE_WEIGHT 0.2
#define TRACES 15
#define LEAST_CPU_RISE (40 * LB_MILLISECOND)
#define LEAST_CPU_SHARE 0.05
#define LEAST_CPU_RATIO 1.5

/* Whatever time no long wait fills was spent working. */
static bool was_working(const struct lb_evidence *evidence, const struct lb_interval *wait,
			struct lb_range range)
{
	struct lb_wait_list others = lb_waits_of_thread(evidence, wait->tid, range);
	uint64_t length = lb_range_length(range), idle = 0;

	lb_vector_for_each(other, &others)
		if (other->state != LB_WAIT_RUNNABLE &&
		    lb_range_length(other->range) * 2 > lb_range_length(wait->range))
			idle += lb_range_overlap(other->range, range);
	return length >= idle + LEAST_WORK && idle * 2 <= length;
}

static bool used_to_run(const struct lb_evidence *evidence, const struct lb_interval *wait)
{
	struct lb_range life = lb_life_of(&evidence->threads, wait->tid);
	struct lb_range near =
		lb_range_common(life, lb_range_widen(wait->range, RECENTLY, RECENTLY));
	uint64_t started = LB_MAX(near.since, life.since + LB_START_UP / 2);

	/* A thread that needs little CPU may leave no trace until later. */
	if (life.since == wait->range.since)
		return was_working(evidence, wait,
				   (struct lb_range){wait->range.until, near.until});
	return was_working(evidence, wait, (struct lb_range){started, wait->range.since});
}

/* The command lingered, and then ended. */
static bool is_winding_down(const struct lb_diagnosis *diagnosis, const struct lb_interval *wait)
{
	const struct lb_meta *meta = diagnosis->evidence->meta;

	return !diagnosis->focus.even_start_up && lb_meta_get(meta, "command") &&
	       !meta->trigger.kind && wait->range.until + LB_START_UP / 2 >= meta->covered.until;
}

static const struct lb_interval *first_long_wait(const struct lb_delay *delay)
{
	lb_vector_for_each(wait, &delay->waits)
		if (lb_range_length((*wait)->range) * 2 > lb_range_length(delay->longest->range))
			return *wait;
	return delay->longest;
}

static bool held_work_up(const struct lb_diagnosis *diagnosis, const struct lb_delay *delay)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_interval *wait = first_long_wait(delay);
	uint64_t started = lb_container_life(evidence, wait->container).since + LB_START_UP;
	bool was_running = started < evidence->range.since + 2 * LB_START_UP &&
			   !lb_meta_get(evidence->meta, "command");

	if (!lb_ranges_overlap(delay->range, diagnosis->focus.range))
		return false;
	/* A deadlock may be older than the recording. */
	if (delay->range.since < started && !diagnosis->focus.even_start_up && !wait->serves &&
	    !(wait->nature == LB_NATURE_LOCK && (wait->ongoing || was_running)))
		return false;
	if (wait->serves || wait->nature <= LB_NATURE_LOCK)
		return true;
	if (wait->ongoing ? lb_range_length(wait->range) < SHORTEST_HANG
			  : is_winding_down(diagnosis, wait))
		return false;
	return !(evidence->answering.count &&
		 lb_is_young(evidence, wait->task, wait->range.since)) &&
	       used_to_run(evidence, wait);
}

static bool is_for_cpu(enum lb_root root)
{
	return root == LB_ROOT_RUNNING || root == LB_ROOT_QUEUED || root == LB_ROOT_COLLECTING;
}

/* What agrees with a trace counts for it; a trace that saw nothing counts for less. */
static double support_for(const struct lb_trace *trace, const struct lb_trace *all, size_t count)
{
	double votes = 0;

	for (const struct lb_trace *other = all; other < all + count; other++) {
		if (other->container != trace->container)
			continue;
		if (other->root == trace->root)
			votes += 1 + 0.1 * (other->wait->place == trace->wait->place);
		else if (is_for_cpu(other->root) && is_for_cpu(trace->root))
			votes += 0.9;
	}
	return votes * (trace->root == LB_ROOT_UNSEEN || trace->root == LB_ROOT_NO_WORK ? 0.5
			: trace->root == LB_ROOT_HELD					? 0.2
											: 1) +
	       0.01 * !trace->inferred;
}

/* The waits are drawn evenly by the time that they lost. */
static struct lb_trace trace_delay(const struct lb_evidence *evidence, const struct lb_delay *delay)
{
	struct lb_trace traces[TRACES + 1];
	double all = 0, passed = 0, most = 0;
	size_t count = 1, best = 0;

	traces[0] = lb_trace_wait(evidence, delay->longest);
	lb_vector_for_each(wait, &delay->waits)
		all += lb_range_length((*wait)->range) >= delay->slow ? (*wait)->weight : 0;
	lb_vector_for_each(wait, &delay->waits) {
		size_t first = count;

		passed += lb_range_length((*wait)->range) >= delay->slow ? (*wait)->weight : 0;
		for (; count <= TRACES && (count - 0.5) * all < passed * TRACES; count++)
			traces[count] =
				count > first ? traces[first] : lb_trace_wait(evidence, *wait);
	}
	for (size_t i = 0; i < count; i++) {
		double support = support_for(&traces[i], traces, count);

		if (support > most ||
		    (support == most &&
		     lb_range_length(traces[i].range) > lb_range_length(traces[best].range))) {
			most = support;
			best = i;
		}
	}
	return traces[best];
}

static bool cpu_time_rose(const struct lb_evidence *evidence, lb_id container,
			  struct lb_range range)
{
	double used = lb_cpu_time_of(evidence, container, range);
	double usual = lb_usual_cpu_time(evidence, container, range);

	return used >= LEAST_CPU_RATIO * usual &&
	       used - usual >= fmax(LEAST_CPU_RISE, LEAST_CPU_SHARE * lb_range_length(range));
}

/* CPU time that is too brief or too frequent to be a burst is a cause, once it has held work up. */
static struct lb_error *suspect_cpu_time(struct lb_diagnosis *diagnosis, struct lb_suspect *holdup)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	struct lb_trace *trace = &holdup->trace;
	const struct lb_interval *queued = trace->rival;

	if (!is_for_cpu(trace->root) || lb_change_behind(diagnosis, holdup))
		return NULL;
	if (trace->root == LB_ROOT_RUNNING && trace->lock && trace->task &&
	    trace->lock->activity != LB_ACTIVITY_GIL)
		return lb_suspect_cpu(diagnosis, trace->container, trace->range,
				      lb_get_task(evidence->catalog, trace->task)->tid);
	if (cpu_time_rose(evidence, trace->container, holdup->range))
		return lb_suspect_cpu(diagnosis, trace->container, holdup->range, 0);
	if (queued && queued->cause == LB_CAUSE_TASK &&
	    cpu_time_rose(evidence, lb_container_of_task(evidence, queued->other), holdup->range))
		return lb_suspect_cpu(diagnosis, lb_container_of_task(evidence, queued->other),
				      holdup->range, 0);
	return NULL;
}

static struct lb_error *add_suspect(void *context, const struct lb_delay *delay)
{
	struct lb_diagnosis *diagnosis = context;
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_interval *wait = delay->longest;
	/* A server that is never idle has no place at which it is seen to take work. */
	bool is_chore =
		!wait->serves && !lb_map_get(&evidence->repliers, wait->task) &&
		wait->nature != LB_NATURE_STOPPED &&
		!(wait->nature == LB_NATURE_LOCK && wait->ongoing) &&
		(evidence->answering.count || lb_map_get(&evidence->serving, wait->container));
	LB_SUSPECT suspect = {LB_FINDING_WAIT, LB_STREAM_WAIT, delay->range,
			      .affected = wait->container};

	*(is_chore ? &suspect.cost : &suspect.harm) = delay->excess * (is_chore ? CHORE_WEIGHT : 1);
	if (!held_work_up(diagnosis, delay) ||
	    !lb_diagnosis_has_room(diagnosis, suspect.cost + suspect.harm))
		return NULL;
	suspect.trace = trace_delay(evidence, delay);
	if (suspect.trace.root == LB_ROOT_NO_WORK)
		return NULL;
	suspect.container = suspect.trace.container;
	suspect.routine = lb_is_routine(diagnosis, suspect.trace.task, suspect.range) &&
			  suspect.trace.root != LB_ROOT_BLOCKED;
	lb_tell_delay(&suspect.summary, diagnosis, delay);
	LB_TRY(suspect_cpu_time(diagnosis, &suspect));
	return lb_diagnosis_add(diagnosis, &suspect);
}

struct sorted_waits {
	LB_VECTOR(const struct lb_interval *) all;
	struct lb_map function_at; /* by place; plus one */
};

static void release_sorted(struct sorted_waits *sorted)
{
	lb_vector_release(&sorted->all);
	lb_map_release(&sorted->function_at);
}

static bool add_wait(struct sorted_waits *sorted, const struct lb_evidence *evidence,
		     struct lb_interval *wait)
{
	if (wait->idle || wait->nature == LB_NATURE_CPU ||
	    lb_stack_is_startup_or_exit(evidence, wait->stack) ||
	    !lb_evidence_wants_task(evidence, wait->task))
		return true;

	lb_id peer = wait->nature == LB_NATURE_REPLY
			     ? lb_far_end(evidence, wait->peer, wait->target)
			     : 0;
	uint64_t what = lb_map_get(&sorted->function_at, wait->place)
				?: lb_own_function(evidence, wait->stack) + 1;

	if (!lb_map_put(&sorted->function_at, wait->place, what))
		return false;
	if (wait->nature == LB_NATURE_REPLY && (peer || wait->in_loop))
		what = peer ?: wait->target;
	else if (wait->nature <= LB_NATURE_PAUSED || wait->activity == LB_ACTIVITY_GIL)
		what = 0;
	wait->group = (uint64_t)wait->container << 38 | (uint64_t)wait->nature << 34 |
		      (uint64_t)wait->serves << 33 | (uint64_t)!peer << 32 | what;
	return lb_vector_push(&sorted->all, wait);
}

static int by_group(const void *left, const void *right)
{
	const struct lb_interval *a = *(const struct lb_interval *const *)left;
	const struct lb_interval *b = *(const struct lb_interval *const *)right;

	return LB_COMPARE(a->group, b->group)		   ?:
	       LB_COMPARE(a->range.since, b->range.since) ?:
	       LB_COMPARE(a->tid, b->tid) ?: LB_COMPARE(a->range.until, b->range.until);
}

struct lb_error *lb_detect_holdups(struct lb_diagnosis *diagnosis)
{
	struct lb_evidence *evidence = diagnosis->evidence;
	LB_CLEANUP(release_sorted) struct sorted_waits sorted = {0};

	lb_vector_for_each(wait, &evidence->waits)
		if (!add_wait(&sorted, evidence, wait))
			return lb_error_no_memory();
	lb_vector_for_each(request, &evidence->requests)
		if (!add_wait(&sorted, evidence, request))
			return lb_error_no_memory();
	lb_vector_sort(&sorted.all, by_group);
	for (size_t first = 0, end = 0; first < sorted.all.count; first = end) {
		const struct lb_interval **items = sorted.all.items;
		struct lb_delay_search search = {
			lb_container_life(evidence, items[first]->container), add_suspect,
			diagnosis};

		while (end < sorted.all.count && items[end]->group == items[first]->group)
			end++;
		LB_TRY(lb_find_delays((struct lb_wait_group){items + first, end - first}, &search));
	}
	return NULL;
}
