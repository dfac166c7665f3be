/*
 * Multiplies the period of a sampler's events, and knows the true period of each sample.
 *
 * Events on CPUs and cgroups take a new period. Copies that tasks have inherited never hear of one,
 * so there the kernel goes on as before, and one sample is drawn from each few before any is
 * copied.
 */
#pragma once

#include "capture/sampler/rings.h"

/* All zeroes is a sampler that has never been slowed down. */
struct lb_slowdown {
	uint64_t usual_period;
	unsigned factor;
	unsigned factor_before;
	bool by_subsampling;
	struct lb_cpu_slowdown *cpus;
};

/* No sample from before the previous change may still be waiting. */
struct lb_error *lb_slowdown_set(struct lb_slowdown *slowdown, struct lb_rings *rings,
				 bool is_inherited, unsigned factor);
/* Call it once for each of a CPU's samples. False for one that is to be left out. */
bool lb_slowdown_keeps(struct lb_slowdown *slowdown, unsigned cpu, uint64_t time);
unsigned lb_slowdown_at(const struct lb_slowdown *slowdown, unsigned cpu, uint64_t time);
void lb_slowdown_release(struct lb_slowdown *slowdown);
