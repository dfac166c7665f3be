/*
 * RDMA error counters that rose.
 *
 * They stand still on a healthy fabric, so a single error is a finding where there are no others,
 * and start-up excuses none. One that rises all the time is a caveat and no finding, since it
 * cannot explain one moment. The counters are the host's, so no container is named. Errors have no
 * duration by which to rank them: they count for a share of their window that grows with their
 * number.
 */
#include <inttypes.h>

#include "explain/detector.h"
#include "model/rdma_counter.h"

#define MANY_ERRORS 10.0 /* which count as the loss of the whole window */

static bool is_error_counter(const struct lb_diagnosis *diagnosis, const struct lb_counter *counter)
{
	return strcmp(lb_say_string(diagnosis, counter->readings->source), LB_RDMA_SOURCE) == 0 &&
	       lb_rdma_is_error(lb_say_string(diagnosis, counter->readings->name));
}

static void put_counter(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
			const struct lb_counter_reading *reading)
{
	lb_buffer_printf(out, "The RDMA error counter %s of %s",
			 lb_say_string(diagnosis, reading->name),
			 lb_say_string(diagnosis, reading->device));
	if (reading->port != LB_ABSENT)
		lb_buffer_printf(out, " port %" PRIu64, reading->port);
}

/* Slots do not begin where readings do, so the exact rise comes from the readings. */
static double rise_within(const struct lb_counter *counter, struct lb_range *range)
{
	struct lb_range exact = {UINT64_MAX, 0};
	double rise = 0;

	for (size_t i = 1; i < counter->count; i++) {
		const struct lb_counter_reading *now = &counter->readings[i], *before = now - 1;
		struct lb_range interval = {before->time, now->time};

		if (now->value <= before->value ||
		    lb_range_overlap(interval, *range) * 4 < lb_range_length(interval))
			continue;
		rise += now->value - before->value;
		exact = (struct lb_range){LB_MIN(exact.since, interval.since), interval.until};
	}
	if (rise)
		*range = exact;
	return rise;
}

static struct lb_error *search_counter(struct lb_diagnosis *diagnosis,
				       const struct lb_counter *counter, size_t family)
{
	LB_CLEANUP(lb_tally_release) struct lb_tally errors = {0};
	struct lb_burst_query query = {
		.grid = &diagnosis->grids[LB_STREAM_COUNTER],
		.focus = {diagnosis->focus.range, .even_start_up = true},
		.life = diagnosis->evidence->range,
		.quantum = 1,
		.least_excess = 0.5,
		.family = family,
		.rare = true,
	};
	LB_SUSPECT suspect = {LB_FINDING_RDMA, LB_STREAM_COUNTER};

	lb_tally_rises(&errors, query.grid, *counter);
	LB_TRY(lb_tally_finish(&errors));

	struct lb_burst burst = lb_find_burst(&errors, &query);
	double all = lb_tally_sum(&errors, lb_grid_slots(query.grid, query.life));

	put_counter(&suspect.summary, diagnosis, counter->readings);
	if (burst.verdict != LB_BURST_FOUND) {
		if (all >= 0.5)
			lb_note(diagnosis->caveats, "%s rose by %s over the whole recording.",
				lb_buffer_text(&suspect.summary), lb_say_count(all).text);
		return NULL;
	}
	suspect.range = burst.range;

	double rise = rise_within(counter, &suspect.range);
	double length = lb_range_length(suspect.range);
	double usual = (all - rise) * length / LB_MAX(lb_range_length(query.life) - length, 1);

	suspect.harm = length * rise / (rise + MANY_ERRORS);
	lb_buffer_printf(&suspect.summary, " rose by %s; usually %s%s.", lb_say_count(rise).text,
			 usual < 0.5 ? "it stands still" : "by ",
			 usual < 0.5 ? "" : lb_say_count(usual).text);
	lb_end_line(&suspect.detail,
		    "The counter is the whole host's, so it does not tell whose traffic that was.");
	return lb_diagnosis_add(diagnosis, &suspect);
}

struct lb_error *lb_detect_rdma(struct lb_diagnosis *diagnosis)
{
	size_t family = 0;

	lb_vector_for_each(counter, &diagnosis->evidence->counters)
		family += is_error_counter(diagnosis, counter);
	lb_vector_for_each(counter, &diagnosis->evidence->counters)
		if (is_error_counter(diagnosis, counter))
			LB_TRY(search_counter(diagnosis, counter, family));
	return NULL;
}
