#include "read/time/moment.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

#define DAY (24 * LB_HOUR)
#define YEAR (366 * DAY)

/* The wall clock at the moment's time of day on a date, or 0 where there is no such time. */
static uint64_t on_date(const struct lb_moment *moment, struct tm date, int daylight_saving)
{
	uint64_t seconds = moment->nanoseconds / LB_SECOND;

	date.tm_hour = seconds / 3600;
	date.tm_min = seconds / 60 % 60;
	date.tm_sec = seconds % 60;
	date.tm_isdst = daylight_saving;

	time_t wall = moment->has_zone ? timegm(&date) - moment->zone : mktime(&date);

	if (wall < 0 || (daylight_saving >= 0 && date.tm_isdst != daylight_saving))
		return 0;
	return wall * LB_SECOND + moment->nanoseconds % LB_SECOND;
}

static uint64_t distance_from(struct lb_range range, uint64_t time)
{
	return LB_MAX(lb_sub_or_zero(range.since, time), lb_sub_or_zero(time, range.until));
}

/* The number as seconds, milliseconds, microseconds or nanoseconds from 2001 on; else 0. */
static uint64_t since_1970(uint64_t number)
{
	const uint64_t least = LB_SECOND * LB_SECOND;

	for (uint64_t unit = 1; unit <= LB_SECOND; unit *= 1000)
		if (number >= least / unit)
			return number <= INT64_MAX / unit ? number * unit : 0;
	return 0;
}

static bool is_within(uint64_t distance, struct lb_range range, uint64_t time)
{
	return range.since <= range.until && distance_from(range, time) <= distance;
}

/* 20260301, perhaps with 0312 or 031205 after it. */
static bool is_compact_date(uint64_t number)
{
	for (uint64_t scale = 1; scale <= 1000000; scale *= scale == 1 ? 10000 : 100) {
		uint64_t date = number / scale;

		if (date / 1000000 == 20 && date / 100 % 100 - 1 < 12 && date % 100 - 1 < 31)
			return true;
	}
	return false;
}

/* Half an hour after a boot, the monotonic clock reads like the milliseconds since 1970. */
struct lb_error *lb_moment_choose_clock(struct lb_moment *moment, struct lb_range monotonic,
					struct lb_range wall)
{
	uint64_t number = moment->nanoseconds, date = since_1970(number);
	uint64_t now = lb_read_clock(CLOCK_REALTIME);

	if (moment->kind != LB_MOMENT_NUMBER)
		return NULL;

	bool fits_monotonic = is_within(LB_SECOND, monotonic, number);
	bool is_no_uptime = number < 10 * LB_SECOND || number == date;
	bool fits_wall = date && (is_no_uptime || is_within(YEAR, wall, date) ||
				  is_within(YEAR, (struct lb_range){now, now}, date));

	if (fits_monotonic && date && is_within(DAY, wall, date))
		return lb_error_hint(
			lb_error_usage("%" PRIu64 " is ambiguous: it may be an event's time, or "
				       "count from 1970",
				       number),
			"write +%" PRIu64 "ns for the first, or @%" PRIu64 "ns for the second",
			lb_sub_or_zero(number, monotonic.since), date);
	if (!fits_monotonic && !fits_wall && is_compact_date(number))
		return lb_error_hint(
			lb_error_usage("%" PRIu64
				       " is ambiguous: it may be a date, or an event's time",
				       number),
			"write a date as 2026-03-01 03:12:05");
	*moment = fits_wall && !fits_monotonic ? (struct lb_moment){LB_MOMENT_WALL, date}
					       : (struct lb_moment){LB_MOMENT_MONOTONIC, number};
	return NULL;
}

/* The best reading so far of a wall-clock time. */
struct reading {
	uint64_t time;
	uint64_t distance; /* from what the recording covers */
	uint64_t repeat;   /* the same local time before daylight saving ended, if covered too */
};

/* Tries each stretch between steps of the wall clock. Of equally good readings, the last wins. */
static void offer_wall_time(const struct lb_meta *meta, uint64_t wall, struct reading *best)
{
	for (size_t i = 0; i < meta->clock.count; i++) {
		const struct lb_clock_point *point = &meta->clock.items[i];
		struct lb_range stretch = {
			i ? point->time : 0,
			i + 1 < meta->clock.count ? point[1].time : UINT64_MAX,
		};
		__int128 exact = (__int128)point->time + wall - point->wall;
		uint64_t time = LB_MIN(LB_MAX(exact, stretch.since), stretch.until);
		__int128 distance = (time > exact ? time - exact : exact - time) +
				    distance_from(meta->covered, time);

		if (distance <= best->distance)
			*best = (struct reading){time, distance};
	}
}

/* When daylight saving ends an hour comes twice, and when it begins one is left out. */
static void offer_date(const struct lb_moment *moment, const struct lb_meta *meta, struct tm date,
		       struct reading *best)
{
	uint64_t summer = on_date(moment, date, 1), winter = on_date(moment, date, 0);
	struct reading first = {.distance = UINT64_MAX}, second = first;

