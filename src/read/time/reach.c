#include "read/time/reach.h"

#include "base/clock.h"

/* When daylight saving ends. */
#define LONGEST_DAY (25 * LB_HOUR)

static struct lb_meta on_wall_clock(struct lb_range covered)
{
	static struct lb_clock_point same;

	return (struct lb_meta){covered, .clock = {&same, 1}};
}

static struct lb_error *pin_within(struct lb_range around, struct lb_moment *moment)
{
	struct lb_meta meta = on_wall_clock(around);
	uint64_t wall = 0;

	LB_TRY(lb_moment_resolve(moment, &meta, &wall));
	*moment = (struct lb_moment){LB_MOMENT_WALL, wall, .precision = moment->precision};
	return NULL;
}

struct lb_error *lb_reach_pin(const struct lb_reach *reach, struct lb_moment *moment)
{
	if (!moment->kind || moment->kind == LB_MOMENT_MONOTONIC ||
	    moment->kind == LB_MOMENT_NUMBER)
		return NULL;
	if (reach->now && moment->kind == LB_MOMENT_TIME_OF_DAY)
		return pin_within(
			(struct lb_range){lb_sub_or_zero(reach->now, LONGEST_DAY), reach->now},
			moment);
	return pin_within(reach->wall, moment);
}

struct lb_error *lb_reach_pin_both(const struct lb_reach *reach, struct lb_moment *since,
				   struct lb_moment *until)
{
	struct lb_moment typed = *until;

	LB_TRY(lb_error_prefix(lb_reach_pin(reach, since), "--since"));
	LB_TRY(lb_error_prefix(lb_reach_pin(reach, until), "--until"));
	if (typed.kind != LB_MOMENT_TIME_OF_DAY || since->kind != LB_MOMENT_WALL ||
	    since->nanoseconds <= until->nanoseconds)
		return NULL;
	*until = typed;
	/* The nearest within half a day, so that two times that were swapped are still refused. */
	return lb_error_prefix(
		pin_within((struct lb_range){since->nanoseconds, since->nanoseconds}, until),
		"--until");
}

struct lb_short_text lb_format_wall(uint64_t wall, int decimals)
{
	struct lb_meta meta = on_wall_clock(LB_ALL_TIME);

	return lb_format_date(&meta, wall, decimals);
}
