#include "host/events/name.h"

#include <ctype.h>
#include <stdio.h>

#include "base/units.h"
#include "host/events/pmu.h"
#include "host/events/tracefs.h"

#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define CACHE(cache, operation, result)                                                            \
	PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache |                                          \
				    PERF_COUNT_HW_CACHE_OP_##operation << 8 |                      \
				    PERF_COUNT_HW_CACHE_RESULT_##result << 16
/* clang-format off */
#define CACHE_EVENTS(name, cache) \
	{name "-loads", CACHE(cache, READ, ACCESS)}, \
	{name "-load-misses", CACHE(cache, READ, MISS)}, \
	{name "-stores", CACHE(cache, WRITE, ACCESS)}, \
	{name "-store-misses", CACHE(cache, WRITE, MISS)}, \
	{name "-prefetches", CACHE(cache, PREFETCH, ACCESS)}, \
	{name "-prefetch-misses", CACHE(cache, PREFETCH, MISS)}
/* clang-format on */

static const struct generic_event {
	const char *name;
	uint32_t type;
	uint64_t config;
	const char *alias;
} generic_events[] = {
	{"alignment-faults", SOFTWARE(ALIGNMENT_FAULTS)},
	{"cgroup-switches", SOFTWARE(CGROUP_SWITCHES)},
	{"context-switches", SOFTWARE(CONTEXT_SWITCHES), "cs"},
	{"cpu-clock", SOFTWARE(CPU_CLOCK)},
	{"cpu-migrations", SOFTWARE(CPU_MIGRATIONS), "migrations"},
	{"emulation-faults", SOFTWARE(EMULATION_FAULTS)},
	{"major-faults", SOFTWARE(PAGE_FAULTS_MAJ)},
	{"minor-faults", SOFTWARE(PAGE_FAULTS_MIN)},
	{"page-faults", SOFTWARE(PAGE_FAULTS), "faults"},
	{"task-clock", SOFTWARE(TASK_CLOCK)},
	{"branch-misses", HARDWARE(BRANCH_MISSES)},
	{"branches", HARDWARE(BRANCH_INSTRUCTIONS), "branch-instructions"},
	{"bus-cycles", HARDWARE(BUS_CYCLES)},
	{"cache-misses", HARDWARE(CACHE_MISSES)},
	{"cache-references", HARDWARE(CACHE_REFERENCES)},
	{"cycles", HARDWARE(CPU_CYCLES), "cpu-cycles"},
	{"instructions", HARDWARE(INSTRUCTIONS)},
	{"ref-cycles", HARDWARE(REF_CPU_CYCLES)},
	{"stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND), "idle-cycles-backend"},
	{"stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND), "idle-cycles-frontend"},
	CACHE_EVENTS("L1-dcache", L1D),
	CACHE_EVENTS("L1-icache", L1I),
	CACHE_EVENTS("LLC", LL),
	CACHE_EVENTS("dTLB", DTLB),
	CACHE_EVENTS("iTLB", ITLB),
	CACHE_EVENTS("branch", BPU),
	CACHE_EVENTS("node", NODE),
};

/* In any letter case, and with _ for -. */
static bool is_spelling_of(const char *typed, const char *name)
{
	for (; name && *typed && *name; typed++, name++)
		if ((*typed == '_' ? '-' : tolower((unsigned char)*typed)) != tolower(*name))
			return false;
	return name && *typed == *name;
}

static bool select_generic(const char *name, struct lb_named_event *event)
{
	for (size_t i = 0; i < LB_COUNT(generic_events); i++) {
		const struct generic_event *generic = &generic_events[i];

		if (is_spelling_of(name, generic->name) || is_spelling_of(name, generic->alias)) {
			lb_copy_text(event->name, sizeof(event->name), generic->name);
			event->attr.type = generic->type;
			event->attr.config = generic->config;
			return true;
		}
	}
	return false;
}

static bool select_raw(const char *name, struct perf_event_attr *attr)
{
	size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;

	if (!digits || digits > 16 || name[1 + digits])
		return false;
	attr->type = PERF_TYPE_RAW;
	attr->config = strtoull(name + 1, NULL, 16);
	return true;
}

static struct lb_error *select_tracepoint(const char *name, struct lb_named_event *event)
{
	LB_OWNED(lb_tracepoint) tracepoint = NULL;

	LB_TRY(lb_tracepoint_find(name, &tracepoint));
	lb_copy_text(event->name, sizeof(event->name), tracepoint->name);
	event->attr.type = PERF_TYPE_TRACEPOINT;
	event->attr.config = tracepoint->id;
	return NULL;
}

static struct lb_error *no_such_event(const char *name, const char *likely_of_a_unit,
				      const struct lb_error *as_tracepoint)
{
	struct lb_suggestion suggestion = {.typed = name};
	struct lb_error *error = lb_error_usage("there is no event '%s'", name);

	for (size_t i = 0; i < LB_COUNT(generic_events); i++)
		lb_suggestion_offer(&suggestion, generic_events[i].name);
	if (*likely_of_a_unit)
		lb_suggestion_offer(&suggestion, likely_of_a_unit);
	if (suggestion.best)
		return lb_error_hint(error, "did you mean '%s'?", suggestion.best);
	if (as_tracepoint->usage && as_tracepoint->hint)
		return lb_error_hint(error, "%s", as_tracepoint->hint);
	return lb_error_hint(error, "names are perf's, such as context-switches, cache-misses or "
				    "sched:sched_switch");
}

static struct lb_error *select_event(const char *units, const char *name,
				     struct lb_named_event *event)
{
	if (select_generic(name, event) || select_raw(name, &event->attr))
		return NULL;
	if (strpbrk(name, ":/"))
		return select_tracepoint(name, event);

	struct lb_pmu_match match = lb_pmu_find_event(units, name);

	if (*match.unit && lb_pmu_select(units, match.unit, &event->attr))
		return lb_pmu_apply(units, match.unit, name, &event->attr);

	LB_OWNED(lb_error) error = select_tracepoint(name, event);

	if (!error || (error->usage && error->os_error != ENOENT))
		return LB_STEAL(error);
	return no_such_event(name, match.likely, error);
}

/* Removes ":uk", or the "uk" of "cpu/event=1/uk", from the end of `text` and applies it. */
static void take_modifiers(char *text, struct perf_event_attr *attr)
{
	char *start = text + strlen(text);

	while (start > text && strchr("ukp", start[-1]))
		start--;
	if (!*start || start == text ||
	    (start[-1] != ':' && (start[-1] != '/' || strchr(text, '/') == start - 1)))
		return;
	attr->exclude_kernel = strchr(start, 'u') && !strchr(start, 'k');
	attr->exclude_user = strchr(start, 'k') && !strchr(start, 'u');
	for (const char *letter = start; *letter; letter++)
		attr->precise_ip += *letter == 'p' && attr->precise_ip < 3;
	start[start[-1] == ':' ? -1 : 0] = '\0';
}

/* Removes "/TERM,.../" from the end of `text`, and gives what was between the slashes. */
static char *take_terms(char *text)
{
	char *last = strrchr(text, '/');
	char *first = last && !last[1] ? memrchr(text, '/', last - text) : NULL;

	if (!first)
		return NULL;
	*first = *last = '\0';
	return first + 1;
}

/* `unit` is NULL unless the terms are those of a monitoring unit. */
static struct lb_error *apply_term(const char *units, const char *unit, const char *term,
				   struct perf_event_attr *attr)
{
	uint64_t count;

	if (lb_starts_with(term, "period=") || lb_starts_with(term, "freq=")) {
		LB_TRY(lb_parse_count(strchr(term, '=') + 1, 1, INT64_MAX, &count));
		attr->sample_period = count;
		attr->freq = *term == 'f';
		return NULL;
	}
	if (!*term)
		return NULL;
	return unit ? lb_pmu_apply(units, unit, term, attr)
		    : lb_error_usage("'%s' is neither period=N nor freq=N", term);
}

static void classify(struct lb_named_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	bool is_software = attr->type == PERF_TYPE_SOFTWARE;
	bool is_tracepoint = attr->type == PERF_TYPE_TRACEPOINT;

	event->is_occasional =
		is_tracepoint || (is_software && !lb_ends_with(event->name, "-clock"));
	event->has_address = is_software ? lb_ends_with(event->name, "-faults") : !is_tracepoint;
	/* Intel's memory events exist only as precise ones. */
	if (!attr->precise_ip &&
	    (strstr(event->name, "mem-loads") || strstr(event->name, "mem-stores")))
		attr->precise_ip = 2;
}

struct lb_error *lb_event_from_name(const char *units, const char *text,
				    struct lb_named_event *event)
{
	char name[sizeof(event->name)];

	*event = (struct lb_named_event){0};
	if (strlen(text) >= sizeof(name))
		return lb_error_usage("an event's name has at most %zu characters",
				      sizeof(name) - 1);
	lb_copy_text(name, sizeof(name), text);
	lb_copy_text(event->name, sizeof(event->name), text);
	take_modifiers(name, &event->attr);

	size_t unmodified_length = strlen(name);
	char *terms = take_terms(name);
	bool is_unit = terms && lb_pmu_select(units, name, &event->attr);

	if (!is_unit) {
		lb_copy_text(event->name, sizeof(event->name), name);
		LB_TRY(select_event(units, name, event));
	}
	for (char *term; (term = strsep(&terms, ","));)
		LB_TRY(apply_term(units, is_unit ? name : NULL, term, &event->attr));
	classify(event);

	/* cycles:u and cycles:k are different events, so the name keeps its modifiers. */
	const char *modifiers = text + unmodified_length + (text[unmodified_length] == ':');
	size_t length = strlen(event->name);

	if (*modifiers && !is_unit)
		snprintf(event->name + length, sizeof(event->name) - length, ":%s", modifiers);
	return NULL;
}
