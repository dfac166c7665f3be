#include "recorder/budgets/governor.h"

#include "base/clock.h"

/* Just under two ticks, so that a late one does not make it three. */
#define WINDOW (1900 * LB_MILLISECOND)
/* A snapshot or a large binary can fill one window and spill into the next. */
#define WINDOWS_OVER 3
#define CALM_SHARE 0.75
#define LEAST_CALM (30 * LB_SECOND)
#define MOST_CALM (16 * LB_MINUTE)
/* A rate that is lowered again within this time was raised too soon. */
#define RELAPSE_TIME LB_MINUTE

struct window {
	double used[LB_RESOURCE_COUNT];
	double sample_rate;
};

void lb_governor_reset(struct lb_governor *governor)
{
	governor->slowdown = 1;
	governor->calm_needed = LEAST_CALM;
	governor->last.time = governor->calm_since = governor->raised_at = governor->windows_over =
		0;
}

bool lb_governor_is_due(const struct lb_governor *governor, uint64_t time)
{
	return !governor->last.time || time >= governor->last.time + WINDOW;
}

/* The first resource that is above `share` of its limit, or LB_RESOURCE_COUNT. */
static enum lb_resource find_excess(const struct lb_governor *governor, struct window window,
				    double share)
{
	enum lb_resource resource = 0;

	for (; resource < LB_RESOURCE_COUNT; resource++) {
		const struct lb_limit *limit = &governor->limits[resource];

		if (window.used[resource] > share * limit->amount &&
		    (!limit->negligible_rate || window.sample_rate > limit->negligible_rate))
			break;
	}
	return resource;
}

static enum lb_rate_decision lower(struct lb_governor *governor, uint64_t now)
{
	bool relapsed = governor->raised_at && now < governor->raised_at + RELAPSE_TIME;

	if (governor->is_fixed)
		return LB_RATE_IS_FIXED;
	if (governor->slowdown == LB_MAX_SLOWDOWN)
		return LB_RATE_IS_LOWEST;
	if (relapsed)
		governor->calm_needed = LB_MIN(2 * governor->calm_needed, MOST_CALM);
	else if (governor->raised_at)
		governor->calm_needed = LEAST_CALM;
	governor->raised_at = 0;
	governor->slowdown *= LB_SLOWDOWN_STEP;
	return LB_RATE_LOWERED;
}

static enum lb_rate_decision raise_after_calm(struct lb_governor *governor, struct window window,
					      uint64_t since, uint64_t now)
{
	window.sample_rate *= LB_SLOWDOWN_STEP;
	if (governor->slowdown == 1 ||
	    find_excess(governor, window, CALM_SHARE) < LB_RESOURCE_COUNT) {
		governor->calm_since = 0;
		return LB_RATE_STAYS;
	}
	governor->calm_since = governor->calm_since ?: since;
	if (now - governor->calm_since < governor->calm_needed)
		return LB_RATE_STAYS;
	governor->calm_since = 0;
	governor->raised_at = now;
	governor->slowdown /= LB_SLOWDOWN_STEP;
	return LB_RATE_RAISED;
}

enum lb_rate_decision lb_governor_decide(struct lb_governor *governor, struct lb_usage usage)
{
	struct lb_usage last = governor->last;

	if (!lb_governor_is_due(governor, usage.time))
		return LB_RATE_STAYS;
	governor->last = usage;
	if (!last.time)
		return LB_RATE_STAYS;

	double seconds = (double)(usage.time - last.time) / LB_SECOND;
	struct window window = {
		.used[LB_RESOURCE_CPU] = (usage.cpu_time - last.cpu_time) / seconds,
		.used[LB_RESOURCE_MEMORY] = usage.memory,
		.sample_rate = (usage.samples - last.samples) / seconds,
	};
	enum lb_resource exceeded = find_excess(governor, window, 1);

	if (exceeded == LB_RESOURCE_COUNT) {
		governor->windows_over = 0;
		return raise_after_calm(governor, window, last.time, usage.time);
	}
	governor->calm_since = 0;
	if (++governor->windows_over < WINDOWS_OVER)
		return LB_RATE_STAYS;
	governor->windows_over = 0;
	governor->exceeded = exceeded;
	return lower(governor, usage.time);
}
