/*
 * CPU bursts: a container that used more CPU time than it usually does, or spent it on something
 * new.
 *
 * A container's total alone would miss the second kind, since one that is always busy changes only
 * in what it runs. So each of the application's functions, with its callees, is tallied too, and
 * the most surprising burst of any of them stands for the container. Among thousands of functions
 * some will burst by chance. The threshold therefore grows with their number on the whole host,
 * which is why a first pass only counts them. A new container has no baseline, so it counts if it
 * takes much of a CPU for long.
 */
#include <math.h>

#include "base/parallel.h"
#include "explain/demand.h"
#include "explain/subjects.h"

#define LEAST_EXCESS (70 * LB_MILLISECOND)
#define LEAST_SHARE 0.25 /* of one CPU */
#define LEAST_RATIO 1.5	 /* of its CPU time, or of its function's share */
#define NEWCOMER_TIME (2 * LB_SECOND)
#define NEWCOMER_SHARE 0.5
#define STILL_GROWING 1.3 /* from the first third of a burst to the last */
#define LEAST_ALLOCATOR_SHARE 0.02
#define BLOCKED_LOOP (100 * LB_MILLISECOND)
#define MUCH_FOR_THE_GIL 0.1 /* of the time */
#define SAMPLES_FOR_A_THREAD 10000

struct outcome {
	size_t subjects;
	struct lb_burst burst;
	bool grows, habit;
};

/* Containers are searched side by side, and accused one after another. */
struct search {
	const struct lb_diagnosis *diagnosis;
	struct lb_subjects subjects[LB_MAX_WORKERS];
	struct outcome *outcomes; /* in the order of the diagnosis's containers */
	size_t family;
};

static void release_search(struct search *search)
{
	for (size_t i = 0; i < LB_MAX_WORKERS; i++)
		lb_subjects_release(&search->subjects[i]);
	free(search->outcomes);
}

/* The longest time for which the thread, if it runs an event loop, did not get back to it. */
static uint64_t longest_blockage(const struct lb_evidence *evidence, const struct lb_blame *blame,
				 struct lb_range range)
{
	int32_t tid = lb_get_task(evidence->catalog, blame->task)->tid;
	struct lb_wait_list waits =
		lb_waits_of_thread(evidence, tid, lb_range_widen(range, LB_SECOND, LB_SECOND));
	uint64_t left = 0, longest = 0;

	lb_vector_for_each(wait, &waits) {
		if (!wait->in_loop || !wait->serves)
			continue;
		if (left)
			longest = LB_MAX(longest,
					 lb_range_overlap(range, (struct lb_range){
									 left, wait->range.since}));
		left = wait->range.until;
	}
	return left ? LB_MAX(longest, lb_sub_or_zero(range.until, left)) : 0;
}

static void put_who_it_kept_out(struct lb_suspect *suspect, const struct lb_evidence *evidence,
				const struct lb_blame *blame)
{
	struct lb_row_list rows = lb_waits_of(evidence, suspect->affected);
	uint64_t blocked = longest_blockage(evidence, blame, suspect->range);
	double for_gil = 0;

	lb_vector_for_each(row, &rows)
		if (evidence->waits.items[*row].activity == LB_ACTIVITY_GIL)
			for_gil += lb_weight_within(&evidence->waits.items[*row], suspect->range);
	if (for_gil >= MUCH_FOR_THE_GIL * lb_range_length(suspect->range) && for_gil)
		lb_end_line(&suspect->detail, "Its threads waited %s in all for the GIL.",
			    lb_say_time(for_gil).text);
	/* One that is only busy has sleeps too short to be recorded. */
	else if (blocked >= BLOCKED_LOOP && lb_is_new_code(blame) &&
		 lb_stack_has_source(evidence->catalog, blame->stack))
		lb_end_line(&suspect->detail, "Its event loop was blocked for up to %s.",
			    lb_say_time(blocked).text);
}

