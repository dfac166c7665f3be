/*
 * Noisy neighbours: a container that queued for a CPU because another took it.
 *
 * A victim is a container whose queueing rose. Its waits name the task that had the CPU, but all
 * who share a CPU queue for it and run in turn, so the one named most may be a steady bystander.
 * The culprit is the one whose use of the victim's CPUs rose the most, and the waits decide only
 * where nobody's rose enough. Where the CPU went to nobody who was recorded, the finding says so
 * and names no container.
 */
#include "explain/queueing.h"

#define BASELINE (30 * LB_SECOND)
#define ENOUGH_TO_BLAME 0.4 /* of the queueing, or of the window if that is shorter */
/* Every host has some of this, and nothing can be said about it. */
#define OUTSIDE_LEAST_EXCESS (200 * LB_MILLISECOND)
#define OUTSIDE_LEAST_SHARE 0.35
#define OUTSIDE_WEIGHT 0.2
/* Each takes a minute of the whole host's samples, and one culprit can have a thousand. */
#define MOST_VICTIMS 64

struct neighbour {
	double used, gain; /* of the victim's CPUs, in the window */
	double named;	   /* the length of the victim's waits that name it */
};

struct contention {
	struct lb_diagnosis *diagnosis;
	lb_id victim;
	struct lb_burst burst;
	struct lb_map cpus;
	struct neighbour *neighbours; /* by container */
	double by_outside;
};

static void release_contention(struct contention *contention)
{
	lb_map_release(&contention->cpus);
	free(contention->neighbours);
}

static struct lb_error *read_waits(struct contention *contention)
{
	const struct lb_evidence *evidence = contention->diagnosis->evidence;
	struct lb_row_list rows = lb_waits_of(evidence, contention->victim);

	lb_vector_for_each(row, &rows) {
		const struct lb_interval *wait = &evidence->waits.items[*row];
		double length = lb_range_overlap(wait->range, contention->burst.range);

		if (!lb_is_queueing(wait) || !length)
			continue;
		if (!lb_map_put(&contention->cpus, wait->cpu, true))
			return lb_error_no_memory();
		if (wait->cause == LB_CAUSE_TASK)
			contention->neighbours[lb_container_of_task(evidence, wait->other)].named +=
				length;
		else if (wait->cause == LB_CAUSE_OUTSIDE)
			contention->by_outside += length;
	}
	return NULL;
}

static struct lb_error *read_samples(struct contention *contention)
{
	const struct lb_evidence *evidence = contention->diagnosis->evidence;
	const struct lb_series *samples = &evidence->timeline.streams[LB_STREAM_CPU];
	struct lb_range window = contention->burst.range;
	struct lb_range all = lb_range_common(lb_container_life(evidence, contention->victim),
					      lb_range_widen(window, BASELINE, BASELINE));
	double outside_weight =
		(double)lb_range_length(window) /
		LB_MAX(lb_sub_or_zero(lb_range_length(all), lb_range_length(window)), 1);
	size_t end = lb_series_first_at(samples, all.until);

	LB_TRY(lb_add_cpus_of(evidence, contention->victim, window, &contention->cpus));
	if (!contention->cpus.count)
		LB_TRY(lb_add_cpus_of(evidence, contention->victim, all, &contention->cpus));
	for (size_t row = lb_series_first_at(samples, all.since); row < end; row++) {
		uint64_t time = lb_series_get(samples, row, LB_COL_TIME);
		lb_id task = lb_series_get(samples, row, LB_COL_TASK);
		struct neighbour *neighbour =
			&contention->neighbours[lb_container_of_task(evidence, task)];
		bool inside = time >= window.since && time < window.until;

		if (contention->cpus.count &&
		    !lb_map_get(&contention->cpus, lb_series_get(samples, row, LB_COL_CPU)))
			continue;
		neighbour->used += inside * lb_time_of_sample(evidence, row);
		neighbour->gain +=
			(inside ? 1 : -outside_weight) * lb_time_of_sample(evidence, row);
	}
	return NULL;
}

/* False where the CPU went to nobody who was recorded. */
static bool find_culprit(const struct contention *contention, lb_id *culprit)
{
	const struct neighbour *neighbours = contention->neighbours;
	double excess = contention->burst.amount - contention->burst.usual;
	double enough = ENOUGH_TO_BLAME * LB_MIN(excess, lb_range_length(contention->burst.range));
	lb_id gained = 0, named = 0;

	lb_vector_for_each(container, &contention->diagnosis->containers) {
		if (neighbours[*container].gain > neighbours[gained].gain)
			gained = *container;
		if (neighbours[*container].named > neighbours[named].named)
			named = *container;
	}
	*culprit = neighbours[gained].gain >= enough ? gained : named;
	if (contention->by_outside > excess / 2 &&
	    contention->by_outside > 2 * neighbours[*culprit].named &&
	    *culprit != contention->victim)
		return false;
	return neighbours[gained].gain >= enough || neighbours[named].named >= excess / 2;
}

static void put_queueing(struct lb_buffer *out, const struct contention *contention)
{
	lb_buffer_printf(out, "%s waited %s for a CPU (usually %s)",
			 lb_say_container(contention->diagnosis, contention->victim),
			 lb_say_time(contention->burst.amount).text,
			 lb_say_time(contention->burst.usual).text);
}

