/* Tells what is only a process starting or ending, or a job that comes and goes. */
#include "explain/detector.h"

#define LONGEST_START_UP LB_SECOND
#define LONGEST_WARM_UP (30 * LB_SECOND) /* of a virtual machine */
#define YOUTH (2 * LB_SECOND)
#define SHORT_JOB (3 * LB_SECOND)
#define EARLIER_RUNS 2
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

bool lb_is_young(const struct lb_evidence *evidence, lb_id task, uint64_t time)
{
	uint64_t born =
		lb_life_of(&evidence->processes, lb_get_task(evidence->catalog, task)->pid).since;

	return born > evidence->range.since + LB_START_UP && born + YOUTH >= time;
}

static bool ran_as_long_before(const struct lb_evidence *evidence, lb_id container,
			       struct lb_range range)
{
	const struct lb_service *service = lb_service_find(&evidence->services, container);
	size_t runs = 0;

	if (!service)
		return false;
	lb_vector_for_each(member, &service->members)
		runs += member->seen.until < range.since &&
			2 * lb_range_length(member->seen) >= lb_range_length(range) &&
			lb_range_length(member->seen) <= 2 * lb_range_length(range) + YOUTH;
	return runs >= EARLIER_RUNS;
}

bool lb_is_routine(const struct lb_diagnosis *diagnosis, lb_id task, struct lb_range range)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	struct lb_range life =
		lb_life_of(&evidence->processes, lb_get_task(evidence->catalog, task)->pid);
	uint64_t length = lb_range_length(range);

	if (!lb_is_young(evidence, task, range.since))
		return false;
	return length < SHORT_JOB ||
	       (length < LONGEST_WARM_UP && life.until > range.until + length / 2) ||
	       ran_as_long_before(evidence, lb_container_of_task(evidence, task), range);
}
