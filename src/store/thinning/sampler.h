/*
 * Carries out a plan: takes all events, and passes on those that stay, with their new weights.
 *
 * An event lighter than its threshold stays with a chance in proportion to its weight, and then
 * weighs the threshold, so every sum is unbiased. The draws are systematic. Each stratum (see
 * lb_survey_stratum()) adds up its events' chances from a random start, and
 * keeps the event with which that passes a whole number. Over any span of time, a stratum's sum is
 * then off by less than one threshold.
 */
#pragma once

#include "model/resolution.h"
#include "model/tenant.h"
#include "store/thinning/readings.h"
#include "store/thinning/survey.h"

struct lb_thin_sampler {
	struct lb_sink sink;
	/* What it has done so far. */
	bool has_thinned;
	uint64_t heaviest_sample; /* of the CPU samples to which it gave a new weight */
	uint64_t longest_step;

	/* Private. */
	struct lb_survey *survey;
	struct lb_sink *next;
	struct lb_reading_thinner readings;
	struct lb_tenant_losses losses;
	uint32_t *phases; /* by a hash of the stratum; to share one adds variance, but no bias */
	struct lb_map censuses; /* by process: the time of the last that it kept */
	uint64_t random;
	uint32_t weighted_streams, counted_streams;
};

/* `sampler` must be all zeroes, and needs releasing even after a failure. */
struct lb_error *lb_thin_sampler_init(struct lb_thin_sampler *sampler, struct lb_survey *survey,
				      struct lb_sink *next);
/* Passes on the readings that it holds. Due before the catalog is cleared. */
struct lb_error *lb_thin_sampler_flush(struct lb_thin_sampler *sampler);
/* The same, and gaps for the events that went without another to stand for them. */
struct lb_error *lb_thin_sampler_finish(struct lb_thin_sampler *sampler);
void lb_thin_sampler_release(struct lb_thin_sampler *sampler);
