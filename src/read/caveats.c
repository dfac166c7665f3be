#include "read/caveats.h"

#include <stdio.h>

#include "base/text.h"

#define MOST_LISTED 12

/* What the whole recording holds. */
struct inventory {
	struct lb_sink sink;
	const struct lb_catalog *catalog;
	const char *name;
	const struct lb_input *input;
	struct lb_notes *notes;
	const struct lb_origin *origins;
	size_t origin_count;

	uint32_t streams;
	struct lb_map seen; /* task ids, and the names and trace ids of spans above 32 bits */
	LB_VECTOR(lb_id) tasks;
	LB_VECTOR(lb_id) spans;
	LB_VECTOR(lb_id) traces;
};

static struct lb_error *add_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct inventory *all = LB_CONTAINER_OF(sink, struct inventory, sink);
	uint64_t task = event->at[LB_COL_TASK], name = event->at[LB_COL_NAME];
	uint64_t trace = event->at[LB_COL_TRACE_ID];
	bool span = event->at[LB_COL_MARK_KIND] == LB_MARK_SPAN && name;

	all->streams |= LB_STREAM_BIT(event->stream);
	if (task && !lb_map_get(&all->seen, task) &&
	    (!lb_map_put(&all->seen, task, true) || !lb_vector_push(&all->tasks, task)))
		return lb_error_no_memory();
	if (span && !lb_map_get(&all->seen, name << 32) &&
	    (!lb_map_put(&all->seen, name << 32, true) || !lb_vector_push(&all->spans, name)))
		return lb_error_no_memory();
	if (trace && !lb_map_get(&all->seen, trace << 32 | 1) &&
	    (!lb_map_put(&all->seen, trace << 32 | 1, true) ||
	     !lb_vector_push(&all->traces, trace)))
		return lb_error_no_memory();
	return NULL;
}

static void offer(struct lb_strings *values, const char *text)
{
	lb_strings_add(values, text, strlen(text));
}

/* Each lists what the recording has for the filter's one condition, and tells if any passes. */
static bool list_containers(const struct inventory *all, const struct lb_filter *filter,
			    struct lb_strings *values)
{
	const char *pattern = filter->containers.items[0];
	bool found = strcmp(pattern, LB_HOST_LABEL) == 0;

	for (size_t i = 0; i < all->origin_count; i++) {
		const struct lb_container_list *list = &all->origins[i].containers;

		lb_vector_for_each(lifetime, &list->lifetimes) {
			lb_id name = lb_get_container(all->catalog, lifetime->container)->name;

			/* A hundred hosts' namesakes would crowd out every other name. */
			offer(values,
			      lb_get_string(all->catalog,
					    all->origin_count > 1 ? name : lifetime->label));
			found |= lb_match_container(all->catalog, lifetime, pattern) != 0;
		}
	}
	return found;
}

static bool list_tasks(const struct inventory *all, const struct lb_filter *filter,
		       struct lb_strings *values)
{
	const struct lb_catalog *catalog = all->catalog;
	bool found = false;

	lb_vector_for_each(id, &all->tasks) {
		const struct lb_task *task = lb_get_task(catalog, *id);
		const char *name = lb_get_string(catalog, filter->pids.count && task->process_name
								  ? task->process_name
								  : task->comm);
		char numbered[64];

		snprintf(numbered, sizeof(numbered), "%d (%s)",
			 filter->pids.count ? task->pid : task->tid, name);
		if (task->pid >= 0)
			offer(values, filter->comms.count ? name : numbered);
		found |= lb_filter_takes_thread(filter, catalog, task);
	}
	return found;
}

static bool list_spans(const struct inventory *all, const struct lb_filter *filter,
		       struct lb_strings *values)
{
	bool found = false;

	lb_vector_for_each(id, &all->spans) {
		const char *name = lb_get_string(all->catalog, *id);

		offer(values, name);
		found |= lb_filter_takes_span(filter, name);
	}
	return found;
}

static bool list_traces(const struct inventory *all, const struct lb_filter *filter,
			struct lb_strings *values)
{
	bool found = false;

	lb_vector_for_each(id, &all->traces) {
		const char *digits = lb_get_string(all->catalog, *id);

		offer(values, digits);
		found |= lb_filter_takes_trace(filter, digits);
	}
	return found;
}

static bool list_streams(const struct inventory *all, const struct lb_filter *filter,
			 struct lb_strings *values)
{
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (all->streams & LB_STREAM_BIT(stream))
			offer(values, lb_stream_schemas[stream].name);
	return all->streams & filter->streams;
}

/* True if the one value in `filter` matches nothing, which it then says. */
static bool note_choices(const struct inventory *all, const char *option, const char *value,
			 struct lb_filter filter)
{
	LB_CLEANUP(lb_strings_release) struct lb_strings values = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer list = {0};
	typeof(list_tasks) *list_values = filter.streams	    ? list_streams
					  : filter.spans.count	    ? list_spans
					  : filter.traces.count	    ? list_traces
					  : filter.containers.count ? list_containers
								    : list_tasks;

	if (list_values(all, &filter, &values))
		return false;

	size_t count = lb_strings_count(&values) - 1;

	for (lb_id id = 1; id <= LB_MIN(count, MOST_LISTED); id++)
		lb_buffer_printf(&list, "%s%.64s", id > 1 ? ", " : "", lb_strings_get(&values, id));
	if (count > MOST_LISTED)
		lb_buffer_printf(&list, " and %zu more", count - MOST_LISTED);
	lb_note(all->notes, "%s %.64s matches nothing in %s, which has %s", option, value,
		all->name, count ? lb_buffer_text(&list) : "none");
	return true;
}

