#include "analyze/caveats.h"

#include <stdio.h>

#include "base/text.h"
#include "model/frequency.h"

#define MOST_LOSSES 8
#define MOST_LISTED 12

/* The gaps of one stream and reason. */
struct loss {
	lb_id stream;
	lb_id reason;
	uint64_t gaps;
	uint64_t events; /* in those that were counted */
	bool uncounted;
	struct lb_range range;
};

struct losses {
	struct lb_sink sink;
	const struct lb_catalog *catalog;
	uint32_t streams;
	struct loss kinds[MOST_LOSSES];
	size_t count;
	uint64_t other_gaps;
};

static struct lb_error *add_gap(struct lb_sink *sink, const struct lb_event *gap)
{
	struct losses *losses = LB_CONTAINER_OF(sink, struct losses, sink);
	struct loss *loss = losses->kinds, *end = loss + losses->count;
	lb_id stream = gap->at[LB_COL_LOST_STREAM], reason = gap->at[LB_COL_REASON];

	if (!lb_gap_affects(losses->catalog, gap, losses->streams))
		return NULL;
	while (loss < end && (loss->stream != stream || loss->reason != reason))
		loss++;
	if (loss == losses->kinds + MOST_LOSSES) {
		losses->other_gaps++;
		return NULL;
	}
	if (loss == end)
		losses->kinds[losses->count++] =
			(struct loss){stream, reason, .range = {UINT64_MAX}};
	loss->gaps++;
	if (gap->at[LB_COL_LOST_COUNT] == LB_ABSENT)
		loss->uncounted = true;
	else
		loss->events += gap->at[LB_COL_LOST_COUNT];
	loss->range.since = LB_MIN(loss->range.since, gap->at[LB_COL_TIME]);
	loss->range.until = LB_MAX(loss->range.until, lb_event_end(gap));
	return NULL;
}

static void note_loss(struct lb_input *input, const struct loss *loss)
{
	const struct lb_catalog *catalog = lb_input_catalog(input);
	const struct lb_meta *meta = lb_input_meta(input);
	LB_CLEANUP(lb_buffer_release) struct lb_buffer what = {0};

	if (loss->events)
		lb_buffer_printf(&what, "%s%s ", loss->uncounted ? "at least " : "",
				 lb_format_count(loss->events).text);
	if (loss->stream)
		lb_buffer_printf(&what, "%s ", lb_get_string(catalog, loss->stream));
	lb_note(lb_input_notes(input), "%s lost %sevent%s in %s gap%s from %s to %s: %s",
		lb_input_name(input), lb_buffer_text(&what), loss->events == 1 ? "" : "s",
		loss->gaps == 1 ? "a" : lb_format_count(loss->gaps).text,
		loss->gaps == 1 ? "" : "s", lb_format_time(meta, loss->range.since, 3).text,
		lb_format_time(meta, loss->range.until, 3).text,
		lb_get_string(catalog, loss->reason));
}

static void note_rates(struct lb_input *input)
{
	struct lb_frequencies rates;

	if (lb_frequency_varies(lb_input_meta(input), &rates))
		lb_note(lb_input_notes(input),
			"in %s, the sampling rate varied from %s to %s Hz; shares go by each "
			"sample's "
			"period, and not by the number of samples",
			lb_input_name(input), lb_format_count(rates.lowest).text,
			lb_format_count(rates.highest).text);
}

static void note_unsampled(struct lb_input *input)
{
	const char *unsampled = lb_meta_get(lb_input_meta(input), LB_UNSAMPLED_PROPERTY);

	if (unsampled)
		lb_note(lb_input_notes(input),
			"in %s, short threads hid %s; raise --frequency, or record their cgroup",
			lb_input_name(input), unsampled);
}

struct lb_error *lb_note_gaps(struct lb_input *input, uint32_t streams)
{
	struct losses losses = {{add_gap}, lb_input_catalog(input), streams};

	/* Without its span, a sample that was kept is not selected. */
	if (lb_input_filter(input)->spans.count)
		losses.streams |= LB_STREAM_BIT(LB_STREAM_MARK);
	LB_TRY(lb_input_scan(input, LB_STREAM_BIT(LB_STREAM_GAP), &losses.sink));
	for (size_t i = 0; i < losses.count; i++)
		note_loss(input, &losses.kinds[i]);
	if (losses.other_gaps)
		lb_note(lb_input_notes(input), "%s has %s more gaps; lookback info lists them",
			lb_input_name(input), lb_format_count(losses.other_gaps).text);
	if (streams & LB_STREAM_BIT(LB_STREAM_CPU)) {
		note_rates(input);
		note_unsampled(input);
	}
	return NULL;
}

/* What the whole recording holds. */
struct inventory {
	struct lb_sink sink;
	struct lb_input *input;
	uint32_t streams;
	struct lb_map seen; /* task ids, and span names above 32 bits */
	LB_VECTOR(lb_id) tasks;
	LB_VECTOR(lb_id) spans;
};

static struct lb_error *take_stock(struct lb_sink *sink, const struct lb_event *event)
{
	struct inventory *all = LB_CONTAINER_OF(sink, struct inventory, sink);
	uint64_t task = event->at[LB_COL_TASK], name = event->at[LB_COL_NAME];
	bool span = event->at[LB_COL_MARK_KIND] == LB_MARK_SPAN && name;

