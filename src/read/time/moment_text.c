/* The half of moment.h that reads a TIME. Programs print a date's parts in every order. */
#include <ctype.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "read/time/moment.h"

/* Nanoseconds since 1970 fit 63 bits until 2262. */
#define LAST_YEAR 2261
/* A shorter bare number is likelier to be seconds with the sign forgotten. */
#define FEWEST_MONOTONIC_DIGITS 7
#define DIGITS "0123456789"

static const char *const months[] = {"january",	  "february", "march",	  "april",
				     "may",	  "june",     "july",	  "august",
				     "september", "october",  "november", "december"};
static const char *const weekdays[] = {"sunday",   "monday", "tuesday", "wednesday",
				       "thursday", "friday", "saturday"};

/* Not those that stand for several zones, such as CST, IST and BST. */
static const struct {
	const char *name;
	int hours;
} zones[] = {
	{"z", 0},    {"utc", 0},  {"gmt", 0},	{"wet", 0},   {"west", 1},  {"cet", 1},
	{"cest", 2}, {"eet", 2},  {"eest", 3},	{"msk", 3},   {"hkt", 8},   {"sgt", 8},
	{"jst", 9},  {"kst", 9},  {"aest", 10}, {"aedt", 11}, {"nzst", 12}, {"nzdt", 13},
	{"edt", -4}, {"est", -5}, {"mdt", -6},	{"mst", -7},  {"pdt", -7},  {"pst", -8},
};

/* What has been read so far. Each take_ function that succeeds moves `at` past its part. */
struct parts {
	const char *at;
	struct lb_moment moment;
	int weekday; /* from 1 */
	bool has_time;
	bool has_offset;
	bool has_zone_name;
	const char *doubt; /* why the text could mean several times */
};

static bool take_one_of(struct parts *parts, const char *characters)
{
	bool found = *parts->at && strchr(characters, *parts->at);

	parts->at += found;
	return found;
}

static bool take_text(struct parts *parts, const char *text)
{
	bool found = strncasecmp(parts->at, text, strlen(text)) == 0;

	parts->at += found ? strlen(text) : 0;
	return found;
}

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (isalpha((uint8_t)text[length]))
		length++;
	return length;
}

static bool take_word(struct parts *parts, const char *word)
{
	return *word && word_length(parts->at) == strlen(word) && take_text(parts, word);
}

/* A name, or three or more of its letters. They count from 1. */
static bool take_name(struct parts *parts, const char *const *names, int count, int *number)
{
	size_t length = word_length(parts->at);

	for (int i = 0; i < count && length >= 3 && !*number; i++) {
		if (strncasecmp(parts->at, names[i], length) == 0) {
			parts->at += length;
			*number = i + 1;
			return true;
		}
	}
	return false;
}

static bool take_number(struct parts *parts, int fewest_digits, int most_digits, int max,
			int *number)
{
	int digits = 0;

	for (*number = 0; digits < most_digits && isdigit((uint8_t)*parts->at); digits++)
		*number = *number * 10 + *parts->at++ - '0';
	return digits >= fewest_digits && *number <= max;
}

/* Browsers put spaces that do not break into their times. */
static void skip_spaces(struct parts *parts)
{
	while (take_one_of(parts, " \t") || take_text(parts, "\u00a0") ||
	       take_text(parts, "\u202f"))
		continue;
}

static bool take_year(struct parts *parts)
{
	int *year = &parts->moment.year;

	return !*year && take_number(parts, 4, 4, LAST_YEAR, year) && *year >= 1970;
}

static bool take_month(struct parts *parts)
{
	int *month = &parts->moment.month;

	return !*month && take_number(parts, 1, 2, 12, month) && *month;
}

static bool take_day(struct parts *parts)
{
	int *day = &parts->moment.day;

	return !*day && take_number(parts, 1, 2, 31, day) && *day;
}

static bool take_month_name(struct parts *parts)
{
	return take_name(parts, months, LB_COUNT(months), &parts->moment.month);
}

static bool take_weekday(struct parts *parts)
{
	return take_name(parts, weekdays, LB_COUNT(weekdays), &parts->weekday);
}

static bool take_lone_year(struct parts *parts)
{
	return strspn(parts->at, DIGITS) == 4 && take_year(parts);
}

