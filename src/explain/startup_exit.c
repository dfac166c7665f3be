/* Tells a burst that is only a process starting or ending. */
#include "explain/detector.h"

#define LONGEST_START_UP LB_SECOND
#define LONGEST_EXIT (300 * LB_MILLISECOND)

/* A job that ends with its burst is an incident; a process that goes on, or had gone on, is not. */
static bool is_starting_or_ending(const struct lb_evidence *evidence, int32_t pid,
				  struct lb_range burst)
{
	struct lb_range life = lb_life_of(&evidence->processes, pid);
	uint64_t length = lb_range_length(burst);

	/* Without waits, a process is seen only while it is busy. */
	if (!(evidence->meta->streams & LB_STREAM_BIT(LB_STREAM_WAIT)) ||
	    lb_range_length(life) < 3 * length)
		return false;
	if (life.since + LB_START_UP / 2 >= burst.since)
		return length <= LONGEST_START_UP;
	return length <= LONGEST_EXIT && life.until <= burst.until + LB_START_UP / 4 &&
	       (life.until + LB_START_UP < evidence->meta->covered.until ||
		lb_meta_get(evidence->meta, "command"));
}

bool lb_burst_is_startup_or_exit(const struct lb_diagnosis *diagnosis, enum lb_stream stream,
				 lb_id container, lb_id function, const struct lb_burst *burst)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_series *samples = &evidence->timeline.streams[stream];
	double all = 0, excused = 0;
	struct lb_row_list rows =
		lb_samples_of(evidence, stream, container, burst->range.since, burst->range.until);

	lb_vector_for_each(row, &rows) {
		const struct lb_task *task =
			lb_get_task(evidence->catalog, lb_series_get(samples, *row, LB_COL_TASK));

		if (function &&
		    !lb_stack_has_function(evidence->catalog,
					   lb_series_get(samples, *row, LB_COL_STACK), function))
			continue;
		all++;
		excused += is_starting_or_ending(evidence, task->pid, burst->range);
	}
	return !diagnosis->focus.even_start_up &&
	       excused * 2 > all * (1 - burst->usual / burst->amount);
}