	offer_wall_time(meta, summer ?: winter ?: on_date(moment, date, -1), &first);
	if (summer && winter)
		offer_wall_time(meta, winter, &second);
	if (!first.distance && !second.distance)
		second.repeat = first.time;
	if (first.distance <= best->distance)
		*best = first;
	if (summer && winter && second.distance <= best->distance)
		*best = second;
}

static void offer_dates(const struct lb_moment *moment, const struct lb_meta *meta, uint64_t around,
			struct reading *best)
{
	lb_meta_wall_time(meta, around, &around);
	for (int step = -1; step <= 1; step++) {
		time_t seconds = around / LB_SECOND + moment->zone;
		struct tm date = {0};

		(moment->has_zone ? gmtime_r : localtime_r)(&seconds, &date);
		if (moment->kind == LB_MOMENT_DATE) {
			date.tm_year = moment->year ? moment->year - 1900 : date.tm_year + step;
			date.tm_mon = moment->month - 1;
			date.tm_mday = moment->day;
		} else {
			date.tm_mday += step;
		}
		offer_date(moment, meta, date, best);
	}
}

static struct lb_error *resolve_wall_clock(const struct lb_moment *moment,
					   const struct lb_meta *meta, uint64_t *time)
{
	struct reading best = {.distance = UINT64_MAX};

	if (!meta->clock.count)
		return lb_error_hint(lb_error_new("the recording has no wall clock"),
				     "give an offset: -5s from its end, or +2s from its start");
	if (moment->kind == LB_MOMENT_WALL) {
		offer_wall_time(meta, moment->nanoseconds, &best);
	} else {
		offer_dates(moment, meta, meta->covered.since, &best);
		offer_dates(moment, meta, meta->covered.until, &best);
	}
	if (best.repeat)
		return lb_error_hint(lb_error_usage("%s is ambiguous: it came twice, as daylight "
						    "saving ended",
						    lb_format_time(meta, best.time, 0).text),
				     "write %s or %s", lb_format_date(meta, best.repeat, 3).text,
				     lb_format_date(meta, best.time, 3).text);
	*time = best.time;
	return NULL;
}

struct lb_error *lb_moment_resolve(const struct lb_moment *typed, const struct lb_meta *meta,
				   uint64_t *time)
{
	struct lb_moment moment = *typed;
	struct lb_range wall = LB_NO_TIME;

	lb_meta_wall_time(meta, meta->covered.since, &wall.since);
	lb_meta_wall_time(meta, meta->covered.until, &wall.until);
	LB_TRY(lb_moment_choose_clock(&moment, meta->covered, wall));
	if (moment.kind == LB_MOMENT_BEFORE_END)
		*time = lb_sub_or_zero(meta->covered.until, moment.nanoseconds);
	else if (moment.kind == LB_MOMENT_AFTER_START)
		*time = meta->covered.since + moment.nanoseconds;
	else if (moment.kind == LB_MOMENT_MONOTONIC)
		*time = moment.nanoseconds;
	else if (moment.kind != LB_MOMENT_UNSET)
		return resolve_wall_clock(&moment, meta, time);
	return NULL;
}

static struct lb_short_text format_fraction(uint64_t nanoseconds, int decimals)
{
	struct lb_short_text fraction;

	snprintf(fraction.text, sizeof(fraction.text), ".%09" PRIu64, nanoseconds % LB_SECOND);
	fraction.text[decimals > 0 ? LB_MIN(decimals, 9) + 1 : 0] = '\0';
	return fraction;
}

static struct lb_short_text format(const struct lb_meta *meta, uint64_t time, int decimals,
				   bool dated)
{
	struct lb_short_text result;
	char clock[20] = "", zone[8] = "";
	struct tm local = {0};
	uint64_t wall;

	if (!lb_meta_wall_time(meta, time, &wall)) {
		uint64_t offset = lb_sub_or_zero(time, meta->covered.since);

		snprintf(result.text, sizeof(result.text), "+%" PRIu64 "%.10ss", offset / LB_SECOND,
			 format_fraction(offset, decimals).text);
		return result;
	}
	localtime_r(&(time_t){wall / LB_SECOND}, &local);
	strftime(clock, sizeof(clock), dated ? "%FT%T" : "%T", &local);
	strftime(zone, sizeof(zone), "%z", &local);
	snprintf(result.text, sizeof(result.text), dated ? "%s%.10s%.3s:%.2s" : "%s%.10s%.0s%.0s",
		 clock, format_fraction(wall, decimals).text, zone, zone + 3);
	return result;
}

struct lb_short_text lb_format_time(const struct lb_meta *meta, uint64_t time, int decimals)
{
	return format(meta, time, decimals, false);
}

struct lb_short_text lb_format_date(const struct lb_meta *meta, uint64_t time, int decimals)
{
	return format(meta, time, decimals, true);
}
