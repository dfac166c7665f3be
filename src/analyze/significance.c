#include "analyze/significance.h"

/* Pearson's estimate of the variance for each unit of weight. */
static double dispersion_of(const struct lb_moments *moments, double time)
{
	if (moments->weight <= 0)
		return 0;
	return (moments->squares * time / moments->weight - moments->weight) / (LB_PIECES - 1);
}

bool lb_is_significant(const struct lb_moments sides[2], const uint64_t times[2],
		       double comparisons)
{
	double rates[] = {sides[0].weight / times[0], sides[1].weight / times[1]};
	double noise = fmin(dispersion_of(&sides[0], times[0]), dispersion_of(&sides[1], times[1]));

	/* However steady, one event is one observation. */
	for (int side = 0; side < 2; side++)
		noise = fmax(noise, sides[side].weight / fmax(sides[side].events, 1));
	return fabs(rates[1] - rates[0]) >= LB_LEAST_CHANGE * fmax(rates[0], rates[1]) &&
	       lb_surprise(sides[0].weight, times[0], sides[1].weight, times[1]) >
		       noise * lb_surprise_needed(comparisons);
}

bool lb_is_beyond_thinning(const struct lb_moments sides[2], const uint64_t times[2],
			   const double heaviest[2], double comparisons)
{
	int scarce = sides[1].weight / times[1] < sides[0].weight / times[0], rich = !scarce;
	struct lb_sampled little = {sides[scarce].weight, times[scarce],
				    heaviest[scarce] ?: heaviest[rich]};
	struct lb_sampled much = {sides[rich].weight, times[rich],
				  sides[rich].weight / fmax(sides[rich].events, 1)};

	return lb_sampled_surprise(little, much) > lb_surprise_needed(comparisons);
}
