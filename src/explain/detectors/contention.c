/*
 * Noisy neighbours. A victim is a container whose queueing for a CPU rose. Those who share a CPU
 * all queue for it, so the culprit is the one whose use of the victim's CPUs rose the most.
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

struct rival {
	double used, gain; /* of the victim's CPUs, in the window */
	double named;	   /* the length of the victim's waits that name it */
};

struct contest {
	struct lb_diagnosis *diagnosis;
	lb_id victim;
	struct lb_burst burst;
	struct lb_map cpus;
	struct rival *rivals; /* by container */
	double by_outside, by_anyone;
};

static void release_contest(struct contest *contest)
{
	lb_map_release(&contest->cpus);
	free(contest->rivals);
}

static struct lb_error *read_waits(struct contest *contest)
{
	const struct lb_evidence *evidence = contest->diagnosis->evidence;
	struct lb_row_list rows = lb_waits_of(evidence, contest->victim);

	lb_vector_for_each(row, &rows) {
		const struct lb_interval *wait = &evidence->waits.items[*row];
		double length = lb_range_overlap(wait->range, contest->burst.range);

		if (!lb_is_queueing(wait) || !length)
			continue;
		if (!lb_map_put(&contest->cpus, wait->cpu, true))
			return lb_error_no_memory();
		contest->by_anyone += length;
		if (wait->cause == LB_CAUSE_TASK)
			contest->rivals[lb_get_task(evidence->catalog, wait->other)->container]
				.named += length;
		else if (wait->cause == LB_CAUSE_OUTSIDE)
			contest->by_outside += length;
	}
	return NULL;
}

static struct lb_error *read_samples(struct contest *contest)
{
	const struct lb_evidence *evidence = contest->diagnosis->evidence;
	const struct lb_series *samples = &evidence->timeline.streams[LB_STREAM_CPU];
	struct lb_range window = contest->burst.range;
	struct lb_range all = lb_range_common(lb_container_life(evidence, contest->victim),
					      lb_range_widen(window, BASELINE, BASELINE));
	double outside_weight =
		(double)lb_range_length(window) /
		LB_MAX(lb_sub_or_zero(lb_range_length(all), lb_range_length(window)), 1);
	size_t end = lb_series_first_at(samples, all.until);

	LB_TRY(lb_add_cpus_of(evidence, contest->victim, window, &contest->cpus));
	if (!contest->cpus.count)
		LB_TRY(lb_add_cpus_of(evidence, contest->victim, all, &contest->cpus));
	for (size_t row = lb_series_first_at(samples, all.since); row < end; row++) {
		uint64_t time = lb_series_get(samples, row, LB_COL_TIME);
		struct rival *rival = &contest->rivals[lb_container_of_sample(evidence, row)];
		bool inside = time >= window.since && time < window.until;

		if (contest->cpus.count &&
		    !lb_map_get(&contest->cpus, lb_series_get(samples, row, LB_COL_CPU)))
			continue;
		rival->used += inside * lb_time_of_sample(evidence, row);
		rival->gain += (inside ? 1 : -outside_weight) * lb_time_of_sample(evidence, row);
	}
	return NULL;
}

/* False where the CPU went to nobody who was recorded. */
static bool find_culprit(const struct contest *contest, lb_id *culprit)
{
	const struct rival *rivals = contest->rivals;
	double excess = contest->burst.amount - contest->burst.usual;
	double enough = ENOUGH_TO_BLAME * LB_MIN(excess, lb_range_length(contest->burst.range));
	lb_id gained = 0, named = 0;

	lb_vector_for_each(container, &contest->diagnosis->containers) {
		if (rivals[*container].gain > rivals[gained].gain)
			gained = *container;
		if (rivals[*container].named > rivals[named].named)
			named = *container;
	}
	*culprit = rivals[gained].gain >= enough ? gained : named;
	if (contest->by_outside > excess / 2 && contest->by_outside > 2 * rivals[*culprit].named &&
	    *culprit != contest->victim)
		return false;
	return rivals[gained].gain >= enough || rivals[named].named >= excess / 2;
}

