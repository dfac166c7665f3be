#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"

/* Tables of units are in ascending order and end with an empty row. */
struct unit {
	uint64_t scale;
	const char *shown;
	const char *spellings[8];
};

static const struct unit time_units[] = {
	{1, "ns", {"ns", "nsec", "nanosecond", "nanoseconds"}},
	{LB_MICROSECOND, "us", {"us", "µs", "μs", "usec", "microsecond", "microseconds"}},
	{LB_MILLISECOND, "ms", {"ms", "msec", "msecs", "millisecond", "milliseconds"}},
	{LB_SECOND, "s", {"", "s", "sec", "secs", "second", "seconds"}},
	{LB_MINUTE, "min", {"m", "min", "mins", "minute", "minutes"}},
	{LB_HOUR, "h", {"h", "hr", "hrs", "hour", "hours"}},
	{24 * LB_HOUR, "d", {"d", "day", "days"}},
	{0},
};

static const struct unit size_units[] = {
	{1, "B", {"", "b", "byte", "bytes"}},
	{LB_KIB, "KiB", {"k", "kb", "ki", "kib"}},
	{LB_MIB, "MiB", {"m", "mb", "mi", "mib"}},
	{LB_GIB, "GiB", {"g", "gb", "gi", "gib"}},
	{LB_GIB * LB_KIB, "TiB", {"t", "tb", "ti", "tib"}},
	{0},
};

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

static uint64_t find_scale(const struct unit *unit, const char *word, size_t length)
{
	for (; unit->scale; unit++)
		for (const char *const *name = unit->spellings; *name; name++)
			if (strlen(*name) == length && strncasecmp(*name, word, length) == 0)
				return unit->scale;
	return 0;
}

/* Reads one number and its unit, in integers so that "0.1s" is exact. NULL if there is none. */
static const char *parse_term(const char *text, const struct unit *units, __uint128_t *total)
{
	__uint128_t digits = 0;
	uint64_t divisor = 1;
	unsigned digit_count = 0;
	bool in_fraction = false;

	for (; isdigit((uint8_t)*text) || (*text == '.' && !in_fraction); text++) {
		if (*text == '.') {
			in_fraction = true;
			continue;
		}
		if (++digit_count > 19)
			return NULL;
		digits = digits * 10 + (*text - '0');
		divisor *= in_fraction ? 10 : 1;
	}
	text = skip_spaces(text);

	size_t length = strcspn(text, "0123456789. \t\r\n");
	uint64_t scale = find_scale(units, text, length);

	*total += digits * scale / divisor;
	text = skip_spaces(text + length);
	/* Only the last term may go without a unit. */
	return digit_count && scale && *total <= INT64_MAX && (length || !*text) ? text : NULL;
}

struct lb_error *lb_parse_duration(const char *text, uint64_t *nanoseconds)
{
	__uint128_t total = 0;
	const char *rest = skip_spaces(text);

	do
		rest = parse_term(rest, time_units, &total);
	while (rest && *rest);
	if (!rest)
		return lb_error_hint(lb_error_usage("'%s' is not a duration", text),
				     "write it like 250ms, 30s, 5m or 1h30m");
	*nanoseconds = total;
	return NULL;
}

struct lb_error *lb_parse_size(const char *text, uint64_t *bytes)
{
	__uint128_t total = 0;
	const char *rest = parse_term(skip_spaces(text), size_units, &total);

	if (!rest || *rest)
		return lb_error_hint(lb_error_usage("'%s' is not a size", text),
				     "write it like 512k, 64MiB or 1G");
	*bytes = total;
	return NULL;
}

struct lb_error *lb_parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count)
{
	const char *start = skip_spaces(text);
	char *end;

	errno = 0;

	uint64_t value = strtoull(start, &end, 10);

	if (!isdigit((uint8_t)*start) || errno || *skip_spaces(end) || value < min || value > max)
		return lb_error_usage("'%s' is not a whole number from %" PRIu64 " to %" PRIu64,
				      text, min, max);
	*count = value;
	return NULL;
}

bool lb_parse_real(const char *text, const char *unit, double floor, double *value)
{
	char *end;

	*value = strtod(text, &end);
	end += strspn(end, " ");
	return isfinite(*value) && *value > floor && (!*end || strcasecmp(end, unit) == 0);
}

struct lb_error *lb_parse_percentage(const char *text, double *share)
{
	if (!lb_parse_real(text, "%", 0, share) || *share > 100)
		return lb_error_usage("'%s' is not a percentage", text);
	*share /= 100;
	return NULL;
}

bool lb_means_off(const char *text)
{
	return !strcasecmp(text, "off") || !strcasecmp(text, "no") || !strcasecmp(text, "none") ||
	       !strcasecmp(text, "false") || !strcasecmp(text, "disabled");
}

static struct lb_short_text format_in(const struct unit *unit, uint64_t value)
{
	struct lb_short_text result;

	while (unit[1].scale && value >= unit[1].scale)
		unit++;

	double scaled = (double)value / unit->scale;
	bool whole = scaled >= 100 || (uint64_t)(scaled * 10 + 0.5) % 10 == 0;

	snprintf(result.text, sizeof(result.text), "%.*f %s", whole ? 0 : 1, scaled, unit->shown);
	return result;
}

struct lb_short_text lb_format_duration(uint64_t nanoseconds)
{
	return nanoseconds ? format_in(time_units, nanoseconds) : (struct lb_short_text){"0 s"};
}

struct lb_short_text lb_format_size(uint64_t bytes)
{
	return format_in(size_units, bytes);
}

struct lb_short_text lb_format_count(uint64_t count)
{
	struct lb_short_text result = {0};
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *out = result.text;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return result;
}
