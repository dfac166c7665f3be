#include "analyze/moment.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"

/* Nanoseconds since 1970 fit 63 bits until 2262. */
#define LAST_YEAR 2261
/* A shorter bare number is likelier to be seconds with the sign forgotten. */
#define FEWEST_MONOTONIC_DIGITS 7

/* Each take_ function moves *text past what it accepts. */
static bool take_one_of(const char **text, const char *characters)
{
	bool found = **text && strchr(characters, **text);

	*text += found;
	return found;
}

static bool take_word(const char **text, const char *word)
{
	bool found = strncasecmp(*text, word, strlen(word)) == 0;

	*text += found ? strlen(word) : 0;
	return found;
}

static bool take_number(const char **text, int fewest_digits, int most_digits, int max, int *number)
{
	int digits = 0;

	for (*number = 0; digits < most_digits && isdigit((uint8_t) * *text); digits++)
		*number = *number * 10 + *(*text)++ - '0';
	return digits >= fewest_digits && *number <= max;
}

static bool take_date(const char **text, struct tm *date)
{
	const char *at = *text;
	int year, month, day;

	if (!take_number(&at, 4, 4, LAST_YEAR, &year) || year < 1970 || !take_one_of(&at, "-/") ||
	    !take_number(&at, 1, 2, 12, &month) || !take_one_of(&at, "-/") ||
	    !take_number(&at, 1, 2, 31, &day))
		return false;
	*date = (struct tm){.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
	timegm(date); /* turns 30 February into March */
	if (date->tm_mon != month - 1)
		return false;
	*text = at;
	return true;
}

static bool take_time_of_day(const char **text, uint64_t *nanoseconds)
{
	int hour, minute, second = 0;
	uint64_t fraction = 0;

	if (!take_number(text, 1, 2, 23, &hour) || !take_one_of(text, ":") ||
	    !take_number(text, 2, 2, 59, &minute))
		return false;
	if (take_one_of(text, ":")) {
		if (!take_number(text, 2, 2, 60, &second))
			return false;
		if (take_one_of(text, ".,"))
			for (uint64_t place = LB_SECOND / 10; isdigit((uint8_t) * *text);
			     place /= 10)
				fraction += place * (*(*text)++ - '0');
	}
	*text += strspn(*text, " ");

	bool afternoon = take_word(text, "pm");

	if (afternoon || take_word(text, "am")) {
		if (hour < 1 || hour > 12)
			return false;
		hour = hour % 12 + 12 * afternoon;
	}
	*nanoseconds = hour * LB_HOUR + minute * LB_MINUTE + second * LB_SECOND + fraction;
	return true;
}

/* True too where there is none. */
static bool take_zone(const char **text, struct lb_moment *moment)
{
	int hours, minutes = 0;

	*text += strspn(*text, " ");
	moment->has_zone = take_word(text, "z") || take_word(text, "utc") || take_word(text, "gmt");

	int sign = **text == '-' ? -1 : 1;

	if (!take_one_of(text, "+-"))
		return true;
	if (!take_number(text, 1, 2, 23, &hours))
		return false;
	if ((take_one_of(text, ":") || **text) && !take_number(text, 2, 2, 59, &minutes))
		return false;
	moment->has_zone = true;
	moment->zone = sign * (hours * 3600 + minutes * 60);
	return true;
}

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

static bool parse_wall_clock(const char *text, struct lb_moment *moment)
{
	struct tm date;
	bool dated = take_date(&text, &date);
	bool timed = !dated || take_one_of(&text, "Tt _");

	text += strspn(text, " ");
	if (timed && !take_time_of_day(&text, &moment->nanoseconds))
		return false;
	if (!take_zone(&text, moment) || *text)
		return false;
	moment->kind = dated ? LB_MOMENT_WALL : LB_MOMENT_TIME_OF_DAY;
	if (dated)
		moment->nanoseconds = on_date(moment, date, -1);
	return true;
}

static bool succeeds(struct lb_error *error)
{
	bool success = !error;

	lb_error_free(error);
	return success;
}

static bool parse_trimmed(char *text, struct lb_moment *moment)
{
	size_t length = strlen(text);

	if (*text == '-' || *text == '+' || *text == '@') {
		moment->kind = *text == '-'   ? LB_MOMENT_BEFORE_END
			       : *text == '+' ? LB_MOMENT_AFTER_START
					      : LB_MOMENT_WALL;
		return succeeds(lb_parse_duration(text + 1, &moment->nanoseconds));
	}
	if (length >= FEWEST_MONOTONIC_DIGITS && strspn(text, "0123456789") == length) {
		moment->kind = LB_MOMENT_MONOTONIC;
		return succeeds(lb_parse_count(text, 0, UINT64_MAX, &moment->nanoseconds));
	}
	return parse_wall_clock(text, moment);
}

struct lb_error *lb_parse_moment(const char *text, struct lb_moment *moment)
{
	char trimmed[80];
	const char *start = text + strspn(text, " \t");
	size_t length = strlen(start);

	while (length && isspace((uint8_t)start[length - 1]))
		length--;
	*moment = (struct lb_moment){0};
	lb_copy_text(trimmed, LB_MIN(length + 1, sizeof(trimmed)), start);
	if (length < sizeof(trimmed) && parse_trimmed(trimmed, moment))
		return NULL;
	return lb_error_hint(lb_error_usage("'%s' is not a time", text),
			     "write it like 03:12:05.2, 2026-03-01T03:12:05Z, -5s (before the end) "
			     "or +2s (after the start)");
}

struct lb_error *lb_option_moment(const char *text, void *field)
{
	return lb_parse_moment(text, field);
}

static uint64_t distance_from(struct lb_range range, uint64_t time)
{
	return LB_MAX(lb_sub_or_zero(range.since, time), lb_sub_or_zero(time, range.until));
}

/* The best reading so far of a wall-clock time. */
struct reading {
	uint64_t time;
	uint64_t distance; /* from what the recording covers */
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

/* When daylight saving ends an hour comes twice, so each day offers two readings. */
static void offer_time_of_day(const struct lb_moment *moment, const struct lb_meta *meta,
			      uint64_t around, struct reading *best)
{
	lb_meta_wall_time(meta, around, &around);
	for (int day = -1; day <= 1; day++) {
		time_t seconds = around / LB_SECOND + moment->zone;
		struct tm date = {0};

		(moment->has_zone ? gmtime_r : localtime_r)(&seconds, &date);
		date.tm_mday += day;
		for (int daylight_saving = 1; daylight_saving >= 0; daylight_saving--)
			offer_wall_time(meta, on_date(moment, date, daylight_saving), best);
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
		offer_time_of_day(moment, meta, meta->covered.since, &best);
		offer_time_of_day(moment, meta, meta->covered.until, &best);
	}
	*time = best.time;
	return NULL;
}

struct lb_error *lb_moment_resolve(const struct lb_moment *moment, const struct lb_meta *meta,
				   uint64_t *time)
{
	if (moment->kind == LB_MOMENT_BEFORE_END)
		*time = lb_sub_or_zero(meta->covered.until, moment->nanoseconds);
	else if (moment->kind == LB_MOMENT_AFTER_START)
		*time = meta->covered.since + moment->nanoseconds;
	else if (moment->kind == LB_MOMENT_MONOTONIC)
		*time = moment->nanoseconds;
	else if (moment->kind != LB_MOMENT_UNSET)
		return resolve_wall_clock(moment, meta, time);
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