/* A collector's own threads do the work, so the cause is what else ran more. */
static struct lb_error *put_collections(struct lb_suspect *suspect,
					const struct lb_diagnosis *diagnosis,
					struct lb_blame_query query, struct lb_blame *blame)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_interval *paused;

	query.own_code_only = true;
	LB_TRY(lb_blame(evidence, &query, blame));
	LB_TRY(lb_blame_waits(evidence, query.container, query.window, 1 << LB_NATURE_PAUSED,
			      &paused));
	suspect->kind = LB_FINDING_GC;
	suspect->function = blame->share >= LEAST_ALLOCATOR_SHARE ? blame->function : 0;
	if (!suspect->function && paused)
		suspect->function = lb_own_function(evidence, paused->stack);
	lb_buffer_printf(&suspect->summary, "%s spent %s of CPU time on garbage collection",
			 lb_say_owner(diagnosis, query.container, blame->task),
			 lb_say_time(blame->cpu_time * blame->gc_share).text);
	if (suspect->function)
		lb_buffer_printf(&suspect->summary, ", while it ran %s",
				 lb_say_string(diagnosis, suspect->function));
	lb_buffer_printf(&suspect->summary, ".");
	return NULL;
}

static struct lb_error *add_suspect(struct lb_diagnosis *diagnosis, struct lb_blame_query query,
				    double cost, bool grows)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	lb_id container = query.container;
	LB_SUSPECT suspect = {LB_FINDING_CPU, LB_STREAM_CPU,	     query.window,
			      container,      .affected = container, .cost = cost};
	double used = lb_cpu_time_of(evidence, container, query.window);
	double usual = lb_usual_cpu_time(evidence, container, query.window);
	struct lb_blame blame;

	if (!lb_diagnosis_has_room(diagnosis, cost))
		return NULL;
	LB_TRY(lb_blame(evidence, &query, &blame));
	if (!query.tid && used < LEAST_RATIO * usual &&
	    blame.share < LEAST_RATIO * blame.usual_share)
		return NULL;
	suspect.function = blame.function;
	suspect.new_code = lb_is_new_code(&blame);
	suspect.in_kernel = blame.kernel_share > 0.5;
	suspect.routine = lb_is_routine(diagnosis, blame.task, suspect.range);
	if (blame.gc_share >= LB_MOSTLY_GC) {
		LB_TRY(put_collections(&suspect, diagnosis, query, &blame));
	} else {
		lb_buffer_printf(&suspect.summary, "%s used %s of CPU time",
				 lb_say_owner(diagnosis, container, blame.task),
				 lb_say_time(query.tid ? blame.cpu_time : used).text);
		lb_put_share(&suspect.summary, diagnosis, &blame);
		lb_buffer_printf(&suspect.summary, ".");
	}
	lb_buffer_printf(&suspect.detail, "In as long a time %s usually uses %s",
			 container ? "it" : lb_say_container(diagnosis, 0),
			 lb_say_time(usual).text);
	if (blame.function && suspect.kind == LB_FINDING_CPU && lb_say_time(usual).text[0] != 'n')
		lb_buffer_printf(&suspect.detail, ", %.0f%% of it there", 100 * blame.usual_share);
	lb_end_line(&suspect.detail, ".");
	if (grows)
		lb_end_line(&suspect.detail,
			    "The cost grew over that time, and may have begun earlier.");
	lb_put_task_and_caller(&suspect.detail, diagnosis, &blame);
	put_who_it_kept_out(&suspect, evidence, &blame);
	LB_TRY(lb_look_for_demand(diagnosis, &blame, &suspect));
	return lb_diagnosis_add(diagnosis, &suspect);
}

struct lb_error *lb_suspect_cpu(struct lb_diagnosis *diagnosis, lb_id container,
				struct lb_range range, int32_t tid)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	struct lb_blame_query query = {LB_STREAM_CPU, range, container, .tid = tid,
				       .without_baseline = tid};
	double excess = lb_cpu_time_of(evidence, container, range) -
			lb_usual_cpu_time(evidence, container, range);

	return add_suspect(diagnosis, query, fmax(excess, 0), false);
}

static struct lb_error *count_subjects(void *context, size_t worker, size_t index)
{
	struct search *search = context;

	LB_TRY(lb_subjects_list(&search->subjects[worker],
				search->diagnosis->containers.items[index]));
	search->outcomes[index].subjects = search->subjects[worker].all.count;
	return NULL;
}

static bool grows(const struct lb_tally *tally, const struct lb_burst_query *query,
		  struct lb_range range)
{
	struct lb_slots all = lb_grid_slots(query->grid, range);
	uint32_t third = (all.end - all.first) / 3;
	double first = lb_tally_sum(tally, (struct lb_slots){all.first, all.first + third});
	double middle = lb_tally_sum(tally, (struct lb_slots){all.first + third, all.end - third});
	double last = lb_tally_sum(tally, (struct lb_slots){all.end - third, all.end});