static bool take_lone_day(struct parts *parts)
{
	return strspn(parts->at, DIGITS) <= 2 && take_day(parts) && *parts->at != ':';
}

static bool take_seconds(struct parts *parts, uint64_t *nanoseconds)
{
	int seconds;

	if (!take_number(parts, 2, 2, 60, &seconds))
		return false;
	*nanoseconds = seconds * LB_SECOND;
	parts->moment.precision = LB_SECOND;
	if (strspn(parts->at, ".,") == 1 && isdigit((uint8_t)parts->at[1])) {
		parts->at++;
		parts->moment.precision = 0;
		for (uint64_t place = LB_SECOND / 10; isdigit((uint8_t)*parts->at); place /= 10)
			*nanoseconds += place * (*parts->at++ - '0');
	}
	return true;
}

static bool set_time(struct parts *parts, int hour, int minute, uint64_t nanoseconds)
{
	if (parts->has_time)
		return false;
	parts->moment.nanoseconds = hour * LB_HOUR + minute * LB_MINUTE + nanoseconds;
	parts->has_time = true;
	return true;
}

/* 03:12, 03:12:05.2, 3:12 pm or 3am */
static bool take_time(struct parts *parts)
{
	int hour, minute = 0;
	uint64_t nanoseconds = 0;

	if (!take_number(parts, 1, 2, 23, &hour))
		return false;

	bool has_minute = take_one_of(parts, ":");

	parts->moment.precision = has_minute ? LB_MINUTE : LB_HOUR;
	if (has_minute && (!take_number(parts, 2, 2, 59, &minute) ||
			   (take_one_of(parts, ":") && !take_seconds(parts, &nanoseconds))))
		return false;
	if (isdigit((uint8_t)*parts->at))
		return false;
	skip_spaces(parts);

	bool afternoon = take_word(parts, "pm") || take_text(parts, "p.m.");

	if (afternoon || take_word(parts, "am") || take_text(parts, "a.m."))
		return hour >= 1 && hour <= 12 &&
		       set_time(parts, hour % 12 + 12 * afternoon, minute, nanoseconds);
	return has_minute && set_time(parts, hour, minute, nanoseconds);
}

/* The time, where one of `joints` ties it to the date. */
static bool end_date(struct parts *parts, const char *joints)
{
	return take_one_of(parts, joints) ? take_time(parts) : !isdigit((uint8_t)*parts->at);
}

/* 2026-03-01 */
static bool take_year_first(struct parts *parts)
{
	return take_year(parts) && take_one_of(parts, "-/") && take_month(parts) &&
	       take_one_of(parts, "-/") && take_day(parts) && end_date(parts, "Tt_");
}

/* 20260301T031205, or 20260301-031205 as in a snapshot's name */
static bool take_compact(struct parts *parts)
{
	int hour, minute;
	uint64_t nanoseconds;

	return strspn(parts->at, DIGITS) == 8 && take_year(parts) && take_month(parts) &&
	       take_day(parts) && take_one_of(parts, "Tt-") &&
	       take_number(parts, 2, 2, 23, &hour) && take_number(parts, 2, 2, 59, &minute) &&
	       take_seconds(parts, &nanoseconds) && set_time(parts, hour, minute, nanoseconds);
}

/* 01/Mar/2026:03:12:05, as in an access log */
static bool take_day_first(struct parts *parts)
{
	return take_day(parts) && take_one_of(parts, "-/") && take_month_name(parts) &&
	       take_one_of(parts, "-/") && take_year(parts) && end_date(parts, ":");
}

/* 1.3.2026 */
static bool take_dotted(struct parts *parts)
{
	return take_day(parts) && take_one_of(parts, ".") && take_month(parts) &&
	       take_one_of(parts, ".") && take_lone_year(parts);
}

/* 3/21/2026 or 21/3/2026 */
static bool take_slashed(struct parts *parts)
{
	struct lb_moment *moment = &parts->moment;
	int first, second;

	if (moment->month || moment->day || !take_number(parts, 1, 2, 31, &first) ||
	    !take_one_of(parts, "/") || !take_number(parts, 1, 2, 31, &second) ||
	    !take_one_of(parts, "/") || !take_lone_year(parts))
		return false;
	moment->month = LB_MIN(first, second);
	moment->day = LB_MAX(first, second);
	if (moment->day <= 12 && first != second)
		parts->doubt = "either the day or the month may come first";
	return moment->month >= 1 && moment->month <= 12;
}

