/*
 * Memory that grows, and a container that has run out of it.
 *
 * Every heap grows as it warms up, so growth must be gradual and kept, and either near the limit or
 * large. At its limit a container has to reclaim a page for each that it wants, and reads again
 * what it had in the page cache. Being at the limit is normal, so one of those two must rise.
 */
#include <math.h>

#include "explain/growth.h"

#define WARM_UP (10 * LB_SECOND)
#define SHORTEST_GROWTH (3 * LB_SECOND)
#define LEAST_GROWTH (32.0 * LB_MIB)
#define LARGE_GROWTH (100.0 * LB_MIB)
#define LARGE_RATE (1.0 * LB_MIB / LB_SECOND)
#define NEAR_THE_LIMIT 0.85
#define SOON (5 * LB_MINUTE)
#define MUCH_RECLAIM 0.01 /* of the time */
#define MUCH_READING (4.0 * LB_MIB / LB_SECOND)

static bool is_trouble(const struct lb_evidence *evidence, const struct lb_growth *growth)
{
	struct lb_counter use = lb_memory_in_use(evidence, growth->container);
	double rise = growth->to - growth->from, length = lb_range_length(growth->range);
	double kept = lb_counter_level(use, growth->range.until + WARM_UP) - growth->from;
	const struct lb_service *service = lb_service_find(&evidence->services, growth->container);
	uint64_t born = 0;

	if (rise < LEAST_GROWTH || length < SHORTEST_GROWTH || growth->largest_step * 2 > rise)
		return false;
	if (growth->limit && growth->to >= NEAR_THE_LIMIT * growth->limit)
		return true;
	for (size_t i = 0; service && i < service->members.count; i++)
		if (service->members.items[i].seen.since < growth->range.until)
			born = service->members.items[i].seen.since;
	if (born > evidence->range.since + LB_SECOND && growth->range.since < born + WARM_UP &&
	    growth->range.until + SHORTEST_GROWTH < evidence->range.until)
		return false;
	if (growth->limit && growth->range.until + SHORTEST_GROWTH >= evidence->range.until &&
	    growth->to + rise / length * SOON >= growth->limit)
		return true;
	return rise >= fmax(LARGE_GROWTH, growth->from / 2) && rise >= LARGE_RATE * length &&
	       kept * 2 >= rise;
}

static struct lb_error *search_growth(struct lb_diagnosis *diagnosis, lb_id container)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	struct lb_counter use = lb_memory_in_use(evidence, container);
	const struct lb_counter_reading *peak = use.readings;

	for (size_t i = 0; i < use.count; i++)
		if (use.readings[i].value > peak->value + peak->value / 100)
			peak = &use.readings[i];

	struct lb_growth growth =
		peak ? lb_find_growth(evidence, container, peak->time) : (struct lb_growth){0};
	/* Nothing waits yet, but it will: a second of growth counts as one of a thread's. */
	LB_SUSPECT suspect = {LB_FINDING_MEMORY,     LB_STREAM_COUNTER,
			      growth.range,	     container,
			      .affected = container, .cost = lb_range_length(growth.range)};
	struct lb_blame faults;

	if (!is_trouble(evidence, &growth) ||
	    !lb_ranges_overlap(growth.range, diagnosis->focus.range))
		return NULL;
	lb_buffer_printf(&suspect.summary, "The memory of %s ",
			 lb_say_container(diagnosis, container));
	LB_TRY(lb_put_growth(&suspect, diagnosis, &growth));
	lb_buffer_printf(&suspect.summary, ".");
	if (suspect.function)
		return lb_diagnosis_add(diagnosis, &suspect);
	LB_TRY(lb_blame(evidence,
			&(struct lb_blame_query){LB_STREAM_FAULT, growth.range, container},
			&faults));
	suspect.function = faults.function;
	lb_buffer_printf(&suspect.detail, "What holds it could not be seen");
	if (faults.function)
		lb_buffer_printf(&suspect.detail, ", but %.0f%% of its page faults were in %s",
				 100 * faults.share, lb_say_string(diagnosis, faults.function));
	lb_end_line(&suspect.detail, ".");
	return lb_diagnosis_add(diagnosis, &suspect);
}