	return lb_range_length(range) > 5 * LB_BRIEF && middle > first && last > middle &&
	       last > STILL_GROWING * first;
}

/* Against all of the recording, in most of which it used nothing. */
static struct lb_burst find_newcomer(const struct lb_evidence *evidence,
				     const struct lb_tally *tally, struct lb_burst_query query)
{
	if (query.life.since < evidence->range.since + LB_SECOND)
		return (struct lb_burst){0};
	query.life = evidence->range;
	query.focus.even_start_up = true;

	struct lb_burst burst = lb_find_burst(tally, &query);
	uint64_t length = lb_range_length(burst.range);

	return burst.verdict == LB_BURST_FOUND && length >= NEWCOMER_TIME &&
			       burst.amount >= NEWCOMER_SHARE * length
		       ? burst
		       : (struct lb_burst){0};
}

static struct lb_error *search_container(void *context, size_t worker, size_t index)
{
	struct search *search = context;
	const struct lb_diagnosis *diagnosis = search->diagnosis;
	struct lb_subjects *subjects = &search->subjects[worker];
	struct outcome *outcome = &search->outcomes[index];
	lb_id container = diagnosis->containers.items[index];
	struct lb_burst_query query = lb_container_query(diagnosis, LB_STREAM_CPU, container);

	query.quantum = diagnosis->evidence->rate_varies ? 1 : diagnosis->evidence->sample_time;
	query.least_excess = LEAST_EXCESS;
	query.least_rate = LEAST_SHARE;
	query.family = search->family;
	LB_TRY(lb_subjects_list(subjects, container));
	LB_TRY(lb_subjects_tally(subjects, &query));
	for (size_t i = 0; i < subjects->all.count; i++) {
		lb_id function = subjects->all.items[i].function;

		if (!subjects->tallies.items[i].points.count)
			continue;
		query.heaviest = subjects->tallies.items[0].heaviest;
		query.family = function ? search->family : diagnosis->containers.count;

		struct lb_burst burst = lb_find_burst(&subjects->tallies.items[i], &query);

		outcome->habit |= burst.verdict == LB_BURST_HABIT && !function;
		if (burst.verdict == LB_BURST_FOUND && burst.surprise > outcome->burst.surprise &&
		    !lb_burst_is_startup_or_exit(diagnosis, LB_STREAM_CPU, container, function,
						 &burst)) {
			outcome->burst = burst;
			outcome->grows = grows(&subjects->tallies.items[i], &query, burst.range);
		}
	}
	if (!outcome->burst.verdict && subjects->all.count)
		outcome->burst = find_newcomer(diagnosis->evidence, subjects->tallies.items, query);
	return NULL;
}

struct lb_error *lb_detect_cpu(struct lb_diagnosis *diagnosis)
{
	size_t count = diagnosis->containers.count;
	size_t workers =
		diagnosis->evidence->timeline.streams[LB_STREAM_CPU].count / SAMPLES_FOR_A_THREAD;
	LB_CLEANUP(release_search)
	struct search search = {diagnosis, .outcomes = calloc(count, sizeof(struct outcome))};

	if (!search.outcomes)
		return lb_error_no_memory();
	for (size_t i = 0; i < LB_MAX_WORKERS; i++)
		search.subjects[i].diagnosis = diagnosis;
	LB_TRY(lb_in_parallel(count_subjects, &search, count, workers));
	for (size_t i = 0; i < count; i++)
		search.family += search.outcomes[i].subjects;
	LB_TRY(lb_in_parallel(search_container, &search, count, workers));
	for (size_t i = 0; i < count; i++) {
		lb_id container = diagnosis->containers.items[i];
		const struct lb_burst *burst = &search.outcomes[i].burst;

		if (burst->verdict)
			LB_TRY(add_suspect(
				diagnosis,
				(struct lb_blame_query){LB_STREAM_CPU, burst->range, container},
				burst->amount - burst->usual, search.outcomes[i].grows));
		else if (search.outcomes[i].habit &&
			 lb_range_length(diagnosis->searched) <= 2 * LB_MINUTE &&
			 diagnosis->focus.range.until != UINT64_MAX)
			lb_note(diagnosis->caveats,
				"%s was busy then, but it is as busy at other times.",
				lb_say_container(diagnosis, container));
	}
	return NULL;
}
