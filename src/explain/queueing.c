#include "explain/queueing.h"

#include <math.h>

#include "base/collections/keyed.h"

#define LEAST_EXCESS (60 * LB_MILLISECOND)
#define LEAST_SHARE 0.15
#define QUANTUM (5 * LB_MILLISECOND)
#define COUNTER_INTERVAL (100 * LB_MILLISECOND)
#define LEAST_RATIO_IN_OTHERS_BURST 1.3
#define STEADY_SHARE 0.5

/* Long waits go where they happened, and the counter adds the short ones. */
static struct lb_error *tally_queueing(const struct lb_diagnosis *diagnosis, lb_id container,
				       struct lb_tally *tally)
{
	const struct lb_grid *grid = &diagnosis->grids[LB_STREAM_COUNTER];
	struct lb_counter counter =
		lb_cgroup_counter(diagnosis->evidence, container, "cpu.wait_ns");
	LB_CLEANUP(lb_tally_release) struct lb_tally ended = {0};
	uint64_t longest_interval = COUNTER_INTERVAL + diagnosis->evidence->resolution.step;
	double counted = 0;
	uint32_t slot;
	struct lb_row_list rows = lb_waits_of(diagnosis->evidence, container);

	lb_vector_for_each(row, &rows) {
		const struct lb_interval *wait = &diagnosis->evidence->waits.items[*row];

		if (!lb_is_queueing(wait))
			continue;
		lb_tally_add_wait(tally, grid, wait);
		if (lb_grid_slot_at(grid, wait->range.until, &slot))
			lb_tally_add(&ended, slot, wait->weight);
	}
	LB_TRY(lb_tally_finish(&ended));
	for (size_t i = 1; i < counter.count; i++) {
		const struct lb_counter_reading *now = &counter.readings[i], *before = now - 1;
		struct lb_range interval = {
			LB_MAX(before->time, lb_sub_or_zero(now->time, longest_interval)),
			now->time};
		struct lb_slots slots =
			lb_grid_slots(grid, (struct lb_range){before->time, now->time});
		double rise = lb_sub_or_zero(now->value, before->value);

		counted = LB_MAX(counted, lb_tally_sum(&ended, (struct lb_slots){0, slots.first}));

		double known = LB_MIN(rise, lb_tally_sum(&ended, (struct lb_slots){0, slots.end}) -
						    counted);

		counted += known;
		lb_tally_spread(tally, grid, interval, rise - known);
	}
	return lb_tally_finish(tally);
}

struct lb_error *lb_add_cpus_of(const struct lb_evidence *evidence, lb_id container,
				struct lb_range range, struct lb_map *cpus)
{
	const struct lb_series *samples = &evidence->timeline.streams[LB_STREAM_CPU];
	struct lb_row_list rows =
		lb_samples_of(evidence, LB_STREAM_CPU, container, range.since, range.until);

	lb_vector_for_each(row, &rows)
		if (!lb_map_put(cpus, lb_series_get(samples, *row, LB_COL_CPU), true))
			return lb_error_no_memory();
	return NULL;
}

static struct lb_error *measure_use(const struct lb_diagnosis *diagnosis, struct lb_cpu_use *use)
{
	const struct lb_series *samples = &diagnosis->evidence->timeline.streams[LB_STREAM_CPU];
	const struct lb_grid *grid = &diagnosis->grids[LB_STREAM_CPU];
	uint32_t slot;

	if (!lb_vector_extend(&use->all, grid->step_of_slot.count + 1))
		return lb_error_no_memory();
	for (size_t row = 0; row < samples->count; row++) {
		uint64_t cpu = lb_series_get(samples, row, LB_COL_CPU);
		double time = lb_time_of_sample(diagnosis->evidence, row);

		if (!lb_grid_slot_at(grid, lb_series_get(samples, row, LB_COL_TIME), &slot))
			continue;

		struct lb_tally *tally =
			lb_keyed_item(&use->index, &use->each, cpu, (struct lb_tally){0});

		if (!tally)
			return lb_error_no_memory();
		lb_tally_add(tally, slot, time);
		if (tally->failed)
			return lb_error_no_memory();
		use->all.items[slot] += time;
	}
	return NULL;
}

void lb_cpu_use_release(struct lb_cpu_use *use)
{
	lb_vector_for_each(tally, &use->each)
		lb_tally_release(tally);
	lb_vector_release(&use->each);
	lb_vector_release(&use->all);
	lb_map_release(&use->index);
}

/* A container mostly has a few CPUs, or nearly all. That is all, less the few that it lacks. */
static void add_use_of(const struct lb_cpu_use *use, const struct lb_map *cpus, double *by_slot)
{
	bool has_most = cpus->count * 2 > use->each.count;

	if (has_most)
		memcpy(by_slot, use->all.items, use->all.count * sizeof(*by_slot));
	lb_map_for_each(cpu, &use->index)
		if (!lb_map_get(cpus, cpu->key) == has_most)
			lb_vector_for_each(point, &use->each.items[cpu->value - 1].points)
				by_slot[point->slot] += has_most ? -point->amount : point->amount;
}

