/*
 * The arithmetic of telling a change from noise. A surprise of s means that chance alone gives so
 * large a change with a probability of at most about exp(-s).
 */
#pragma once

#include <math.h>

/* The chance of any false alarm among one family of comparisons. */
#define LB_FALSE_ALARM_RATE 0.01

/*
 * Of two counts, made over two lengths of time, having one rate: the log-likelihood ratio, which by
 * Chernoff's bound limits the binomial tail.
 */
static inline double lb_surprise(double count, double time, double other_count, double other_time)
{
	double rate = (count + other_count) / (time + other_time);

	if (!(time > 0 && other_time > 0))
		return 0;
	return (count > 0 ? count * log(count / (rate * time)) : 0) +
	       (other_count > 0 ? other_count * log(other_count / (rate * other_time)) : 0);
}

/* Bonferroni's correction. */
static inline double lb_surprise_needed(double comparisons)
{
	return log(fmax(comparisons, 1) / LB_FALSE_ALARM_RATE);
}