static struct lb_short_text format_id(int32_t id)
{
	struct lb_short_text result;

	snprintf(result.text, sizeof(result.text), "%d", id);
	return result;
}

/* That nothing happened is another answer than that nobody looked. */
static bool note_stream(const struct inventory *all, enum lb_stream stream)
{
	const char *name = lb_stream_schemas[stream].name;
	uint32_t bit = LB_STREAM_BIT(stream), recorded = lb_input_meta(all->input)->streams;

	if (recorded && !((recorded | all->streams) & bit))
		lb_note(all->notes, "%s did not record the %s stream", all->name, name);
	return note_choices(all, "--stream", name, (struct lb_filter){bit});
}

static bool note_values(const struct inventory *all, const struct lb_filter *filter,
			uint32_t streams)
{
	bool noted = false;

	lb_vector_for_each(name, &filter->containers)
		noted |= note_choices(all, "--container", *name,
				      (struct lb_filter){.containers = {name, 1}});
	lb_vector_for_each(pid, &filter->pids)
		noted |= note_choices(all, "--pid", format_id(*pid).text,
				      (struct lb_filter){.pids = {pid, 1}});
	lb_vector_for_each(tid, &filter->tids)
		noted |= note_choices(all, "--tid", format_id(*tid).text,
				      (struct lb_filter){.tids = {tid, 1}});
	lb_vector_for_each(name, &filter->comms)
		noted |= note_choices(all, "--comm", *name, (struct lb_filter){.comms = {name, 1}});
	lb_vector_for_each(name, &filter->spans)
		noted |= note_choices(all, "--span", *name, (struct lb_filter){.spans = {name, 1}});
	lb_vector_for_each(trace, &filter->traces)
		noted |= note_choices(all, "--trace", trace->digits,
				      (struct lb_filter){.traces = {trace, 1}});
	/* To have no gaps is an answer. */
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (streams != LB_ALL_STREAMS && streams & ~LB_GAP_BIT & LB_STREAM_BIT(stream))
			noted |= note_stream(all, stream);
	return noted;
}

static void note_reason(const struct inventory *all, const struct lb_filter *filter,
			uint32_t streams, bool matched)
{
	const struct lb_meta *meta = lb_input_meta(all->input);
	struct lb_range reach = lb_input_reach(all->input);
	bool is_part = lb_input_members(all->input)->files.reach.is_partly_open;

	if (!all->streams)
		lb_note(all->notes, "%s holds no events", all->name);
	else if (!note_values(all, filter, streams) && !matched)
		lb_note(all->notes, "no event matches %s in %s, which covers %s to %s",
			filter->since.kind || filter->until.kind ? "at that time"
								 : "all the filters",
			all->name,
			(is_part ? lb_format_wall(reach.since, 3)
				 : lb_format_date(meta, meta->covered.since, 3))
				.text,
			(is_part ? lb_format_wall(reach.until, 3)
				 : lb_format_date(meta, meta->covered.until, 3))
				.text);
}

/* What one value matches can hide that another is mistyped. */
static bool has_alternatives(const struct lb_filter *filter)
{
	return filter->containers.count > 1 || filter->pids.count > 1 || filter->tids.count > 1 ||
	       filter->comms.count > 1 || filter->spans.count > 1 || filter->traces.count > 1 ||
	       filter->streams & (filter->streams - 1);
}

static void release(struct inventory *all)
{
	lb_map_release(&all->seen);
	lb_vector_release(&all->tasks);
	lb_vector_release(&all->spans);
	lb_vector_release(&all->traces);
}

static struct lb_error *add_input(void *all, struct lb_input *input)
{
	lb_input_skip_stacks(input, LB_ALL_STREAMS);
	return lb_input_scan_all(input, LB_ALL_STREAMS, LB_ALL_TIME,
				 &((struct inventory *)all)->sink);
}

struct lb_error *lb_note_no_match(struct lb_input *input, uint32_t streams, bool matched,
				  struct lb_notes *notes)
{
	const struct lb_members *members = lb_input_members(input);
	LB_CLEANUP(release)
	struct inventory all = {{add_event}, lb_input_catalog(input), lb_input_name(input),  input,
				notes,	     members->origins.items,  members->origins.count};

	if (matched && !has_alternatives(lb_input_filter(input)))
		return NULL;
	LB_TRY(lb_input_walk(input, (struct lb_visitor){add_input, &all}));
	note_reason(&all, lb_input_filter(input), streams, matched);
	return NULL;
}

struct search {
	struct lb_sink sink;
	bool matched;
};

static struct lb_error *note_match(struct lb_sink *sink, const struct lb_event *event)
{
	LB_CONTAINER_OF(sink, struct search, sink)->matched = true;
	return NULL;
}

struct lb_error *lb_find_match(struct lb_input *input, uint32_t streams, bool *matched)
{
	struct search search = {{note_match}, streams == LB_GAP_BIT};
	struct lb_range range = lb_input_range(input);

	/* A scan cannot stop early, and the last minute of a day usually tells. */
	lb_input_skip_stacks(input, streams);
	if (lb_range_length(range) > LB_MINUTE)
		LB_TRY(lb_input_scan_range(input, streams & ~LB_GAP_BIT,
					   (struct lb_range){range.until - LB_MINUTE, range.until},
					   &search.sink));
	lb_input_skip_stacks(input, search.matched ? 0 : streams);
	if (!search.matched)
		LB_TRY(lb_input_scan(input, streams & ~LB_GAP_BIT, &search.sink));
	*matched = search.matched;
	return NULL;
}