static struct lb_error *tally_others(const struct lb_diagnosis *diagnosis,
				     const struct lb_cpu_use *use, lb_id container,
				     const struct lb_map *cpus, struct lb_tally *others)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_series *samples = &evidence->timeline.streams[LB_STREAM_CPU];
	struct lb_row_list own = lb_samples_of(evidence, LB_STREAM_CPU, container, 0, UINT64_MAX);
	LB_AUTOFREE double *by_slot = calloc(use->all.count, sizeof(*by_slot));
	uint32_t slot;

	if (!by_slot)
		return lb_error_no_memory();
	add_use_of(use, cpus, by_slot);
	lb_vector_for_each(row, &own)
		if (lb_map_get(cpus, lb_series_get(samples, *row, LB_COL_CPU)) &&
		    lb_grid_slot_at(&diagnosis->grids[LB_STREAM_CPU],
				    lb_series_get(samples, *row, LB_COL_TIME), &slot))
			by_slot[slot] -= lb_time_of_sample(evidence, *row);
	/* To the nanosecond, so that the order of the sums leaves no trace. */
	for (slot = 0; slot < use->all.count; slot++)
		if (by_slot[slot] >= 1)
			lb_tally_add(others, slot, round(by_slot[slot]));
	return lb_tally_finish(others);
}

/* When others used the container's CPUs more than they usually do. */
static struct lb_error *find_others_burst(const struct lb_diagnosis *diagnosis,
					  struct lb_cpu_use *use, lb_id container,
					  struct lb_burst *burst)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	struct lb_burst_query query = lb_container_query(diagnosis, LB_STREAM_CPU, container);
	LB_CLEANUP(lb_tally_release) struct lb_tally others = {0};
	LB_CLEANUP(lb_map_release) struct lb_map cpus = {0};

	if (!use->all.count)
		LB_TRY(measure_use(diagnosis, use));
	LB_TRY(lb_add_cpus_of(evidence, container, query.life, &cpus));
	LB_TRY(tally_others(diagnosis, use, container, &cpus, &others));
	query.quantum = evidence->sample_time;
	query.least_excess = LEAST_EXCESS;
	query.least_rate = LEAST_SHARE;
	*burst = lb_find_burst(&others, &query);
	return NULL;
}

/* Turns a burst of something else into one of queueing, if that rose with it. */
static void measure_queueing(const struct lb_tally *queueing, const struct lb_burst_query *query,
			     struct lb_burst *burst)
{
	double length = lb_range_length(burst->range);
	double all = lb_tally_sum(queueing, lb_grid_slots(query->grid, query->life));

	burst->amount = lb_tally_sum(queueing, lb_grid_slots(query->grid, burst->range));
	burst->usual = (all - burst->amount) * length / (lb_range_length(query->life) - length);
	if (burst->amount < LEAST_RATIO_IN_OTHERS_BURST * burst->usual ||
	    burst->amount - burst->usual < LB_MAX(LEAST_EXCESS, LEAST_SHARE * length))
		burst->verdict = LB_BURST_NONE;
}

struct lb_error *lb_find_queueing(struct lb_diagnosis *diagnosis, struct lb_cpu_use *use,
				  lb_id container, struct lb_burst *burst)
{
	LB_CLEANUP(lb_tally_release) struct lb_tally queueing = {0};
	struct lb_burst_query query = lb_container_query(diagnosis, LB_STREAM_COUNTER, container);

	LB_TRY(tally_queueing(diagnosis, container, &queueing));
	query.quantum = QUANTUM;
	query.least_excess = LEAST_EXCESS;
	query.least_rate = LEAST_SHARE;
	*burst = lb_find_burst(&queueing, &query);

	double all = lb_tally_sum(&queueing, lb_grid_slots(query.grid, query.life));
	double life = lb_range_length(query.life);

	if (burst->verdict == LB_BURST_FOUND || all <= LEAST_SHARE / 2 * life)
		return NULL;
	/* Threads that always queue behind each other hide a neighbour, so look from its side. */
	LB_TRY(find_others_burst(diagnosis, use, container, burst));
	if (burst->verdict == LB_BURST_FOUND)
		measure_queueing(&queueing, &query, burst);
	if (burst->verdict != LB_BURST_FOUND && life >= LB_SECOND && all >= STEADY_SHARE * life &&
	    query.life.since < diagnosis->evidence->range.since + LB_SECOND)
		lb_note(diagnosis->caveats,
			"%s was short of CPU throughout: its threads waited %s for one in %s.",
			lb_say_container(diagnosis, container), lb_say_time(all).text,
			lb_say_time(life).text);
	return NULL;
}