/* I0301, the level and date with which Kubernetes starts a line of its logs */
static bool take_klog_date(struct parts *parts)
{
	return take_one_of(parts, "IWEF") && strspn(parts->at, DIGITS) == 4 && take_month(parts) &&
	       take_day(parts);
}

static bool take_relative_day(struct parts *parts)
{
	bool yesterday = take_word(parts, "yesterday");
	struct tm date;

	if (parts->moment.day || !(yesterday || take_word(parts, "today")) ||
	    !localtime_r(&(time_t){time(NULL)}, &date))
		return false;
	date.tm_mday -= yesterday;
	timegm(&date);
	parts->moment.year = date.tm_year + 1900;
	parts->moment.month = date.tm_mon + 1;
	parts->moment.day = date.tm_mday;
	return true;
}

static bool take_offset(struct parts *parts)
{
	int sign = *parts->at == '-' ? -1 : 1, hours, minutes = 0;

	if (!(parts->has_time || parts->moment.day) || !take_one_of(parts, "+-") ||
	    !take_number(parts, 1, 2, 23, &hours))
		return false;
	if ((take_one_of(parts, ":") || isdigit((uint8_t)*parts->at)) &&
	    !take_number(parts, 2, 2, 59, &minutes))
		return false;

	int zone = sign * (hours * 3600 + minutes * 60);

	/* Go repeats it where the zone has no name. */
	if (parts->has_offset)
		return zone == parts->moment.zone;
	parts->has_offset = parts->moment.has_zone = true;
	parts->moment.zone = zone;
	return true;
}

/* Beside an offset, a name only repeats it: Go prints "+0100 CET". */
static bool name_zone(struct parts *parts, int zone)
{
	if (!parts->has_offset)
		parts->moment.zone = zone;
	parts->moment.has_zone = true;
	return true;
}

/* TZ=UTC-2 gives the name to another zone, but no log means that. */
static bool is_universal(const char *name, size_t length)
{
	return length == 3 && (!strncasecmp(name, "utc", 3) || !strncasecmp(name, "gmt", 3));
}

/* The local meaning comes first: Manila has a PST too. */
static bool take_zone_name(struct parts *parts)
{
	size_t length = word_length(parts->at);

	if (parts->has_zone_name || !length || !(parts->has_time || parts->moment.day))
		return false;
	parts->has_zone_name = true;
	tzset();
	if (!is_universal(parts->at, length) && take_word(parts, tzname[0]))
		return name_zone(parts, -timezone);
	for (size_t i = 0; i < LB_COUNT(zones); i++)
		if (take_word(parts, zones[i].name))
			return name_zone(parts, zones[i].hours * 3600);
	if (take_word(parts, tzname[1]))
		return true;
	if (!parts->has_offset)
		parts->doubt = "its zone is not the local one, and has no certain offset";
	parts->at += length;
	return length >= 3 && length <= 5 && parts->at[-1] == 'T';
}

/* JavaScript's "(Central European Time)", and Go's reading of its monotonic clock. */
static bool take_remark(struct parts *parts)
{
	if (!parts->has_offset || !(take_text(parts, "m=+") || take_one_of(parts, "(")))
		return false;
	parts->at += strlen(parts->at);
	return true;
}

static bool take_filler(struct parts *parts)
{
	return take_one_of(parts, ",[]\"'") || take_word(parts, "at");
}

static bool take_part(struct parts *parts)
{
	static bool (*const takers[])(struct parts *) = {
		take_year_first, take_compact,	    take_day_first, take_dotted,
		take_slashed,	 take_klog_date,    take_time,	    take_lone_year,
		take_lone_day,	 take_month_name,   take_weekday,   take_filler,
		take_offset,	 take_relative_day, take_remark,    take_zone_name,
	};

	for (size_t i = 0; i < LB_COUNT(takers); i++) {
		struct parts attempt = *parts;

		if (takers[i](&attempt)) {
			*parts = attempt;
			return true;
		}
	}
	return false;
}

static bool is_real_date(const struct parts *parts)
{
	const struct lb_moment *moment = &parts->moment;
	struct tm date = {.tm_year = (moment->year ?: 2000) - 1900, /* a leap year */
			  .tm_mon = moment->month - 1,
			  .tm_mday = moment->day};

	timegm(&date); /* turns 30 February into March */
	return moment->day && date.tm_mon == moment->month - 1 &&
	       (!parts->weekday || !moment->year || date.tm_wday == parts->weekday - 1);
}

