/*
 * Runs of waits that are each too short, or too much like the next, to stand out alone: a slow
 * disk, a contended lock, a loop of retries.
 *
 * The time spent waiting at each place is tallied, and searched for a burst. A thread that exists
 * only to poll, or that has run out of work, makes such a burst too. So unless it waited for a disk
 * or was stopped, the thread must have lived both before and after the run. A place that waits.c
 * has reported already is left to it.
 */
#include "base/collections/keyed.h"
#include "explain/detector.h"
#include "explain/wait_nature.h"

#define LEAST_EXCESS (200 * LB_MILLISECOND)
#define LEAST_SHARE 0.5
#define QUANTUM (10 * LB_MILLISECOND)
#define FEWEST_WAITS 3

struct run {
	struct lb_tally tally;
	const struct lb_interval *longest; /* in the burst */
	size_t count;
	struct lb_burst burst;
};

struct runs {
	LB_VECTOR(struct run) all;
	struct lb_map index; /* by group; plus one */
};

static void release_runs(struct runs *runs)
{
	lb_vector_for_each(run, &runs->all)
		lb_tally_release(&run->tally);
	lb_vector_release(&runs->all);
	lb_map_release(&runs->index);
}

static bool counts(const struct lb_evidence *evidence, const struct lb_interval *wait)
{
	return wait->state != LB_WAIT_RUNNABLE && !wait->ongoing && wait->stack &&
	       lb_evidence_wants_task(evidence, wait->task);
}

static struct lb_error *tally_waits(const struct lb_diagnosis *diagnosis, struct runs *runs)
{
	lb_vector_for_each(wait, &diagnosis->evidence->waits) {
		if (!counts(diagnosis->evidence, wait))
			continue;

		struct run *run = lb_keyed_item(&runs->index, &runs->all, wait->group,
						(struct run){.longest = wait});

		if (!run)
			return lb_error_no_memory();
		lb_tally_add_wait(&run->tally, &diagnosis->grids[LB_STREAM_WAIT], wait);
	}
	return NULL;
}

static void find_members(const struct lb_evidence *evidence, struct runs *runs)
{
	lb_vector_for_each(wait, &evidence->waits) {
		uint64_t known = lb_map_get(&runs->index, wait->group);

		if (!known || known > runs->all.count || !counts(evidence, wait))
			continue;

		struct run *run = &runs->all.items[known - 1];

		if (run->burst.verdict != LB_BURST_FOUND ||
		    !lb_range_overlap(wait->range, run->burst.range))
			continue;
		if (!run->count ||
		    lb_range_length(wait->range) > lb_range_length(run->longest->range))
			run->longest = wait;
		run->count += wait->count;
	}
}

/* As opposed to a thread that exists only to poll, or that has run out of work. */
static bool interrupts_work(const struct lb_evidence *evidence, const struct run *run)
{
	struct lb_range life = lb_life_of(&evidence->threads, run->longest->tid);
	struct lb_range around = lb_range_widen(run->burst.range, LB_START_UP, LB_START_UP);

	return life.since <= around.since && life.until >= around.until;
}

static bool is_already_suspected(const struct lb_diagnosis *diagnosis, const struct run *run)
{
	lb_vector_for_each(suspect, &diagnosis->suspects)
		if (suspect->kind == LB_FINDING_WAIT && suspect->group == run->longest->group)
			return true;
	return false;
}

static struct lb_error *add_suspect(struct lb_diagnosis *diagnosis, const struct run *run)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_interval *wait = run->longest;
	enum lb_wait_nature nature = lb_wait_nature(evidence, wait);
	LB_SUSPECT suspect = lb_wait_suspect(evidence, wait, run->burst.range);

	if (nature == LB_NATURE_WORK ||
	    lb_wait_site(evidence->catalog, wait->stack).object == LB_WAIT_FOR_CHILD ||
	    (nature > LB_NATURE_DISK && !interrupts_work(evidence, run)))
		return NULL;
	/* Sleeping again and again is polling for something. */
	if (nature == LB_NATURE_SLEEP)
		suspect.dependence = LB_DEPENDS_ON_INPUT;
	suspect.function = lb_own_function(evidence, wait->stack, NULL);
	lb_buffer_printf(&suspect.summary, "%s waited %s times%s%s, for %s in all; usually %s.",
			 lb_say_owner(diagnosis, wait->container, wait->task),
			 lb_format_count(run->count).text, suspect.function ? " in " : "",
			 lb_say_string(diagnosis, suspect.function),
			 lb_say_time(run->burst.amount).text, lb_say_time(run->burst.usual).text);
	lb_end_line(&suspect.detail, "The longest was of %s, for %s.",
		    lb_say_task(diagnosis, wait->task).text,
		    lb_say_time(lb_range_length(wait->range)).text);
	return lb_diagnosis_add(diagnosis, &suspect);
}

struct lb_error *lb_detect_wait_runs(struct lb_diagnosis *diagnosis)
{
	LB_CLEANUP(release_runs) struct runs runs = {0};

	LB_TRY(tally_waits(diagnosis, &runs));
	lb_vector_for_each(run, &runs.all) {
		struct lb_burst_query query =
			lb_container_query(diagnosis, LB_STREAM_WAIT, run->longest->container);

		LB_TRY(lb_tally_finish(&run->tally));
		query.quantum = QUANTUM;
		query.least_excess = LEAST_EXCESS;
		query.least_rate = LEAST_SHARE;
		query.family = runs.all.count;
		run->burst = lb_find_burst(&run->tally, &query);
		lb_tally_release(&run->tally);
	}
	find_members(diagnosis->evidence, &runs);
	lb_vector_for_each(run, &runs.all)
		if (run->count >= FEWEST_WAITS && !is_already_suspected(diagnosis, run))
			LB_TRY(add_suspect(diagnosis, run));
	return NULL;
}
