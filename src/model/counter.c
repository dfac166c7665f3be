#include "model/counter.h"

#include <fnmatch.h>

#include "base/macros.h"

/* The first that fits counts. */
static const struct {
	const char *pattern;
	struct lb_counter_kind kind;
} kinds[] = {
	{"memory.bytes", {LB_COUNTS_BYTES, .is_level = true}},
	{"memory.limit", {LB_COUNTS_BYTES, .is_level = true}},
	{"memory.anon", {LB_COUNTS_BYTES, .is_level = true}},
	{"memory.file", {LB_COUNTS_BYTES, .is_level = true}},
	{"memory.shared", {LB_COUNTS_BYTES, .is_level = true}},
	{"process.*_bytes", {LB_COUNTS_BYTES, .is_level = true}},
	{"*_ns", {LB_COUNTS_NANOSECONDS}},
	{"*_bytes", {LB_COUNTS_BYTES}},
};

struct lb_counter_kind lb_counter_kind(const char *name)
{
	for (size_t i = 0; i < LB_COUNT(kinds); i++)
		if (fnmatch(kinds[i].pattern, name, 0) == 0)
			return kinds[i].kind;
	return (struct lb_counter_kind){LB_COUNTS_EVENTS};
}

const char *lb_counter_unit_name(enum lb_counter_unit unit)
{
	static const char *const names[] = {"count", "nanoseconds", "bytes"};

	return names[unit];
}
