/*
 * Noisy neighbours. A victim is a container whose queueing for a CPU rose. Those who share a CPU
 * all queue for it, so the culprit is the one whose use of the victim's CPUs rose the most.
 */
#include "analyze/explain/inquiry.h"

#define LEAST_EXCESS (60 * LB_MILLISECOND)
#define LEAST_SHARE 0.15
#define QUANTUM (5 * LB_MILLISECOND)
#define COUNTER_INTERVAL (100 * LB_MILLISECOND)
#define BASELINE (30 * LB_SECOND)
#define ENOUGH_TO_BLAME 0.4 /* of the queueing, or of the window if that is shorter */
#define STEADY_SHARE 0.25
/* Every host has some of this, and nothing can be said about it. */
#define OUTSIDE_LEAST_EXCESS (200 * LB_MILLISECOND)
#define OUTSIDE_LEAST_SHARE 0.35
#define OUTSIDE_WEIGHT 0.2

struct rival {
	double used, gain; /* of the victim's CPUs, in the window */
	double named;	   /* the length of the victim's waits that name it */
};

struct contest {
	struct lb_inquiry *inquiry;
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

static bool is_queueing(const struct lb_spell *wait, lb_id container)
{
	return wait->container == container && wait->state == LB_WAIT_RUNNABLE &&
	       wait->cause != LB_CAUSE_QUOTA;
}

/* Long waits go where they happened, and the counter adds the short ones. */
static struct lb_error *tally_queueing(const struct lb_inquiry *inquiry, lb_id container,
				       struct lb_tally *tally)
{
	const struct lb_grid *grid = &inquiry->grids[LB_STREAM_COUNTER];
	struct lb_counter counter = lb_cgroup_counter(inquiry->evidence, container, "cpu.wait_ns");
	LB_CLEANUP(lb_tally_release) struct lb_tally ended = {0};
	double counted = 0;
	uint32_t slot;

