/* Decides how far each class of each tenant's events is thinned, so that the result fits. */
#pragma once

#include "store/thinning/survey.h"

/* Chooses each tenant's stretches, and sets its `one_in`. It reads the inputs once more. */
struct lb_error *lb_plan_thinning(struct lb_survey *survey, uint64_t size);

/* SplitMix64. */
static inline uint64_t lb_next_random(uint64_t *state)
{
	uint64_t mixed = *state += 0x9e3779b97f4a7c15;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
	return mixed ^ mixed >> 31;
}
