/*
 * A container held back by its CPU limit.
 *
 * There are two records of that, and neither is enough. Waits whose cause is the quota have exact
 * times, but need BPF and leave out short intervals. The cgroup's counter has everything, but is
 * read once a second. So the waits are searched first, and then the counter. A container that is
 * always throttled has no burst in either, yet its limit may be the answer: it gets a finding too,
 * ranked below whatever did change.
 */
#include "explain/detector.h"

#define LEAST_EXCESS (50 * LB_MILLISECOND)
#define LEAST_SHARE 0.1
#define QUANTUM (5 * LB_MILLISECOND)
#define STEADY_SHARE 0.2
#define STEADY_WEIGHT 0.05 /* what never changes ranks below what did */

/* The time in which any thread was held. */
static struct lb_error *tally_waits(const struct lb_diagnosis *diagnosis, lb_id container,
				    struct lb_tally *tally)
{
	const struct lb_grid *grid = &diagnosis->grids[LB_STREAM_COUNTER];
	LB_CLEANUP(lb_tally_release) struct lb_tally threads = {0};
	double before = 0;
	struct lb_row_list rows = lb_waits_of(diagnosis->evidence, container);

	lb_vector_for_each(row, &rows) {
		const struct lb_interval *wait = &diagnosis->evidence->waits.items[*row];

		if (wait->cause == LB_CAUSE_QUOTA)
			lb_tally_add_wait(&threads, grid, wait);
	}
	LB_TRY(lb_tally_finish(&threads));
	lb_vector_for_each(point, &threads.points) {
		lb_tally_add(tally, point->slot, LB_MIN(point->amount - before, grid->step));
		before = point->amount;
	}
	LB_TRY(lb_tally_finish(tally));
	tally->squares = LB_STEAL(threads.squares);
	tally->heaviest = threads.heaviest;
	return NULL;
}

static struct lb_error *add_suspect(struct lb_diagnosis *diagnosis, lb_id container,
				    const struct lb_burst *burst, bool steady)
{
	LB_SUSPECT suspect = {LB_FINDING_THROTTLING,
			      LB_STREAM_CPU,
			      burst->range,
			      container,
			      .affected = container,
			      .steady = steady,
			      .harm = (burst->amount - burst->usual) *
				      (steady ? STEADY_WEIGHT : 1)};
	struct lb_blame_query query = {LB_STREAM_CPU, burst->range, container};
	struct lb_blame blame;

	if (!lb_diagnosis_has_room(diagnosis, suspect.harm))
		return NULL;
	LB_TRY(lb_blame(diagnosis->evidence, &query, &blame));
	suspect.function = blame.function;
	suspect.routine = lb_is_routine(diagnosis, blame.task, suspect.range);
	lb_buffer_printf(&suspect.summary, "%s was held back by its CPU limit for %s",
			 lb_say_owner(diagnosis, container, blame.task),
			 lb_say_time(burst->amount).text);
	if (steady)
		lb_buffer_printf(&suspect.summary, ", all through the recording.");
	else
		lb_buffer_printf(&suspect.summary, "; usually %s.", lb_say_time(burst->usual).text);
	if (blame.samples) {
		lb_buffer_printf(&suspect.detail, "It was allowed %s of CPU time",
				 lb_say_time(blame.cpu_time).text);
		lb_put_share(&suspect.detail, diagnosis, &blame);
		lb_end_line(&suspect.detail, ".");
	}
	lb_put_task_and_caller(&suspect.detail, diagnosis, &blame);
	return lb_diagnosis_add(diagnosis, &suspect);
}

static bool is_steady(const struct lb_tally *held, struct lb_burst_query *query)
{
	uint64_t length = lb_range_length(query->life);
	struct lb_range late = {query->life.since + length / 2, query->life.until};

	return length >= 2 * LB_START_UP && lb_ranges_overlap(query->life, query->focus.range) &&
	       lb_tally_sum(held, lb_grid_slots(query->grid, late)) >= STEADY_SHARE * length / 2;
}

static struct lb_error *search_container(struct lb_diagnosis *diagnosis, lb_id container)
{
	LB_CLEANUP(lb_tally_release) struct lb_tally waits = {0}, counter = {0};
	struct lb_burst_query query = lb_container_query(diagnosis, LB_STREAM_COUNTER, container);
	struct lb_slots life = lb_grid_slots(query.grid, query.life);

	LB_TRY(tally_waits(diagnosis, container, &waits));
	lb_tally_rises(&counter, query.grid,
		       lb_cgroup_counter(diagnosis->evidence, container, "cpu.throttled_ns"));
	LB_TRY(lb_tally_finish(&counter));
	query.quantum = QUANTUM;
	query.least_excess = LEAST_EXCESS;
	query.least_rate = LEAST_SHARE;

	/* Waits have the finer times, but leave out short intervals. */
	struct lb_burst burst = lb_find_burst(&waits, &query);
	const struct lb_tally *fuller = is_steady(&waits, &query) ? &waits : &counter;

	if (burst.verdict != LB_BURST_FOUND)
		burst = lb_find_burst(&counter, &query);
	if (burst.verdict == LB_BURST_FOUND)
		return add_suspect(diagnosis, container, &burst, false);
	if (!is_steady(fuller, &query))
		return NULL;
	burst = (struct lb_burst){.range = query.life, .amount = lb_tally_sum(fuller, life)};
	return add_suspect(diagnosis, container, &burst, true);
}

struct lb_error *lb_detect_throttling(struct lb_diagnosis *diagnosis)
{
	lb_vector_for_each(container, &diagnosis->containers)
		if (lb_evidence_wants_container(diagnosis->evidence, *container))
			LB_TRY(search_container(diagnosis, *container));
	return NULL;
}