static bool parse_calendar(struct parts *parts)
{
	struct lb_moment *moment = &parts->moment;

	for (; *parts->at; skip_spaces(parts))
		if (!take_part(parts))
			return false;

	bool dated = moment->year || moment->month || moment->day || parts->weekday;

	if (!parts->has_time)
		moment->precision = 24 * LB_HOUR;
	moment->kind = dated ? LB_MOMENT_DATE : LB_MOMENT_TIME_OF_DAY;
	return dated ? parts->doubt || is_real_date(parts) : parts->has_time;
}

static bool succeeds(struct lb_error *error)
{
	bool success = !error;

	lb_error_free(error);
	return success;
}

static bool parse_offset(enum lb_moment_kind kind, const char *text, struct lb_moment *moment)
{
	moment->kind = kind;
	return succeeds(lb_parse_duration(text, &moment->nanoseconds));
}

static bool parse_ago(const char *text, struct lb_moment *moment)
{
	bool valid = parse_offset(LB_MOMENT_WALL, text, moment);

	moment->nanoseconds = lb_sub_or_zero(lb_read_clock(CLOCK_REALTIME), moment->nanoseconds);
	return valid;
}

/* Milliseconds, microseconds or nanoseconds since 1970, which have too many digits for seconds. */
static bool parse_fine_epoch(const char *text, struct lb_moment *moment)
{
	size_t length = strlen(text);
	uint64_t unit = length == 13   ? LB_MILLISECOND
			: length == 16 ? LB_MICROSECOND
				       : length == 19;

	if (!unit || !succeeds(lb_parse_count(text, 0, INT64_MAX / unit, &moment->nanoseconds)))
		return false;
	moment->kind = LB_MOMENT_WALL;
	moment->nanoseconds *= unit;
	return true;
}

static bool parse_trimmed(char *text, struct parts *parts)
{
	struct lb_moment *moment = &parts->moment;
	size_t length = strlen(text), digits = strspn(text, DIGITS);

	if (*text == '-' || *text == '+')
		return parse_offset(*text == '-' ? LB_MOMENT_BEFORE_END : LB_MOMENT_AFTER_START,
				    text + 1, moment);
	if (*text == '@' && parse_fine_epoch(text + 1, moment))
		return true;
	if (*text == '@' || (digits == strlen("1772334725") && text[digits] == '.'))
		return parse_offset(LB_MOMENT_WALL, text + (*text == '@'), moment);
	if (length >= FEWEST_MONOTONIC_DIGITS && digits == length) {
		moment->kind = LB_MOMENT_NUMBER;
		return succeeds(lb_parse_count(text, 0, UINT64_MAX, &moment->nanoseconds));
	}
	if (take_word(parts, "now"))
		return *parts->at ? take_one_of(parts, "-") && parse_ago(parts->at, moment)
				  : parse_ago("0", moment);
	if (length > strlen(" ago") && strcasecmp(text + length - strlen(" ago"), " ago") == 0) {
		text[length - strlen(" ago")] = '\0';
		return parse_ago(text, moment);
	}
	return parse_calendar(parts);
}

struct lb_error *lb_parse_moment(const char *text, struct lb_moment *moment)
{
	char trimmed[128];
	const char *start = text + strspn(text, " \t");
	size_t length = strlen(start);
	struct parts parts = {trimmed};

	while (length && isspace((uint8_t)start[length - 1]))
		length--;
	lb_copy_text(trimmed, LB_MIN(length + 1, sizeof(trimmed)), start);
	if (length >= sizeof(trimmed) || !parse_trimmed(trimmed, &parts))
		return lb_error_hint(lb_error_usage("'%s' is not a time", text),
				     "write it like 03:12:05.2, 2026-03-01T03:12:05Z, '5m ago', "
				     "-5s (before the end) or +2s (after the start)");
	if (parts.doubt)
		return lb_error_hint(lb_error_usage("'%s' is ambiguous: %s", text, parts.doubt),
				     "write it like 2026-03-01T03:12:05+01:00");
	*moment = parts.moment;
	return NULL;
}

struct lb_error *lb_option_moment(const char *text, void *field)
{
	return lb_parse_moment(text, field);
}