	lb_vector_for_each(wait, &inquiry->evidence->waits) {
		if (!is_queueing(wait, container))
			continue;
		lb_tally_spread(tally, grid, wait->range, lb_range_length(wait->range));
		if (lb_grid_slot_at(grid, wait->range.until, &slot))
			lb_tally_add(&ended, slot, lb_range_length(wait->range));
	}
	LB_TRY(lb_tally_finish(&ended));
	for (size_t i = 1; i < counter.count; i++) {
		const struct lb_reading_of_counter *now = &counter.readings[i], *before = now - 1;
		struct lb_range interval = {
			LB_MAX(before->time, lb_sub_or_zero(now->time, COUNTER_INTERVAL)),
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

static struct lb_error *read_waits(struct contest *contest)
{
	const struct lb_evidence *evidence = contest->inquiry->evidence;

	lb_vector_for_each(wait, &evidence->waits) {
		double length = lb_range_overlap(wait->range, contest->burst.range);

		if (!is_queueing(wait, contest->victim) || !length)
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

static lb_id container_at(const struct lb_evidence *evidence, size_t row)
{
	lb_id task = lb_series_get(&evidence->timeline.streams[LB_STREAM_CPU], row, LB_COL_TASK);

	return lb_get_task(evidence->catalog, task)->container;
}

static struct lb_error *add_cpus(struct contest *contest, struct lb_range range)
{
	const struct lb_evidence *evidence = contest->inquiry->evidence;
	const struct lb_series *samples = &evidence->timeline.streams[LB_STREAM_CPU];
	size_t end = lb_series_first_at(samples, range.until);

	for (size_t row = lb_series_first_at(samples, range.since); row < end; row++)
		if (container_at(evidence, row) == contest->victim &&
		    !lb_map_put(&contest->cpus, lb_series_get(samples, row, LB_COL_CPU), true))
			return lb_error_no_memory();
	return NULL;
}

static struct lb_error *read_samples(struct contest *contest)
{
	const struct lb_evidence *evidence = contest->inquiry->evidence;
	const struct lb_series *samples = &evidence->timeline.streams[LB_STREAM_CPU];
	struct lb_range window = contest->burst.range;
	struct lb_range all = lb_range_common(lb_container_life(evidence, contest->victim),
					      lb_range_widen(window, BASELINE, BASELINE));
	double outside_weight =
		(double)lb_range_length(window) /
		LB_MAX(lb_sub_or_zero(lb_range_length(all), lb_range_length(window)), 1);
	size_t end = lb_series_first_at(samples, all.until);

	LB_TRY(add_cpus(contest, window));
	if (!contest->cpus.count)
		LB_TRY(add_cpus(contest, all));
	for (size_t row = lb_series_first_at(samples, all.since); row < end; row++) {
		uint64_t time = lb_series_get(samples, row, LB_COL_TIME);
		struct rival *rival = &contest->rivals[container_at(evidence, row)];
		bool inside = time >= window.since && time < window.until;

		if (contest->cpus.count &&
		    !lb_map_get(&contest->cpus, lb_series_get(samples, row, LB_COL_CPU)))
			continue;
		rival->used += inside * evidence->sample_time;
		rival->gain += (inside ? 1 : -outside_weight) * evidence->sample_time;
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

	lb_vector_for_each(container, &contest->inquiry->containers) {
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
			 lb_say_container(contest->inquiry, contest->victim),
			 lb_say_time(contest->burst.amount).text,
			 lb_say_time(contest->burst.usual).text);
}

static struct lb_error *accuse_outside(const struct contest *contest)
{
	double excess = contest->burst.amount - contest->burst.usual;
	LB_SUSPECT suspect = {LB_FINDING_CONTENTION, LB_STREAM_WAIT,
			      contest->burst.range,  .cost = OUTSIDE_WEIGHT * excess,
			      .outside = true,	     .linked = contest->victim};

	if (excess < OUTSIDE_LEAST_EXCESS ||
	    excess < OUTSIDE_LEAST_SHARE * lb_range_length(suspect.range))
		return NULL;
	put_suffering(&suspect.summary, contest);
	lb_buffer_printf(&suspect.summary, " because of something outside this recording.");
	lb_buffer_printf(
		&suspect.detail,
		"A recording of the whole host would name it, unless it was a hypervisor.\n");
	return lb_inquiry_add(contest->inquiry, &suspect);
}

static struct lb_error *accuse(const struct contest *contest, lb_id culprit)
{
	struct lb_inquiry *inquiry = contest->inquiry;
	LB_SUSPECT suspect = {LB_FINDING_CONTENTION,
			      LB_STREAM_CPU,
			      contest->burst.range,
			      culprit,
			      .cost = contest->burst.amount - contest->burst.usual,
			      .linked = contest->victim};
	struct lb_blame_query query = {LB_STREAM_CPU, suspect.range, culprit,
				       .cpus = contest->cpus.count ? &contest->cpus : NULL};
	struct lb_blame blame;

	LB_TRY(lb_blame(inquiry->evidence, &query, &blame));
	suspect.function = blame.function;
	put_suffering(&suspect.summary, contest);
	lb_buffer_printf(&suspect.summary, " because %s took it",
			 lb_say_owner(inquiry, culprit, blame.task));
	if (blame.function)
		lb_buffer_printf(&suspect.summary, " to run %s",
				 lb_say_string(inquiry, blame.function));
	lb_buffer_printf(&suspect.summary, ".");
	if (blame.samples) {
		lb_buffer_printf(&suspect.detail, "%s used %s of CPU time there",
				 lb_say_container(inquiry, culprit),
				 lb_say_time(contest->rivals[culprit].used).text);
		lb_put_share(&suspect.detail, inquiry, &blame);
		lb_buffer_printf(&suspect.detail, ".\n");
	}
	lb_put_witness(&suspect.detail, inquiry, &blame);
	return lb_inquiry_add(inquiry, &suspect);
}

static struct lb_error *hold_contest(struct lb_inquiry *inquiry, lb_id victim,
				     struct lb_burst burst)
{
	LB_CLEANUP(release_contest) struct contest contest = {inquiry, victim, burst};
	lb_id culprit;

	contest.rivals = calloc(lb_catalog_count(inquiry->evidence->catalog, LB_TABLE_CONTAINER),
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

static struct lb_error *search_container(struct lb_inquiry *inquiry, lb_id container)
{
	LB_CLEANUP(lb_tally_release) struct lb_tally queueing = {0};
	struct lb_burst_query query = lb_container_query(inquiry, LB_STREAM_COUNTER, container);
	double life = lb_range_length(query.life);

	LB_TRY(tally_queueing(inquiry, container, &queueing));
	query.quantum = QUANTUM;
	query.least_excess = LEAST_EXCESS;
	query.least_rate = LEAST_SHARE;

	struct lb_burst burst = lb_find_burst(&queueing, &query);
	double all = lb_tally_sum(&queueing, lb_grid_slots(query.grid, query.life));

	if (burst.verdict == LB_BURST_FOUND)
		return hold_contest(inquiry, container, burst);
	if (life >= LB_SECOND && all >= STEADY_SHARE * life)
		lb_note(inquiry->caveats,
			"%s was short of CPU throughout: its threads waited %s for one in %s.",
			lb_say_container(inquiry, container), lb_say_time(all).text,
			lb_say_time(life).text);
	return NULL;
}

struct lb_error *lb_detect_contention(struct lb_inquiry *inquiry)
{
	lb_vector_for_each(container, &inquiry->containers)
		if (lb_evidence_wants_container(inquiry->evidence, *container))
			LB_TRY(search_container(inquiry, *container));
	return NULL;
}
