#include "read/filter.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "control/place.h"
#include "model/pattern.h"

#define LONGEST_COMM 15

/* Hands each item of a comma-separated list to `parse`. */
static struct lb_error *parse_each(const char *text, lb_option_parser *parse, void *field)
{
	LB_AUTOFREE char *copy = strdup(text);
	char *rest = NULL;

	if (!copy)
		return lb_error_no_memory();
	if (!text[strspn(text, ", ")])
		return lb_error_usage("the value is empty");
	for (char *item = strtok_r(copy, ", ", &rest); item; item = strtok_r(NULL, ", ", &rest))
		LB_TRY(parse(item, field));
	return NULL;
}

static struct lb_error *parse_stream(const char *text, void *field)
{
	const char *names[LB_STREAM_COUNT + 1] = {0};
	unsigned stream = LB_STREAM_COUNT;

	for (unsigned i = 0; i < LB_STREAM_COUNT; i++) {
		names[i] = lb_stream_schemas[i].name;

		size_t length = strlen(names[i]);

		/* The recording options are plurals: --waits, --faults. */
		if (!strncasecmp(text, names[i], length) && !strcasecmp(text + length, "s"))
			stream = i;
	}
	if (stream == LB_STREAM_COUNT)
		LB_TRY(lb_parse_choice(text, names, &stream));
	*(uint32_t *)field |= LB_STREAM_BIT(stream);
	return NULL;
}

static struct lb_error *parse_pid(const char *text, void *field)
{
	uint64_t pid;

	LB_TRY(lb_parse_count(text, 0, INT32_MAX, &pid));
	return lb_vector_push((lb_pid_list *)field, pid) ? NULL : lb_error_no_memory();
}

/*
 * Takes an id as tracers show it: also in a traceparent header, with the dashes of a UUID or of
 * X-Ray, and with the leading zeroes that Jaeger and Zipkin leave out.
 */
static struct lb_error *parse_trace(const char *text, void *field)
{
	struct lb_trace_id id = {0};
	const size_t whole = sizeof(id.digits) - 1;
	const char *start = text, *end = text + strlen(text);
	size_t left = whole;

	if (end - text == 55 && text[2] == '-' && text[3 + whole] == '-')
		end = (start += 3) + whole;
	else if (lb_starts_with(text, "1-") || !strncasecmp(text, "0x", 2))
		start += 2;
	memset(id.digits, '0', whole);
	for (; end > start && (end[-1] == '-' || (left && isxdigit((uint8_t)end[-1]))); end--)
		if (end[-1] != '-')
			id.digits[--left] = (char)tolower((uint8_t)end[-1]);
	if (end > start || strspn(id.digits, "0") == whole)
		return lb_error_usage("'%.64s' is not a trace id, which has 32 hexadecimal digits",
				      text);
	return lb_vector_push((lb_trace_list *)field, id) ? NULL : lb_error_no_memory();
}

static struct lb_error *parse_traces(const char *text, void *field)
{
	return parse_each(text, parse_trace, field);
}

static struct lb_error *parse_streams(const char *text, void *field)
{
	return parse_each(text, parse_stream, field);
}

static struct lb_error *parse_pids(const char *text, void *field)
{
	return parse_each(text, parse_pid, field);
}

#define FIELD(name) offsetof(struct lb_filter, name)

const struct lb_option lb_filter_options[] = {
	{"stream", 0, "NAME", parse_streams, FIELD(streams)}, /* its help is a list of streams */
	{"container", 0, "NAME", lb_option_list, FIELD(containers),
	 "a container and those nested in it, by name, glob, id or cgroup"},
	{"pid", 0, "PID", parse_pids, FIELD(pids), "a process"},
	{"tid", 0, "TID", parse_pids, FIELD(tids), "a thread"},
	{"comm", 0, "NAME", lb_option_list, FIELD(comms), "threads of this name or glob"},
	{"span", 0, "NAME", lb_option_list, FIELD(spans),
	 "what a thread did inside spans of this name or glob"},
	{"trace", 0, "ID", parse_traces, FIELD(traces),
	 "what threads did inside the spans of this trace"},
	{"since", 0, "TIME", lb_option_moment, FIELD(since),
	 "from 03:12:05.2, a date as logs print it, '5m ago', -5s (before the end) or +2s (after "
	 "the start)"},
	{"until", 0, "TIME", lb_option_moment, FIELD(until), "up to this time"},
	{"host", 0, "NAME", lb_option_text, FIELD(host),
	 "among several hosts' files, only this one's"},
	{"dir", 'd', "DIR", lb_option_text, FIELD(directory), LB_DIRECTORY_HELP},
	{"debug-dir", 0, "DIR", lb_option_list, FIELD(debug_paths),
	 "add names, inlined functions and source lines from the debug files in DIR"},
	{"symfs", 0, "DIR", lb_option_text, FIELD(symfs),
	 "for perf.data: look for its binaries under DIR, as if that were /"},
	{0},
};

void lb_filter_release(struct lb_filter *filter)
{
	lb_vector_release(&filter->containers);
	lb_vector_release(&filter->pids);
	lb_vector_release(&filter->tids);
	lb_vector_release(&filter->comms);
	lb_vector_release(&filter->spans);
	lb_vector_release(&filter->traces);
	lb_vector_release(&filter->debug_paths);
}

