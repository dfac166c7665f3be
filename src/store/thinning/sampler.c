#include "store/thinning/sampler.h"

#include <math.h>

#include "base/clock.h"
#include "store/thinning/plan.h"

#define PHASES (1 << 18)
#define LEAST_KEPT_OF_A_FUNCTION 3 /* for a stratum of its own */
#define MAX_CENSUSES 65536
#define LONGEST_STEP 600 /* seconds */
#define HEAVIEST 0x1p62

/* What is kept in proportion to the weight. */
static const enum lb_column amounts[] = {LB_COL_OPERATIONS, LB_COL_LATENCY};

static struct lb_error *keep(struct lb_thin_sampler *sampler, const struct lb_event *event)
{
	return lb_thin_inputs_put(sampler->survey->inputs, event, sampler->next);
}

static bool draw(struct lb_thin_sampler *sampler, const struct lb_verdict *verdict,
		 const struct lb_event *event, double chance)
{
	uint64_t stratum = lb_survey_stratum(sampler->survey, verdict->site, event,
					     LEAST_KEPT_OF_A_FUNCTION / chance);
	uint32_t *phase = &sampler->phases[(stratum + verdict->kind) % PHASES];

	return __builtin_add_overflow(*phase, (uint32_t)(chance * UINT32_MAX), phase);
}

/* Rounds up or down at random, so that small numbers keep their sums too. */
static uint64_t scale(struct lb_thin_sampler *sampler, uint64_t amount, double factor)
{
	return fmin(amount * factor + (lb_next_random(&sampler->random) >> 11) * 0x1p-53, HEAVIEST);
}

/* Where the lightest event is typical, as a sampling period is, the result is a multiple of it. */
static uint64_t threshold_at(const struct lb_site *site, double one_in)
{
	double threshold = one_in * site->weight / site->events, least = site->least_weight;

	return fmin(ceil(threshold / least - 1e-6) * least, HEAVIEST);
}

static struct lb_error *sample(struct lb_thin_sampler *sampler, const struct lb_verdict *verdict,
			       const struct lb_event *event, double one_in)
{
	uint64_t weight = lb_thin_weight(event), threshold = threshold_at(verdict->site, one_in);
	bool is_counted = sampler->counted_streams & LB_STREAM_BIT(event->stream);

	/* A flush has no bytes, and a slow request may have few. */
	if (verdict->site->operations > 0)
		threshold =
			fmin(ceil(weight * one_in / lb_thin_worth(verdict->site, event)), HEAVIEST);
	/* What has a count is either whole, or stands for at least two. */
	if (weight >= threshold || (is_counted && weight > threshold / 2))
		return keep(sampler, event);
	sampler->has_thinned = true;
	if (lb_stream_schemas[event->stream].weighs == LB_WEIGHS_CPU_TIME)
		sampler->heaviest_sample = LB_MAX(sampler->heaviest_sample, threshold);
	if (!draw(sampler, verdict, event, (double)weight / threshold))
		return NULL;

	struct lb_event kept = *event;
	double factor = (double)threshold / weight;

	kept.at[LB_COL_WEIGHT] = event->at[LB_COL_WEIGHT] || is_counted ? threshold : 0;
	if (is_counted)
		kept.at[LB_COL_STANDS_FOR] =
			scale(sampler, event->at[LB_COL_STANDS_FOR] ?: 1, factor);
	for (size_t i = 0; i < LB_COUNT(amounts); i++)
		if (event->at[amounts[i]])
			kept.at[amounts[i]] = scale(sampler, event->at[amounts[i]], factor);
	return keep(sampler, &kept);
}

/* An event without a weight cannot stand for others, so those are a loss. */
static struct lb_error *keep_or_lose(struct lb_thin_sampler *sampler,
				     const struct lb_verdict *verdict, const struct lb_event *event,
				     double one_in)
{
	struct lb_catalog *catalog = &sampler->survey->inputs->catalog;
	struct lb_gap gap = {event->stream, lb_event_range(event), "thinned", 1,
			     LB_ABSENT,	    event->at[LB_COL_TASK]};

	if (draw(sampler, verdict, event, 1 / one_in))
		return keep(sampler, event);
	sampler->has_thinned = true;
	if (event->stream == LB_STREAM_GAP) {
		gap.stream = lb_stream_named(lb_get_string(catalog, event->at[LB_COL_LOST_STREAM]));
		gap.reason = "many gaps, joined by thinning";
		gap.count = event->at[LB_COL_LOST_COUNT];
	}
	return lb_tenant_losses_add(&sampler->losses, catalog, &gap) ? NULL : lb_error_no_memory();
}