static struct lb_error *find_rise(const struct lb_diagnosis *diagnosis, lb_id container,
				  const char *name, double rate, struct lb_burst *burst)
{
	struct lb_burst_query query = lb_container_query(diagnosis, LB_STREAM_COUNTER, container);
	LB_CLEANUP(lb_tally_release) struct lb_tally tally = {0};

	lb_tally_rises(&tally, query.grid, lb_cgroup_counter(diagnosis->evidence, container, name));
	LB_TRY(lb_tally_finish(&tally));
	query.least_rate = rate;
	query.least_excess = rate * LB_SECOND;
	query.quantum = query.least_excess / 20;
	*burst = lb_find_burst(&tally, &query);
	return NULL;
}

static struct lb_error *search_reclaim(struct lb_diagnosis *diagnosis, lb_id container)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	struct lb_counter limits = lb_cgroup_counter(evidence, container, "memory.limit");
	struct lb_burst burst;

	LB_TRY(find_rise(diagnosis, container, "memory.reclaim_ns", MUCH_RECLAIM, &burst));

	bool reclaimed = burst.verdict == LB_BURST_FOUND;

	if (!reclaimed && limits.count)
		LB_TRY(find_rise(diagnosis, container, "io.read_bytes", MUCH_READING, &burst));

	uint64_t middle = burst.range.since + lb_range_length(burst.range) / 2;
	double limit = lb_counter_level(limits, middle);
	bool at_limit =
		limit && lb_counter_level(lb_cgroup_counter(evidence, container, "memory.bytes"),
					  middle) >= NEAR_THE_LIMIT * limit;

	if (burst.verdict != LB_BURST_FOUND || !(reclaimed || at_limit))
		return NULL;

	double read = lb_counter_rise(lb_cgroup_counter(evidence, container, "io.read_bytes"),
				      burst.range);
	LB_SUSPECT suspect = {
		LB_FINDING_MEMORY,     LB_STREAM_CPU,
		burst.range,	       container,
		.affected = container, .cost = reclaimed ? burst.amount - burst.usual : 1,
		.in_kernel = true};
	const struct lb_interval *wait;
	struct lb_blame blame;

	LB_TRY(lb_blame(evidence, &(struct lb_blame_query){LB_STREAM_CPU, burst.range, container},
			&blame));
	LB_TRY(lb_blame_waits(evidence, container, burst.range,
			      1 << LB_NATURE_MEMORY | 1 << LB_NATURE_DISK, &wait));
	suspect.function = wait ? lb_own_function(evidence, wait->stack) : blame.function;
	suspect.stream = wait ? LB_STREAM_WAIT : LB_STREAM_CPU;
	lb_buffer_printf(&suspect.summary, "%s ", lb_say_container(diagnosis, container));
	if (at_limit)
		lb_buffer_printf(&suspect.summary, "was at its memory limit of %s",
				 lb_say_size(limit).text);
	else
		lb_buffer_printf(&suspect.summary, "was short of memory");
	lb_buffer_printf(&suspect.summary, "%s", suspect.function ? ", and had to free pages" : "");
	lb_put_function(&suspect.summary, diagnosis, suspect.function);
	lb_buffer_printf(&suspect.summary, ".");
	if (reclaimed)
		lb_end_line(&suspect.detail, "It spent %s on reclaim; usually %s.",
			    lb_say_time(burst.amount).text, lb_say_time(burst.usual).text);
	if (read >= LB_MIB)
		lb_end_line(&suspect.detail, "It read %s from disk meanwhile.",
			    lb_say_size(read).text);
	return lb_diagnosis_add(diagnosis, &suspect);
}

struct lb_error *lb_detect_memory(struct lb_diagnosis *diagnosis)
{
	lb_vector_for_each(container, &diagnosis->containers) {
		if (!lb_evidence_wants_container(diagnosis->evidence, *container))
			continue;
		LB_TRY(search_growth(diagnosis, *container));
		LB_TRY(search_reclaim(diagnosis, *container));
	}
	return NULL;
}