static void put_suffering(struct lb_buffer *out, const struct contest *contest)
{
	lb_buffer_printf(out, "%s waited %s for a CPU (usually %s)",
			 lb_say_container(contest->diagnosis, contest->victim),
			 lb_say_time(contest->burst.amount).text,
			 lb_say_time(contest->burst.usual).text);
}

static struct lb_error *accuse_outside(const struct contest *contest)
{
	double excess = contest->burst.amount - contest->burst.usual;
	/* In a tenant's extract, that is what any neighbour looks like. */
	bool extract = lb_meta_get(contest->diagnosis->evidence->meta, "extract");
	LB_SUSPECT suspect = {
		LB_FINDING_CONTENTION, LB_STREAM_WAIT,
		contest->burst.range,  .cost = (extract ? 1 : OUTSIDE_WEIGHT) * excess,
		.outside = true,       .linked = contest->victim};

	if (!extract && excess < LB_MAX(OUTSIDE_LEAST_EXCESS,
					OUTSIDE_LEAST_SHARE * lb_range_length(suspect.range)))
		return NULL;
	put_suffering(&suspect.summary, contest);
	lb_buffer_printf(&suspect.summary, " because of something outside this recording.");
	lb_end_line(
		&suspect.detail,
		extract ? "An extract leaves neighbours out; its operator's snapshot may name it."
			: "A recording of the whole host would name it, unless it was a "
			  "hypervisor.");
	return lb_diagnosis_add(contest->diagnosis, &suspect);
}

static struct lb_error *accuse(const struct contest *contest, lb_id culprit)
{
	struct lb_diagnosis *diagnosis = contest->diagnosis;
	LB_SUSPECT suspect = {LB_FINDING_CONTENTION,
			      LB_STREAM_CPU,
			      contest->burst.range,
			      culprit,
			      .cost = contest->burst.amount - contest->burst.usual,
			      .linked = contest->victim};
	struct lb_blame_query query = {LB_STREAM_CPU, suspect.range, culprit,
				       .cpus = contest->cpus.count ? &contest->cpus : NULL};
	struct lb_blame blame;

	LB_TRY(lb_blame(diagnosis->evidence, &query, &blame));
	suspect.function = blame.function;
	put_suffering(&suspect.summary, contest);
	lb_buffer_printf(&suspect.summary, " because %s took it",
			 lb_say_owner(diagnosis, culprit, blame.task));
	if (blame.function)
		lb_buffer_printf(&suspect.summary, " to run %s",
				 lb_say_string(diagnosis, blame.function));
	lb_buffer_printf(&suspect.summary, ".");
	if (blame.samples) {
		lb_buffer_printf(&suspect.detail, "%s used %s of CPU time there",
				 lb_say_container(diagnosis, culprit),
				 lb_say_time(contest->rivals[culprit].used).text);
		lb_put_share(&suspect.detail, diagnosis, &blame);
		lb_end_line(&suspect.detail, ".");
	}
	lb_put_witness(&suspect.detail, diagnosis, &blame);
	return lb_diagnosis_add(diagnosis, &suspect);
}

static struct lb_error *hold_contest(struct lb_diagnosis *diagnosis, lb_id victim,
				     struct lb_burst burst)
{
	LB_CLEANUP(release_contest) struct contest contest = {diagnosis, victim, burst};
	lb_id culprit;

	contest.rivals = calloc(lb_catalog_count(diagnosis->evidence->catalog, LB_TABLE_CONTAINER),
				sizeof(*contest.rivals));
	if (!contest.rivals)
		return lb_error_no_memory();
	LB_TRY(read_waits(&contest));
	LB_TRY(read_samples(&contest));
	if (!find_culprit(&contest, &culprit))
		return accuse_outside(&contest);
	/* One that crowded itself has a CPU burst. */
	return culprit == victim ? NULL : accuse(&contest, culprit);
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
		LB_TRY(hold_contest(diagnosis, victim->container, victim->burst));
	return NULL;
}
