/* A text as a time, a duration, a size and a count. What is shown of each must read back. */
#include "base/clock.h"
#include "fuzz.h"
#include "read/time/moment.h"

/* Four hours around the end of daylight saving in the zone that fuzz.c sets. */
#define START (1000 * LB_SECOND)
#define END (START + 4 * LB_HOUR)
#define WALL_START (1792882800 * LB_SECOND)

typedef struct lb_error *unit_parser(const char *text, uint64_t *value);

static void check_unit(const char *text, unit_parser *parse, struct lb_short_text (*show)(uint64_t))
{
	uint64_t value, again;

	if (fuzz_refused(parse(text, &value)))
		return;
	REQUIRE(value <= INT64_MAX);
	/* Rounding could carry the very largest past the limit. */
	value /= 2;
	REQUIRE_OK(parse(show(value).text, &again));
	REQUIRE(LB_MAX(value, again) - LB_MIN(value, again) <= value / 20 + 1);
}

static uint64_t resolved(const char *text, const struct lb_meta *meta)
{
	struct lb_moment moment;
	uint64_t time = 0;

	REQUIRE_OK(lb_parse_moment(text, &moment));
	REQUIRE_OK(lb_moment_resolve(&moment, meta, &time));
	return time;
}

static void check_moment(const struct lb_moment *moment, const struct lb_meta *meta)
{
	uint64_t time;

	if (fuzz_refused(lb_moment_resolve(moment, meta, &time)))
		return;

	struct lb_short_text date = lb_format_date(meta, time, 9);
	struct lb_short_text time_of_day = lb_format_time(meta, time, 9);

	if (time < START || time > END)
		return;
	REQUIRE(resolved(date.text, meta) == time);

	/* An hour comes twice, so it may be refused, and only the text must be the same. */
	struct lb_moment again;

	REQUIRE_OK(lb_parse_moment(time_of_day.text, &again));
	if (fuzz_refused(lb_moment_resolve(&again, meta, &time)))
		return;
	REQUIRE(strcmp(lb_format_time(meta, time, 9).text, time_of_day.text) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lb_clock_point clock[] = {{START, WALL_START}, {END - LB_HOUR, WALL_START + END}};
	struct lb_meta meta = {.covered = {START, END}, .clock = {clock}};
	LB_AUTOFREE char *text = strndup((const char *)data, size);
	struct lb_moment moment;
	uint64_t count;

	check_unit(text, lb_parse_duration, lb_format_duration);
	check_unit(text, lb_parse_size, lb_format_size);
	if (!fuzz_refused(lb_parse_count(text, 1, INT32_MAX, &count)))
		REQUIRE(count >= 1 && count <= INT32_MAX && count == strtoull(text, NULL, 10));
	if (fuzz_refused(lb_parse_moment(text, &moment)))
		return 0;
	for (; meta.clock.count <= LB_COUNT(clock); meta.clock.count++)
		check_moment(&moment, &meta);
	return 0;
}
