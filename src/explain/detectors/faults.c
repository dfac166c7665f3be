/*
 * Storms of page faults: a container that touched much more new memory than it usually does.
 *
 * Faults are sampled, and the period may vary, so a tally of their weights looks far surer than it
 * is. The burst is therefore tested in units of the typical period. Every process faults as it
 * starts, which is no storm. A storm usually comes with a CPU burst, and the share of that time
 * spent in the kernel tells causes.c which of the two caused the other.
 */
#include "explain/detector.h"

#define LEAST_EXCESS 5000
#define LEAST_PER_SECOND 10000.0
#define TIME_PER_FAULT (2 * LB_MICROSECOND) /* roughly, to rank a storm among other findings */
#define MUCH_IN_KERNEL 0.4

static struct lb_error *add_suspect(struct lb_diagnosis *diagnosis, lb_id container,
				    const struct lb_burst *burst)
{
	LB_SUSPECT suspect = {
		LB_FINDING_FAULTS,     LB_STREAM_FAULT,
		burst->range,	       container,
		.affected = container, .cost = (burst->amount - burst->usual) * TIME_PER_FAULT};
	struct lb_blame_query query = {LB_STREAM_FAULT, burst->range, container};
	struct lb_blame blame, cpu;

	if (!lb_diagnosis_has_room(diagnosis, suspect.cost))
		return NULL;
	LB_TRY(lb_blame(diagnosis->evidence, &query, &blame));
	query.stream = LB_STREAM_CPU;
	query.tid = lb_get_task(diagnosis->evidence->catalog, blame.task)->tid;
	LB_TRY(lb_blame(diagnosis->evidence, &query, &cpu));
	suspect.function = blame.function;
	suspect.routine = lb_is_routine(diagnosis, blame.task, suspect.range);
	/* Without privilege the kernel is not sampled, and then only the rate tells. */
	suspect.in_kernel = cpu.kernel_share >= MUCH_IN_KERNEL ||
			    suspect.cost >= MUCH_IN_KERNEL * lb_range_length(burst->range);
	lb_buffer_printf(&suspect.summary, "%s took about %s page faults",
			 lb_say_owner(diagnosis, container, blame.task),
			 lb_format_count(LB_MIN(burst->amount, 1e18)).text);
	if (blame.function)
		lb_buffer_printf(&suspect.summary, ", %.0f%% of them in %s", 100 * blame.share,
				 lb_say_string(diagnosis, blame.function));
	lb_buffer_printf(&suspect.summary, "; usually %s.",
			 burst->usual < 1 ? "next to none"
					  : lb_format_count(LB_MIN(burst->usual, 1e18)).text);
	lb_buffer_printf(&suspect.detail,
			 "It was touching memory that was new, or had to be fetched");
	if (cpu.kernel_share >= MUCH_IN_KERNEL)
		lb_buffer_printf(&suspect.detail,
				 ", and spent %.0f%% of its CPU time in the kernel",
				 100 * cpu.kernel_share);
	lb_end_line(&suspect.detail, ".");
	lb_put_task_and_caller(&suspect.detail, diagnosis, &blame);
	return lb_diagnosis_add(diagnosis, &suspect);
}

static struct lb_error *search_container(struct lb_diagnosis *diagnosis, lb_id container)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_series *faults = &evidence->timeline.streams[LB_STREAM_FAULT];
	struct lb_burst_query query = lb_container_query(diagnosis, LB_STREAM_FAULT, container);
	LB_CLEANUP(lb_tally_release) struct lb_tally tally = {0};
	double all = 0, squares = 0;
	struct lb_row_list rows =
		lb_samples_of(evidence, LB_STREAM_FAULT, container, query.life.since, UINT64_MAX);

	lb_vector_for_each(row, &rows) {
		lb_id task = lb_series_get(faults, *row, LB_COL_TASK);
		uint32_t slot;

		if (!lb_evidence_wants_task(evidence, task) ||
		    !lb_grid_slot_at(query.grid, lb_series_get(faults, *row, LB_COL_TIME), &slot))
			continue;

		double weight = LB_MAX(lb_series_get(faults, *row, LB_COL_WEIGHT), 1);

		(evidence->resolution.one_in ? lb_tally_add_sample : lb_tally_add)(&tally, slot,
										   weight);
		all += weight;
		squares += weight * weight;
	}
	if (all < LEAST_EXCESS)
		return NULL;
	LB_TRY(lb_tally_finish(&tally));
	/* The sampling period, where that does not vary. Thinned samples speak for themselves. */
	query.quantum = tally.squares ? 1 : squares / all;
	query.least_excess = LEAST_EXCESS;
	query.least_rate = LEAST_PER_SECOND / LB_SECOND;

	struct lb_burst burst = lb_find_burst(&tally, &query);

	if (burst.verdict != LB_BURST_FOUND ||
	    lb_burst_is_startup_or_exit(diagnosis, LB_STREAM_FAULT, container, 0, &burst))
		return NULL;
	return add_suspect(diagnosis, container, &burst);
}

struct lb_error *lb_detect_faults(struct lb_diagnosis *diagnosis)
{
	lb_vector_for_each(container, &diagnosis->containers)
		LB_TRY(search_container(diagnosis, *container));
	return NULL;
}
