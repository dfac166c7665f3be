/*
 * Telling a change from noise. A surprise of s means that chance alone gives so large a change with
 * a probability of at most about exp(-s).
 *
 * That bound is for independent events, and a program's are not: a collector that runs twice in one
 * window and five times in the other would pass for a change. So each window is cut into pieces,
 * and the surprise is divided by how unevenly the weight falls among them. The steadier window
 * counts, because a burst that only one of them has is the very change that is sought.
 *
 * The viewer tests whatever time is dragged over, so viewer/src/graph/significance.js
 * repeats lb_is_significant(). It gets these thresholds with its data, and a test holds it to
 * diff's marks.
 */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* The chance of any false alarm among one family of comparisons. */
#define LB_FALSE_ALARM_RATE 0.01
#define LB_LEAST_CHANGE 0.1 /* of the greater rate */
#define LB_PIECES 16	    /* of equal length, in each window */

/* What the pieces of one window add up to. */
struct lb_moments {
	uint64_t events;
	double weight;
	double squares; /* each piece's weight squared, over the time recorded in it */
};

/* Whether two windows, in which `times` were recorded, differ in their rate of weight. */
bool lb_is_significant(const struct lb_moments sides[2], const uint64_t times[2],
		       double comparisons);

/*
 * Where the sampling rate varies, a row may be scarce in one window only because that was thinned.
 * This further test takes the `heaviest` sample of that window for what each would have weighed.
 */
bool lb_is_beyond_thinning(const struct lb_moments sides[2], const uint64_t times[2],
			   const double heaviest[2], double comparisons);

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

/*
 * The same of two amounts that were sampled at different rates, as whole and thinned time are. A
 * quantum is the amount that one observation stands for.
 */
struct lb_sampled {
	double amount, time, quantum;
};

static inline double lb_sampled_surprise(struct lb_sampled a, struct lb_sampled b)
{
	return lb_surprise(a.amount / a.quantum, a.time / a.quantum, b.amount / b.quantum,
			   b.time / b.quantum);
}

/* Bonferroni's correction. */
static inline double lb_surprise_needed(double comparisons)
{
	return log(fmax(comparisons, 1) / LB_FALSE_ALARM_RATE);
}
