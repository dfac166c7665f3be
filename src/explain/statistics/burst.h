/*
 * Finds the window in which a tally most exceeds its own rate elsewhere, and tests it.
 *
 * Neither the time nor the length of an incident is known, so this is a scan statistic: windows of
 * every scale slide over the tally, and the threshold grows with the number tried. Sampling noise
 * is the least of the false alarms. Programs work in clumps, start with a burst, and fall silent at
 * the end, and each of those passes a Poisson test. So the best window must also stand out from the
 * clumps elsewhere, come after start-up, and be a rise from what came before it.
 *
 * In thinned time an observation stands for much more. A window is judged by its own samples, and
 * the rest by the heaviest, so a whole stretch is no burst for having many samples.
 */
#pragma once

#include "base/clock.h"
#include "explain/statistics/tally.h"

/* What begins this soon after a container, process or thread did is its start-up. */
#define LB_START_UP (250 * LB_MILLISECOND)

/* Beyond this length, a query's least rate falls with the square root, down to that share. */
#define LB_BRIEF (2 * LB_SECOND)
#define LB_LASTING_RATE 0.2

/* Where to look. */
struct lb_focus {
	struct lb_range range; /* which a finding must meet */
	bool even_start_up;
};

struct lb_burst_query {
	const struct lb_grid *grid;
	struct lb_focus focus;
	struct lb_range life; /* of whatever is tallied */
	double quantum;	      /* the least amount that counts as one observation */
	double heaviest;      /* optional: of the samples from which the tally's were picked */
	double least_excess;
	double least_rate; /* of the excess, for each nanosecond */
	size_t family;	   /* how many tallies are searched like this one */
	bool rare;	   /* any amount counts where there is none elsewhere */
};

enum lb_burst_verdict {
	LB_BURST_NONE,
	LB_BURST_HABIT, /* more than sampling noise, but no more than it often does */
	LB_BURST_FOUND,
};

struct lb_burst {
	enum lb_burst_verdict verdict;
	struct lb_range range;
	double amount;
	double usual; /* in as long a time */
	double surprise;
};

struct lb_burst lb_find_burst(const struct lb_tally *tally, const struct lb_burst_query *query);
/* Fewer samples than this, in all of the life, are no burst wherever they fall. */
double lb_burst_fewest_samples(const struct lb_burst_query *query);

/*
 * One pass that rules most tallies out, even before they are made. A window with a large enough
 * effect has at least the mean of the two least amounts, and Kadane's algorithm finds whether any
 * has. All zeroes is the start.
 */
struct lb_burst_screen {
	double lead, lasting_lead;
	uint32_t slot;
	bool passed, briefly; /* the latter at the rate of windows up to LB_BRIEF */
};

/* Slots must not go backwards. */
static inline void lb_burst_screen_add(struct lb_burst_screen *screen,
				       const struct lb_burst_query *query, uint32_t slot,
				       double amount)
{
	double per_slot = query->least_rate * (int64_t)query->grid->step / 2;
	double lead = screen->lead - per_slot * (slot - screen->slot);

	screen->lead = LB_MAX(lead, 0) + amount;
	lead = screen->lasting_lead - LB_LASTING_RATE * per_slot * (slot - screen->slot);
	screen->lasting_lead = LB_MAX(lead, 0) + amount;
	screen->slot = slot;
	screen->briefly |= screen->lead - per_slot >= query->least_excess / 2;
	screen->passed |=
		screen->briefly || screen->lasting_lead >= query->least_rate * LB_BRIEF / 2;
}
