/*
 * A container that used a disk far more than it usually does. A new one usually uses none.
 *
 * Small requests can fill a disk as well as large ones, so each counts for some bytes more. On its
 * own this is worth little: it becomes an incident when others' waits for that disk are traced to
 * it.
 */
#include <math.h>

#include "explain/detector.h"

#define BYTES_PER_REQUEST (32.0 * LB_KIB)
#define LEAST_EXCESS (16.0 * LB_MIB)
#define LEAST_RATE (8.0 * LB_MIB / LB_SECOND)
#define FULL_RATE (200.0 * LB_MIB / LB_SECOND) /* of a middling disk, to give a cost in time */

/* An event is of up to a second, and is dated at its end. */
static struct lb_range range_of(const struct lb_series *series, size_t row)
{
	uint64_t time = lb_series_get(series, row, LB_COL_TIME);

	return (struct lb_range){lb_sub_or_zero(time, LB_SECOND), time};
}

bool lb_shares_a_disk(const struct lb_evidence *evidence, lb_id container, lb_id device)
{
	const struct lb_series *series = &evidence->timeline.streams[LB_STREAM_DISK];
	struct lb_row_list rows = lb_samples_of(evidence, LB_STREAM_DISK, container, 0, UINT64_MAX);

	lb_vector_for_each(row, &rows)
		if (lb_series_get(series, *row, LB_COL_DEVICE) == device)
			return true;
	/* A journal's requests are a kernel thread's. */
	return !rows.count;
}

static struct lb_error *add_suspect(struct lb_diagnosis *diagnosis, lb_id container,
				    const struct lb_burst *burst)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_series *series = &evidence->timeline.streams[LB_STREAM_DISK];
	struct lb_row_list rows =
		lb_samples_of(evidence, LB_STREAM_DISK, container, burst->range.since,
			      burst->range.until + LB_SECOND / 2);
	double length = lb_range_length(burst->range), bytes[2] = {0}, requests = 0, most = -1;
	double excess = (burst->amount - burst->usual) / FULL_RATE;
	LB_SUSPECT suspect = {LB_FINDING_DISK,	     LB_STREAM_DISK,
			      burst->range,	     container,
			      .affected = container, .cost = excess * length / (excess + length)};
	const struct lb_interval *wait;
	struct lb_blame blame;
	lb_id task = 0;

	lb_vector_for_each(row, &rows) {
		double weight = lb_series_get(series, *row, LB_COL_WEIGHT);

		bytes[lb_series_get(series, *row, LB_COL_DIRECTION) == LB_DIRECTION_READ] += weight;
		requests += lb_series_get(series, *row, LB_COL_OPERATIONS);
		if (weight > most) {
			most = weight;
			task = lb_series_get(series, *row, LB_COL_TASK);
			suspect.device = lb_series_get(series, *row, LB_COL_DEVICE);
		}
	}
	LB_TRY(lb_blame(evidence, &(struct lb_blame_query){LB_STREAM_CPU, burst->range, container},
			&blame));
	LB_TRY(lb_blame_waits(evidence, container, burst->range, 1 << LB_NATURE_DISK, &wait));
	suspect.function = wait ? lb_own_function(evidence, wait->stack) : blame.function;
	suspect.reads = bytes[1] > bytes[0];
	suspect.in_kernel = blame.kernel_share > 0.5;
	suspect.routine = lb_is_routine(diagnosis, task, suspect.range);
	lb_buffer_printf(&suspect.summary, "%s %s %s a second %s %s",
			 lb_say_owner(diagnosis, container, task), suspect.reads ? "read" : "wrote",
			 lb_say_size(bytes[suspect.reads] * LB_SECOND / length).text,
			 suspect.reads ? "from" : "to", lb_say_string(diagnosis, suspect.device));
	lb_put_function(&suspect.summary, diagnosis, suspect.function);
	lb_buffer_printf(&suspect.summary, ".");
	lb_buffer_printf(&suspect.detail, "That is %s in %s requests; usually ",
			 lb_say_size(bytes[0] + bytes[1]).text, lb_say_count(requests).text);
	if (burst->usual * 100 < burst->amount)
		lb_end_line(&suspect.detail, "next to none.");
	else
		lb_end_line(&suspect.detail, "%.0f%% of that.", 100 * burst->usual / burst->amount);
	if (wait && wait->target_kind == LB_TARGET_FILE && wait->target)
		lb_end_line(&suspect.detail, "It waited most for %s.",
			    lb_say_string(diagnosis, wait->target));
	/* Under a filter, a neighbour matters only for what it did to others. */
	if (!lb_evidence_wants_container(evidence, container))
		suspect.cost = 0;
	return lb_diagnosis_add(diagnosis, &suspect);
}

static struct lb_error *search_container(struct lb_diagnosis *diagnosis, lb_id container)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_series *series = &evidence->timeline.streams[LB_STREAM_DISK];
	struct lb_row_list rows = lb_samples_of(evidence, LB_STREAM_DISK, container, 0, UINT64_MAX);
	struct lb_burst_query query = lb_container_query(diagnosis, LB_STREAM_COUNTER, container);
	LB_CLEANUP(lb_tally_release) struct lb_tally tally = {0};

	lb_vector_for_each(row, &rows)
		lb_tally_spread(&tally, query.grid, range_of(series, *row),
				lb_series_get(series, *row, LB_COL_WEIGHT) +
					BYTES_PER_REQUEST *
						lb_series_get(series, *row, LB_COL_OPERATIONS));
	LB_TRY(lb_tally_finish(&tally));
	query.life = evidence->range;
	query.quantum = LB_MIB / 4.0;
	query.least_excess = LEAST_EXCESS;
	query.least_rate = LEAST_RATE;

	struct lb_burst burst = lb_find_burst(&tally, &query);

	return burst.verdict == LB_BURST_FOUND ? add_suspect(diagnosis, container, &burst) : NULL;
}

struct lb_error *lb_detect_disks(struct lb_diagnosis *diagnosis)
{
	lb_vector_for_each(container, &diagnosis->containers)
		LB_TRY(search_container(diagnosis, *container));
	return NULL;
}
