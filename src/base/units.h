/* Durations, sizes and counts as people write and read them. Parse errors are usage errors. */
#pragma once

#include "base/error.h"

/* "90", "1.5s", "5 min", "1h30m", "250MS". A bare number is seconds. */
struct lb_error *lb_parse_duration(const char *text, uint64_t *nanoseconds);
/* "4096", "64m", "64 MB", "1.5GiB". Every multiple is a power of 1024. */
struct lb_error *lb_parse_size(const char *text, uint64_t *bytes);
/* A whole number from `min` to `max`. */
struct lb_error *lb_parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count);
/* A number above `floor`, with or without `unit` after it. */
bool lb_parse_real(const char *text, const char *unit, double floor, double *value);
/* "25%" or "25" gives 0.25. It must be above 0, and at most 100. */
struct lb_error *lb_parse_percentage(const char *text, double *share);
/* "off", "no", "none", "false" or "disabled", in any letter case. */
bool lb_means_off(const char *text);

/* Returned by value, so that lb_format_size(n).text can be an argument of printf. */
struct lb_short_text {
	char text[40];
};

struct lb_short_text lb_format_duration(uint64_t nanoseconds); /* "380 ms", "4.2 s", "5 min" */
struct lb_short_text lb_format_size(uint64_t bytes);	       /* "4 KiB", "1.3 MiB" */
struct lb_short_text lb_format_count(uint64_t count);	       /* "12,345" */
