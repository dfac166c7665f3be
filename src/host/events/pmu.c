#include "host/events/pmu.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>

#include "base/io/file.h"

static bool read_entry(const char *units, const char *unit, const char *folder, const char *name,
		       char *line, size_t size)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s/%s/%s", units, unit, folder, name);
	return lb_read_line(AT_FDCWD, path, line, size);
}

bool lb_pmu_select(const char *units, const char *unit, struct perf_event_attr *attr)
{
	char type[32];

	if (!read_entry(units, unit, ".", "type", type, sizeof(type)))
		return false;
	attr->type = strtoul(type, NULL, 10);
	return true;
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
	if (strcmp(name, "config") == 0)
		return &attr->config;
	if (strcmp(name, "config1") == 0)
		return &attr->config1;
	return strcmp(name, "config2") == 0 ? &attr->config2 : NULL;
}

/* Spreads `value` over bits such as "0-7,32-35", lowest first. False if it does not fit. */
static bool deposit(char *ranges, uint64_t value, __u64 *word)
{
	for (char *range; (range = strsep(&ranges, ","));) {
		uint64_t first = strtoul(range, &range, 10);
		uint64_t last = *range == '-' ? strtoul(range + 1, NULL, 10) : first;

		for (uint64_t bit = first; bit <= last && bit < 64; bit++, value >>= 1)
			*word = (*word & ~(1ull << bit)) | (value & 1) << bit;
	}
	return value == 0;
}

static struct lb_error *apply_field(const char *units, const char *unit, char *term,
				    struct perf_event_attr *attr)
{
	char format[128], *ranges = format, *end = NULL;
	const char *field = strsep(&term, "=");
	uint64_t value = term ? strtoull(term, &end, 0) : 1;

	if (term && (end == term || *end))
		return lb_error_usage("%s needs a number, not '%s'", field, term);
	if (config_word(attr, field))
		snprintf(format, sizeof(format), "%s:0-63", field);
	else if (!read_entry(units, unit, "format", field, format, sizeof(format)))
		return lb_error_hint(lb_error_usage("%s has no event or field '%s'", unit, field),
				     "they are listed under %s/%s", units, unit);

	__u64 *word = config_word(attr, strsep(&ranges, ":"));

	if (!word || !ranges)
		return lb_error_new("lookback cannot set %s's field '%s'", unit, field);
	return deposit(ranges, value, word) ? NULL
					    : lb_error_usage("%s is too large for %s", term, field);
}

struct lb_error *lb_pmu_apply(const char *units, const char *unit, const char *term,
			      struct perf_event_attr *attr)
{
	char text[256], *fields = text;

	if (!read_entry(units, unit, "events", term, text, sizeof(text)))
		lb_copy_text(text, sizeof(text), term);
	for (char *field; (field = strsep(&fields, ","));)
		LB_TRY(apply_field(units, unit, field, attr));
	return NULL;
}

struct lb_pmu_match lb_pmu_find_event(const char *units, const char *event)
{
	LB_CLEANUP(globfree) glob_t paths = {0};
	struct lb_suggestion suggestion = {.typed = event};
	struct lb_pmu_match match = {0};
	char pattern[PATH_MAX];

	snprintf(pattern, sizeof(pattern), "%s/*/events/*", units);
	if (glob(pattern, 0, NULL, &paths) != 0)
		return match;
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		const char *unit = paths.gl_pathv[i] + strlen(units) + 1;

		if (strcmp(lb_base_name(unit), event) == 0) {
			snprintf(match.unit, sizeof(match.unit), "%.*s", (int)strcspn(unit, "/"),
				 unit);
			return match;
		}
		lb_suggestion_offer(&suggestion, lb_base_name(unit));
	}
	lb_copy_text(match.likely, sizeof(match.likely), suggestion.best ?: "");
	return match;
}