static struct lb_error *add_outside_suspect(const struct contention *contention)
{
	double excess = contention->burst.amount - contention->burst.usual;
	/* In a tenant's extract, that is what any neighbour looks like. */
	bool extract = lb_meta_get(contention->diagnosis->evidence->meta, "extract");
	LB_SUSPECT suspect = {
		LB_FINDING_CONTENTION,	 LB_STREAM_WAIT,
		contention->burst.range, .harm = (extract ? 1 : OUTSIDE_WEIGHT) * excess,
		.outside = true,	 .affected = contention->victim};

	if (!extract && excess < LB_MAX(OUTSIDE_LEAST_EXCESS,
					OUTSIDE_LEAST_SHARE * lb_range_length(suspect.range)))
		return NULL;
	put_queueing(&suspect.summary, contention);
	lb_buffer_printf(&suspect.summary, " because of something outside this recording.");
	lb_end_line(
		&suspect.detail,
		extract ? "An extract leaves neighbours out; its operator's snapshot may name it."
			: "A recording of the whole host would name it, unless it was a "
			  "hypervisor.");
	return lb_diagnosis_add(contention->diagnosis, &suspect);
}

static struct lb_error *add_suspect(const struct contention *contention, lb_id culprit)
{
	struct lb_diagnosis *diagnosis = contention->diagnosis;
	LB_SUSPECT suspect = {LB_FINDING_CONTENTION,
			      LB_STREAM_CPU,
			      contention->burst.range,
			      culprit,
			      .harm = contention->burst.amount - contention->burst.usual,
			      .affected = contention->victim};
	struct lb_blame_query query = {LB_STREAM_CPU, suspect.range, culprit,
				       .cpus = contention->cpus.count ? &contention->cpus : NULL};
	struct lb_blame blame;

	LB_TRY(lb_blame(diagnosis->evidence, &query, &blame));
	suspect.function = blame.function;
	suspect.in_kernel = blame.kernel_share > 0.5;
	suspect.routine = lb_is_routine(diagnosis, blame.task, suspect.range);
	put_queueing(&suspect.summary, contention);
	lb_buffer_printf(&suspect.summary, " because %s took it",
			 lb_say_owner(diagnosis, culprit, blame.task));
	if (blame.function)
		lb_buffer_printf(&suspect.summary, " to run %s",
				 lb_say_string(diagnosis, blame.function));
	lb_buffer_printf(&suspect.summary, ".");
	if (blame.samples) {
		lb_buffer_printf(&suspect.detail, "%s used %s of CPU time there",
				 lb_say_container(diagnosis, culprit),
				 lb_say_time(contention->neighbours[culprit].used).text);
		lb_put_share(&suspect.detail, diagnosis, &blame);
		lb_end_line(&suspect.detail, ".");
	}
	lb_put_task_and_caller(&suspect.detail, diagnosis, &blame);
	return lb_diagnosis_add(diagnosis, &suspect);
}

static struct lb_error *find_cause(struct lb_diagnosis *diagnosis, lb_id victim,
				   struct lb_burst burst)
{
	LB_CLEANUP(release_contention) struct contention contention = {diagnosis, victim, burst};
	lb_id culprit;

	contention.neighbours =
		calloc(lb_catalog_count(diagnosis->evidence->catalog, LB_TABLE_CONTAINER),
		       sizeof(*contention.neighbours));
	if (!contention.neighbours)
		return lb_error_no_memory();
	LB_TRY(read_waits(&contention));
	LB_TRY(read_samples(&contention));
	if (!find_culprit(&contention, &culprit))
		return add_outside_suspect(&contention);
	/* One that crowded itself has a CPU burst. */
	return culprit == victim ? NULL : add_suspect(&contention, culprit);
}

struct victim {
	lb_id container;
	struct lb_burst burst;
};

typedef LB_VECTOR(struct victim) victims;

static double excess_of(const struct victim *victim)
{
	return victim->burst.amount - victim->burst.usual;
}

static void drop_least_hurt(victims *all)
{
	struct victim *least = all->items;

	lb_vector_for_each(victim, all)
		if (excess_of(victim) < excess_of(least))
			least = victim;
	*least = all->items[--all->count];
}

struct lb_error *lb_detect_contention(struct lb_diagnosis *diagnosis)
{
	LB_CLEANUP(lb_cpu_use_release) struct lb_cpu_use use = {0};
	LB_CLEANUP(lb_vector_release) victims worst = {0};
	size_t found = 0;

	lb_vector_for_each(container, &diagnosis->containers) {
		struct victim victim = {*container};

		if (!lb_evidence_wants_container(diagnosis->evidence, *container))
			continue;
		LB_TRY(lb_find_queueing(diagnosis, &use, *container, &victim.burst));
		if (victim.burst.verdict != LB_BURST_FOUND)
			continue;
		if (!lb_vector_push(&worst, victim))
			return lb_error_no_memory();
		if (++found > MOST_VICTIMS)
			drop_least_hurt(&worst);
	}
	if (found > MOST_VICTIMS)
		lb_note(diagnosis->caveats,
			"%s containers waited for a CPU more than usual; the worst %d were looked "
			"into.",
			lb_format_count(found).text, MOST_VICTIMS);
	lb_vector_for_each(victim, &worst)
		LB_TRY(find_cause(diagnosis, victim->container, victim->burst));
	return NULL;
}
