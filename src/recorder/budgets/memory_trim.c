#include "recorder/budgets/memory_trim.h"

#include <malloc.h>

#include "base/clock.h"

#define CATALOG_BUDGET (4 * LB_MIB)
/* Above this it is cleared now and then, so that memory follows the work and not the uptime. */
#define SMALL_CATALOG LB_MIB
#define CATALOG_LIFE (10 * LB_MINUTE)
/* Below this, filling it again would cost more than its memory is worth. */
#define TINY_CATALOG (256 * LB_KIB)

#define LOOK_INTERVAL (900 * LB_MILLISECOND)
/* A peak has at least this many events a second, and ends once they stay under a part of that. */
#define LEAST_BUSY_RATE 30
#define CALM_DIVISOR 4
#define CALM_TIME (2500 * LB_MILLISECOND)
/* Its cgroups and files are let go over the next seconds. */
#define AFTERMATH (5 * LB_SECOND)

static void clear_catalog(struct lb_memory_trim *trim, uint64_t now)
{
	lb_catalog_clear(trim->capture->catalog);
	lb_resolver_forget_ids(trim->capture->resolver);
	trim->catalog_cleared = now;
}

static bool catalog_is_due(const struct lb_memory_trim *trim, uint64_t now)
{
	LB_OWNED(lb_error) spoiled = lb_catalog_check(trim->capture->catalog);
	uint64_t age = now - LB_MAX(trim->catalog_cleared, trim->capture->started);

	return spoiled || lb_catalog_memory(trim->capture->catalog) >
				  (age > CATALOG_LIFE ? SMALL_CATALOG : CATALOG_BUDGET);
}

static bool peak_has_ended(struct lb_memory_trim *trim, const uint64_t *counts, uint64_t now)
{
	uint64_t events = 0;

	for (size_t stream = 0; stream < LB_STREAM_COUNT; stream++)
		events += counts[stream];

	double rate = (double)(events - trim->events) * LB_SECOND / (now - trim->looked_at);

	trim->events = events;
	trim->looked_at = now;
	trim->peak_rate = LB_MAX(trim->peak_rate, rate);
	if (rate * CALM_DIVISOR >= trim->peak_rate)
		trim->busy_at = now;
	return trim->peak_rate >= LEAST_BUSY_RATE && now >= trim->busy_at + CALM_TIME;
}

static void trim_after_peak(struct lb_memory_trim *trim, uint64_t now)
{
	if (lb_catalog_memory(trim->capture->catalog) > TINY_CATALOG)
		clear_catalog(trim, now);
	lb_history_shrink(trim->history);
	lb_capture_shrink(trim->capture);
	trim->peak_rate = 0;
	trim->peak_ended = now;
}

void lb_trim_memory(struct lb_memory_trim *trim, const uint64_t counts[LB_STREAM_COUNT])
{
	uint64_t now = trim->capture->harvested;
	bool freed = catalog_is_due(trim, now);

	if (freed)
		clear_catalog(trim, now);
	if (now >= trim->looked_at + LOOK_INTERVAL) {
		if (peak_has_ended(trim, counts, now))
			trim_after_peak(trim, now);
		freed |= now < trim->peak_ended + AFTERMATH;
	}
	/* malloc gives back by itself only what is free at the very top of the heap. */
	if (freed)
		malloc_trim(0);
}