/* Of time, in which one of the site's readings or censuses stays. 0 keeps them all. */
static uint64_t step_at(struct lb_thin_sampler *sampler, const struct lb_site *site, double one_in)
{
	double seconds = (double)lb_sub_or_zero(site->latest, site->earliest) / LB_SECOND;
	double spacing = fmax(round(seconds / LB_MAX(site->occasions, 1)), 1);

	if (one_in <= 1)
		return 0;

	uint64_t step = (uint64_t)fmin(ceil(one_in * spacing), LONGEST_STEP) * LB_SECOND;

	sampler->has_thinned = true;
	sampler->longest_step = LB_MAX(sampler->longest_step, step);
	return step;
}

/* Keeps a process's first census of each step. Its events have their time in common. */
static struct lb_error *thin_census(struct lb_thin_sampler *sampler, const struct lb_event *event,
				    uint64_t step)
{
	enum lb_column identity = lb_stream_schemas[event->stream].identity;
	int32_t pid = lb_get_task(&sampler->survey->inputs->catalog, event->at[LB_COL_TASK])->pid;
	uint64_t key =
		lb_hash_pair(lb_hash_pair(event->stream, pid), identity ? event->at[identity] : 0);
	uint64_t time = event->at[LB_COL_TIME], kept = lb_map_get(&sampler->censuses, key);

	/* Without its end, a process would seem to go on holding what it last had. */
	if (lb_stream_schemas[event->stream].is_census && !event->at[LB_COL_WEIGHT]) {
		lb_map_remove(&sampler->censuses, key);
		return keep(sampler, event);
	}
	if (step && kept && kept != time && kept / step == time / step)
		return NULL;
	if (!kept && sampler->censuses.count == MAX_CENSUSES)
		lb_map_clear(&sampler->censuses);
	if (time && !lb_map_put(&sampler->censuses, key, time))
		return lb_error_no_memory();
	return keep(sampler, event);
}

static struct lb_error *thin_reading(struct lb_thin_sampler *sampler, const struct lb_event *event,
				     uint64_t step)
{
	LB_TRY(lb_thin_reading(&sampler->readings, event, step));
	if (lb_thin_inputs_are_full(sampler->survey->inputs)) {
		LB_TRY(lb_thin_sampler_flush(sampler));
		lb_thin_inputs_forget(sampler->survey->inputs);
	}
	return NULL;
}

static struct lb_error *take(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_thin_sampler *sampler = LB_CONTAINER_OF(sink, struct lb_thin_sampler, sink);
	enum lb_thin_by method = lb_stream_schemas[event->stream].thinning;
	struct lb_verdict verdict;

	LB_TRY(lb_survey_judge(sampler->survey, event, &verdict));

	double one_in = verdict.tenant->one_in[verdict.kind];

	if (method == LB_THIN_READINGS)
		return thin_reading(sampler, event, step_at(sampler, verdict.site, one_in));
	if (one_in <= 1 || !verdict.site->events)
		return keep(sampler, event);
	if (method == LB_THIN_CENSUSES)
		return thin_census(sampler, event, step_at(sampler, verdict.site, one_in));
	return sampler->weighted_streams & LB_STREAM_BIT(event->stream)
		       ? sample(sampler, &verdict, event, one_in)
		       : keep_or_lose(sampler, &verdict, event, one_in);
}

struct lb_error *lb_thin_sampler_init(struct lb_thin_sampler *sampler, struct lb_survey *survey,
				      struct lb_sink *next)
{
	sampler->sink.accept = take;
	sampler->survey = survey;
	sampler->next = sampler->readings.next = next;
	sampler->weighted_streams = lb_streams_with(LB_COL_WEIGHT);
	sampler->counted_streams = lb_streams_with(LB_COL_STANDS_FOR);
	/* A second thinning must not repeat the draws of the first. */
	sampler->random = lb_hash_u64(lb_now());
	sampler->phases = malloc(PHASES * sizeof(*sampler->phases));
	if (!sampler->phases)
		return lb_error_no_memory();
	for (size_t i = 0; i < PHASES; i++)
		sampler->phases[i] = lb_next_random(&sampler->random);
	return NULL;
}

struct lb_error *lb_thin_sampler_flush(struct lb_thin_sampler *sampler)
{
	return lb_reading_thinner_flush(&sampler->readings);
}

struct lb_error *lb_thin_sampler_finish(struct lb_thin_sampler *sampler)
{
	LB_TRY(lb_thin_sampler_flush(sampler));
	return lb_tenant_losses_flush(&sampler->losses, &sampler->survey->inputs->catalog,
				      sampler->next);
}

void lb_thin_sampler_release(struct lb_thin_sampler *sampler)
{
	lb_reading_thinner_release(&sampler->readings);
	lb_tenant_losses_release(&sampler->losses);
	lb_map_release(&sampler->censuses);
	free(sampler->phases);
}
