/* What each counter of the counter stream is. Files hold only its name and its readings. */
#pragma once

#include <stdbool.h>

enum lb_counter_unit {
	LB_COUNTS_EVENTS,
	LB_COUNTS_NANOSECONDS,
	LB_COUNTS_BYTES,
};

struct lb_counter_kind {
	enum lb_counter_unit unit;
	/* It goes up and down, and its value matters. Of any other, only the rise does. */
	bool is_level;
};

/* A name that it does not know is a rising count. */
struct lb_counter_kind lb_counter_kind(const char *name);
/* "count", "nanoseconds" or "bytes". */
const char *lb_counter_unit_name(enum lb_counter_unit unit);