	all->streams |= LB_STREAM_BIT(event->stream);
	if (task && !lb_map_get(&all->seen, task) &&
	    (!lb_map_put(&all->seen, task, true) || !lb_vector_push(&all->tasks, task)))
		return lb_error_no_memory();
	if (span && !lb_map_get(&all->seen, name << 32) &&
	    (!lb_map_put(&all->seen, name << 32, true) || !lb_vector_push(&all->spans, name)))
		return lb_error_no_memory();
	return NULL;
}

/* One condition of the filter, and the values that the recording has for it. */
struct choices {
	const char *option;
	bool (*list)(const struct inventory *all, const struct lb_filter *filter,
		     struct lb_strings *values);
};

static void offer(struct lb_strings *values, const char *text)
{
	lb_strings_add(values, text, strlen(text));
}

/* Each of these lists the values, and tells whether the filter takes any of them. */
static bool list_containers(const struct inventory *all, const struct lb_filter *filter,
			    struct lb_strings *values)
{
	const struct lb_roster *roster = lb_input_roster(all->input);
	bool found = !filter->containers.count;

	lb_vector_for_each(lifetime, &roster->lifetimes) {
		offer(values, lb_roster_name(roster, lifetime->container));
		lb_vector_for_each(pattern, &filter->containers)
			found |= lb_match_container(roster->catalog, lifetime, *pattern) != 0;
	}
	return found;
}

enum listed {
	PIDS,
	TIDS,
	COMMS
};

static bool list_tasks(const struct inventory *all, struct lb_filter only, enum listed listed,
		       struct lb_strings *values)
{
	const struct lb_catalog *catalog = lb_input_catalog(all->input);
	bool found = !lb_filter_is_about_tasks(&only);

	lb_vector_for_each(id, &all->tasks) {
		const struct lb_task *task = lb_get_task(catalog, *id);
		const char *name = lb_get_string(catalog, listed == PIDS && task->process_name
								  ? task->process_name
								  : task->comm);
		char numbered[64];

		snprintf(numbered, sizeof(numbered), "%d (%s)",
			 listed == PIDS ? task->pid : task->tid, name);
		if (task->pid >= 0)
			offer(values, listed == COMMS ? name : numbered);
		found |= lb_filter_takes_thread(&only, catalog, task);
	}
	return found;
}

static bool list_pids(const struct inventory *all, const struct lb_filter *filter,
		      struct lb_strings *values)
{
	return list_tasks(all, (struct lb_filter){.pids = filter->pids}, PIDS, values);
}

static bool list_tids(const struct inventory *all, const struct lb_filter *filter,
		      struct lb_strings *values)
{
	return list_tasks(all, (struct lb_filter){.tids = filter->tids}, TIDS, values);
}

static bool list_comms(const struct inventory *all, const struct lb_filter *filter,
		       struct lb_strings *values)
{
	return list_tasks(all, (struct lb_filter){.comms = filter->comms}, COMMS, values);
}

static bool list_spans(const struct inventory *all, const struct lb_filter *filter,
		       struct lb_strings *values)
{
	bool found = !filter->spans.count;

	lb_vector_for_each(id, &all->spans) {
		const char *name = lb_get_string(lb_input_catalog(all->input), *id);

		offer(values, name);
		found |= lb_filter_takes_span(filter, name);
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

/* True if the condition matches nothing, which it then says. */
static bool note_choices(const struct inventory *all, const struct lb_filter *filter,
			 const struct choices *choices)
{
	LB_CLEANUP(lb_strings_release) struct lb_strings values = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer list = {0};

	if (choices->list(all, filter, &values))
		return false;

	size_t count = lb_strings_count(&values) - 1;

	for (lb_id id = 1; id <= LB_MIN(count, MOST_LISTED); id++)
		lb_buffer_printf(&list, "%s%.64s", id > 1 ? ", " : "", lb_strings_get(&values, id));
	if (count > MOST_LISTED)
		lb_buffer_printf(&list, " and %zu more", count - MOST_LISTED);
	lb_note(lb_input_notes(all->input), "%s matches nothing in %s, which has %s",
		choices->option, lb_input_name(all->input), count ? lb_buffer_text(&list) : "none");
	return true;
}

static void note_reason(const struct inventory *all, const struct lb_filter *filter)
{
	static const struct choices conditions[] = {
		{"--container", list_containers},
		{"--pid", list_pids},
		{"--tid", list_tids},
		{"--comm", list_comms},
		{"--span", list_spans},
		{"the stream", list_streams},
	};
	const struct lb_meta *meta = lb_input_meta(all->input);
	struct lb_notes *notes = lb_input_notes(all->input);
	const char *name = lb_input_name(all->input);
	bool explained = false;

	if (!all->streams) {
		lb_note(notes, "%s holds no events", name);
		return;
	}
	for (size_t i = 0; i < LB_COUNT(conditions); i++)
		explained |= note_choices(all, filter, &conditions[i]);
	if (!explained)
		lb_note(notes, "no event matches %s in %s, which covers %s to %s",
			filter->since.kind || filter->until.kind ? "at that time"
								 : "all the filters",
			name, lb_format_date(meta, meta->covered.since, 3).text,
			lb_format_date(meta, meta->covered.until, 3).text);
}

struct lb_error *lb_note_no_match(struct lb_input *input, uint32_t streams)
{
	struct inventory all = {{take_stock}, input};
	struct lb_filter filter = *lb_input_filter(input);
	struct lb_error *error = lb_input_scan_all(input, LB_ALL_STREAMS, LB_ALL_TIME, &all.sink);

	filter.streams = streams;
	if (!error)
		note_reason(&all, &filter);
	lb_map_release(&all.seen);
	lb_vector_release(&all.tasks);
	lb_vector_release(&all.spans);
	return error;
}