bool lb_filter_is_about_tasks(const struct lb_filter *filter)
{
	return filter->containers.count || filter->pids.count || filter->tids.count ||
	       filter->comms.count || lb_filter_needs_spans(filter);
}

static bool is_numbered_name(const char *pattern, const char *name, char mark, uint64_t number)
{
	const char *sign = strrchr(pattern, mark);
	size_t length = strlen(name);

	return sign && (size_t)(sign - pattern) == length && lb_starts_with(pattern, name) &&
	       !sign[1 + strspn(sign + 1, "0123456789")] && strtoull(sign + 1, NULL, 10) == number;
}

enum lb_match lb_match_container(const struct lb_catalog *catalog,
				 const struct lb_lifetime *lifetime, const char *pattern)
{
	const struct lb_container *container = lb_get_container(catalog, lifetime->container);
	const char *name = lb_get_string(catalog, container->name);
	const char *id = lb_get_string(catalog, container->runtime_id);

	if (!strcmp(pattern, name) || is_numbered_name(pattern, name, '#', lifetime->ordinal) ||
	    (container->instance && is_numbered_name(pattern, name, '@', container->instance)) ||
	    !strcmp(pattern, id) || !strcmp(pattern, lb_get_string(catalog, container->cgroup)))
		return LB_MATCH_EXACT;
	if (lb_name_fits(pattern, name) || lb_id_fits(pattern, id, name, LB_ID_PREFIX_READING))
		return LB_MATCH_LOOSE;
	return LB_MATCH_NONE;
}

/* An exact match shuts out loose ones: the name "cafe" is also the start of some ids. */
static struct lb_error *choose_matches(const struct lb_container_list *list, const char *pattern,
				       struct lb_map *chosen)
{
	enum lb_match best = LB_MATCH_LOOSE;

	if (strcmp(pattern, LB_HOST_LABEL) == 0)
		return lb_map_put(chosen, 0, true) ? NULL : lb_error_no_memory();
	lb_vector_for_each(lifetime, &list->lifetimes)
		if (lb_match_container(list->catalog, lifetime, pattern) == LB_MATCH_EXACT)
			best = LB_MATCH_EXACT;
	lb_vector_for_each(lifetime, &list->lifetimes)
		if (lb_match_container(list->catalog, lifetime, pattern) == best &&
		    !lb_map_put(chosen, lifetime->container, true))
			return lb_error_no_memory();
	return NULL;
}

static bool nests_in_one_of(const struct lb_catalog *catalog, const struct lb_map *outers,
			    lb_id inner)
{
	lb_id owner = lb_get_container(catalog, inner)->owner;

	if (!owner || lb_map_get(outers, owner))
		return owner;
	lb_map_for_each(outer, outers)
		if (lb_container_holds(catalog, outer->key, inner))
			return true;
	return false;
}

struct lb_error *lb_filter_choose_containers(const struct lb_filter *filter,
					     const struct lb_container_list *list,
					     struct lb_map *chosen)
{
	lb_vector_for_each(pattern, &filter->containers)
		LB_TRY(choose_matches(list, *pattern, chosen));
	lb_vector_for_each(lifetime, &list->lifetimes)
		if (!lb_map_get(chosen, lifetime->container) &&
		    nests_in_one_of(list->catalog, chosen, lifetime->container) &&
		    !lb_map_put(chosen, lifetime->container, true))
			return lb_error_no_memory();
	return NULL;
}

bool lb_filter_stands_for_chosen(const struct lb_catalog *catalog, const struct lb_map *chosen,
				 const struct lb_task *task)
{
	if (task->pid >= 0 || !task->container)
		return false;
	lb_map_for_each(inner, chosen)
		if (lb_get_container(catalog, inner->key)->owner == task->container)
			return true;
	return false;
}

static bool takes_pid(const lb_pid_list *pids, int32_t pid)
{
	lb_vector_for_each(wanted, pids)
		if (*wanted == pid)
			return true;
	return !pids->count;
}

/* The kernel cuts a thread's name short, and the user need not. */
static bool takes_comm(const lb_text_list *patterns, const char *comm)
{
	lb_vector_for_each(pattern, patterns)
		if (lb_name_fits(*pattern, comm) ||
		    (strlen(comm) == LONGEST_COMM && lb_starts_with(*pattern, comm)))
			return true;
	return !patterns->count;
}

bool lb_filter_takes_thread(const struct lb_filter *filter, const struct lb_catalog *catalog,
			    const struct lb_task *task)
{
	return takes_pid(&filter->pids, task->pid) && takes_pid(&filter->tids, task->tid) &&
	       takes_comm(&filter->comms, lb_get_string(catalog, task->comm));
}

bool lb_filter_takes_span(const struct lb_filter *filter, const char *name)
{
	lb_vector_for_each(pattern, &filter->spans)
		if (lb_name_fits(*pattern, name))
			return true;
	return !filter->spans.count;
}

bool lb_filter_takes_trace(const struct lb_filter *filter, const char *trace_id)
{
	lb_vector_for_each(wanted, &filter->traces)
		if (strcmp(wanted->digits, trace_id) == 0)
			return true;
	return !filter->traces.count;
}
