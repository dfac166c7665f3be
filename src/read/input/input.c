#include "read/input/input.h"

#include "read/debug_info/enrich.h"
#include "read/input/censuses.h"
#include "read/input/state.h"
#include "store/snapshot/snapshot.h"

/* A scan that may forget does so once it has added this much, if its events share few rows. */
#define FORGETTABLE_SIZE LB_MIB
/* For each event: a score of frames, or where tasks are forgotten too, one of those. */
#define NEW_STACK_BYTES 256
#define NEW_ROW_BYTES 32
#define EVENTS_PER_LOOK 8

enum verdict {
	UNJUDGED,
	REFUSED,
	FOR_GAPS, /* not one thread: what it lost may have been a selected thread's */
	SELECTED,
};

/* What a task id of the file turns into. */
struct lb_judged_task {
	lb_id task;
	enum verdict verdict;
};

struct scan {
	struct lb_sink sink;
	struct lb_input *input;
	struct lb_sink *next;
	bool filtered;
	uint32_t streams;
	struct lb_range range;
	bool folds;
	uint32_t stackless;
	bool reduces_stacks, defers_stacks;
	bool copies;	       /* it gives every census of its time */
	uint32_t censuses;     /* the streams of which it chooses some... */
	struct lb_range as_of; /* ...to answer for this time */

	/* Of the file that is being read. */
	const struct lb_member *member;
	struct lb_overlap *overlap;
	bool is_choosy; /* is_this_files() may say no */

	struct lb_forgetting forgetting;
	struct lb_catalog_mark mark;
	size_t marked_size;
	uint64_t marked_rows_held;
	uint64_t events; /* since the catalog was at the mark */
	uint64_t rows_held;
	bool has_moved_on; /* the file has forgotten its rows since the mark */
};

static enum verdict verdict_on(const struct lb_input *input, lb_id id)
{
	const struct lb_task *task = lb_get_task(input->catalog, id);
	const struct lb_filter *filter = input->filter;

	if (!id)
		return lb_filter_is_about_tasks(filter) ? FOR_GAPS : SELECTED;
	if (filter->containers.count && !lb_map_get(&input->containers, task->container))
		return lb_filter_stands_for_chosen(input->catalog, &input->containers, task)
			       ? FOR_GAPS
			       : REFUSED;
	if (lb_filter_takes_thread(filter, input->catalog, task))
		return SELECTED;
	return task->tid < 0 ? FOR_GAPS : REFUSED;
}

static struct lb_error *judge_anew(struct lb_input *input, lb_id id)
{
	struct lb_task task = *lb_get_task(input->catalog, id);
	const struct lb_lifetime *lifetime =
		lb_container_list_find(&input->origin->containers, task.container);
	lb_id settled = id;

	if (lifetime && lifetime->container != task.container) {
		task.container = lifetime->container;
		settled = lb_add_task(input->catalog, task);
	}
	if (!lb_vector_extend(&input->tasks, (size_t)id + 1))
		return lb_error_no_memory();
	input->tasks.items[id] = (struct lb_judged_task){settled, verdict_on(input, settled)};
	return NULL;
}

static inline struct lb_error *judge(struct lb_input *input, lb_id id,
				     struct lb_judged_task *judged)
{
	if (id >= input->tasks.count || !input->tasks.items[id].verdict)
		LB_TRY(judge_anew(input, id));
	*judged = input->tasks.items[id];
	return NULL;
}

static bool is_in_spans(const struct scan *scan, const struct lb_event *event, lb_id task)
{
	const struct lb_filter *filter = scan->input->filter;
	const struct lb_selected_spans *spans = &scan->input->spans.items[scan->member->origin];
	int32_t tid = lb_get_task(scan->input->catalog, task)->tid;
	uint64_t time = lb_shift_time(event->at[LB_COL_TIME], scan->member->shift);
	lb_id trace_id = event->at[LB_COL_TRACE_ID];

	/* An event loop begins other requests' spans inside this one's. */
	if (trace_id &&
	    !lb_filter_takes_trace(filter, lb_get_string(scan->input->catalog, trace_id)))
		return false;
	return (!filter->spans.count || lb_spans_find(&spans->named, tid, time)) &&
	       (!filter->traces.count || lb_spans_find(&spans->traced, tid, time));
}

static inline bool is_selected(const struct scan *scan, const struct lb_event *event,
			       struct lb_judged_task judged)
{
	const struct lb_input *input = scan->input;

	if (event->stream == LB_STREAM_GAP)
		return judged.verdict != REFUSED;
	if (judged.verdict != SELECTED)
		return false;
	return !lb_filter_needs_spans(input->filter) || is_in_spans(scan, event, judged.task);
}

static bool is_this_files(const struct scan *scan, const struct lb_event *event)
{
	enum lb_starts starts = scan->input->starts;

	if (event->at[LB_COL_ONGOING] && scan->member->has_sequel)
		return false;
	return !starts || (event->at[LB_COL_TIME] < lb_timely_from(scan->member)) ==
				  (starts == LB_EARLY_STARTS);
}

/* A census from before the time that it answers for is dated at the start of that. */
static bool is_chosen_census(const struct scan *scan, const struct lb_event *event, uint64_t *time)
{
	if (*time > scan->as_of.until)
		return scan->copies;
	*time = LB_MAX(*time, scan->as_of.since);
	return lb_range_holds(scan->range, *time) &&
	       lb_census_is_last(scan->input, scan->member, event);
}

static struct lb_error *settle_stack(struct lb_input *input, bool folds, lb_id task,
				     unsigned activity, uint64_t *column)
{
	lb_id stack = *column;

	if (*column & LB_DEFERRED_STACK)
		return NULL;
	if (input->enricher)
		LB_TRY(lb_enrich_stack(input->enricher, input->origin, task, &stack));
	if (folds)
		LB_TRY(lb_fold_stack(&input->folder, activity, &stack));
	*column = stack;
	return NULL;
}

static struct lb_error *pass_on(struct lb_sink *sink, const struct lb_event *event)
{
	struct scan *scan = LB_CONTAINER_OF(sink, struct scan, sink);
	struct lb_judged_task own, other = {0}, holder = {0};
	uint64_t time = lb_shift_time(event->at[LB_COL_TIME], scan->member->shift);

	if (scan->is_choosy && !is_this_files(scan, event))
		return NULL;
	if (scan->censuses & LB_STREAM_BIT(event->stream) && !is_chosen_census(scan, event, &time))
		return NULL;
	LB_TRY(judge(scan->input, event->at[LB_COL_TASK], &own));
	if (scan->filtered && !is_selected(scan, event, own))
		return NULL;
	if (scan->overlap) {
		bool is_new;

		LB_TRY(lb_overlap_judge(scan->overlap, scan->input->catalog, event, &is_new));
		if (!is_new)
			return NULL;
	}
	if (event->at[LB_COL_OTHER_TASK])
		LB_TRY(judge(scan->input, event->at[LB_COL_OTHER_TASK], &other));
	if (event->at[LB_COL_HOLDER])
		LB_TRY(judge(scan->input, event->at[LB_COL_HOLDER], &holder));

	const struct lb_lifetime *peer =
		event->at[LB_COL_PEER] ? lb_container_list_find(&scan->input->origin->containers,
								event->at[LB_COL_PEER])
				       : NULL;
	bool folds = scan->folds && lb_folder_has_work(&scan->input->folder);

	if (!folds && !holder.task && !peer && own.task == event->at[LB_COL_TASK] &&
	    other.task == event->at[LB_COL_OTHER_TASK] && !scan->input->enricher &&
	    time == event->at[LB_COL_TIME])
		return lb_sink_put(scan->next, event);

	struct lb_event settled = *event;

	LB_TRY(settle_stack(scan->input, folds, own.task, event->at[LB_COL_ACTIVITY],
			    &settled.at[LB_COL_STACK]));
	if (event->at[LB_COL_OTHER_STACK])
		LB_TRY(settle_stack(scan->input, folds, other.task, 0,
				    &settled.at[LB_COL_OTHER_STACK]));
	if (peer)
		settled.at[LB_COL_PEER] = peer->container;
	settled.at[LB_COL_TIME] = time;
	settled.at[LB_COL_HOLDER] = holder.task;
	settled.at[LB_COL_TASK] = own.task;
	settled.at[LB_COL_OTHER_TASK] = other.task;
	return lb_sink_put(scan->next, &settled);
}

static size_t forgettable_size(const struct scan *scan)
{
	const struct lb_catalog *catalog = scan->input->catalog;

	return scan->forgetting.table == LB_TABLE_COUNT
		       ? lb_catalog_memory(catalog)
		       : lb_rows_memory(&catalog->tables[scan->forgetting.table]);
}

static void set_mark(struct scan *scan)
{
	scan->mark = lb_catalog_mark(scan->input->catalog);
	scan->marked_size = forgettable_size(scan);
	scan->marked_rows_held = lb_snapshot_rows_held(scan->member->file.snapshot);
	scan->has_moved_on = false;
	scan->events = 0;
}

void lb_input_forget_ids(struct lb_input *input)
{
	lb_folder_release(&input->folder);
	input->folder = (struct lb_folder){input->catalog};
	input->tasks.count = 0;
}

static struct lb_error *forget(struct scan *scan)
{
	struct lb_input *input = scan->input;

	if (scan->forgetting.before)
		LB_TRY(scan->forgetting.before(scan->forgetting.context));
	/* Only a file whose list of containers is false adds any. Their ids must stay good. */
	if (lb_catalog_count(input->catalog, LB_TABLE_CONTAINER) ==
	    scan->mark.counts[LB_TABLE_CONTAINER])
		LB_TRY(lb_catalog_rewind(input->catalog, &scan->mark, scan->forgetting.table));
	lb_input_forget_ids(input);
	set_mark(scan);
	return NULL;
}

/* The file's new rows tell. The catalog's would not, since forgetting makes old rows new to it. */
static bool events_share_little(const struct scan *scan)
{
	uint64_t per_event = lb_sub_or_zero(scan->rows_held, scan->marked_rows_held) / scan->events;

	return per_event >=
	       (scan->forgetting.table == LB_TABLE_STACK ? NEW_STACK_BYTES : NEW_ROW_BYTES);
}

/* Forgetting costs in proportion to what stays, here and in the file's own copy of the rows. */
static struct lb_error *pass_on_and_forget(struct lb_sink *sink, const struct lb_event *event)
{
	struct scan *scan = LB_CONTAINER_OF(sink, struct scan, sink);

	LB_TRY(pass_on(sink, event));
	if (++scan->events % EVENTS_PER_LOOK)
		return NULL;

	uint64_t held = lb_snapshot_rows_held(scan->member->file.snapshot);
	size_t added = lb_sub_or_zero(forgettable_size(scan), scan->marked_size);

	scan->has_moved_on |= held < scan->rows_held;
	scan->rows_held = held;
	if (added < FORGETTABLE_SIZE + scan->marked_size + held / 16)
		return NULL;
	return scan->has_moved_on || events_share_little(scan) ? forget(scan) : NULL;
}

static void cut_stacks(struct lb_input *input, const struct lb_member *member)
{
	struct lb_range range = lb_range_common(input->range, input->window);
	unsigned depth = lb_snapshot_cut_stacks(member->file.snapshot,
						lb_shift_range(range, -member->shift));

	if (depth)
		lb_note(input->notes,
			"there are too many deep, distinct stacks to show whole: where they crowd, "
			"a "
			"stack keeps its innermost %u frames, and outer functions are "
			"undercounted; a "
			"shorter time or another container keeps more, and report and explain use "
			"all",
			depth);
}

static void prepare_snapshot(struct scan *scan, struct lb_snapshot *snapshot)
{
	struct lb_input *input = scan->input;

	lb_snapshot_skip_stacks(snapshot, scan->stackless);
	lb_snapshot_reduce_stacks(snapshot, scan->reduces_stacks);
	lb_snapshot_defer_stacks(snapshot, scan->defers_stacks && !scan->overlap);
	if (input->cuts_stacks && !scan->member->is_held)
		cut_stacks(input, scan->member);
	/* The enricher and the overlap remember ids. */
	if (!scan->forgetting.table || input->enricher || scan->overlap ||
	    !lb_snapshot_has_many_rows(snapshot))
		return;
	scan->sink.accept = pass_on_and_forget;
	set_mark(scan);
}

/* A walk through snapshots that somebody collected takes each for what it is. */
static struct lb_error *pass_hole(struct scan *scan, const struct lb_member *member)
{
	struct lb_input *input = scan->input;
	struct lb_gap hole = {LB_STREAM_COUNT, member->hole, member->hole_reason, LB_ABSENT,
			      LB_ABSENT};

	if (!hole.reason || !(scan->streams & LB_GAP_BIT) || input->starts == LB_EARLY_STARTS ||
	    !lb_ranges_overlap(hole.range, scan->range) ||
	    (input->member && !member->listed->in_archive))
		return NULL;

	struct lb_event gap = lb_gap_event(input->catalog, &hole);

	return lb_sink_put(scan->next, &gap);
}

static struct lb_range range_of_censuses(const struct scan *scan, const struct lb_origin *origin)
{
	struct lb_range range = lb_census_range(scan->input, origin, scan->as_of);

	if (scan->copies)
		return lb_range_join(range, scan->range);
	range.until = LB_MIN(range.until, scan->range.until);
	if (scan->range.since > scan->as_of.since)
		range.since = LB_MAX(range.since, scan->range.since);
	return range.since <= range.until ? range : LB_NO_TIME;
}

static struct lb_error *scan_part(struct scan *scan, struct lb_member *member, uint32_t streams,
				  struct lb_range range)
{
	if (!streams || range.since > range.until)
		return NULL;
	return lb_input_file_scan(&member->file, streams, lb_shift_range(range, -member->shift),
				  &scan->sink);
}

static struct lb_error *scan_member(void *context, struct lb_member *member,
				    struct lb_overlap *overlap)
{
	struct scan *scan = context;
	struct lb_input *input = scan->input;
	struct lb_range range = lb_range_in_member(input, member, scan->range);

	if (scan->censuses && input->member)
		LB_TRY(lb_censuses_learn(input, member, scan->as_of));
	if (input->judged_in != input->origin)
		input->tasks.count = 0;
	input->judged_in = input->origin;
	scan->sink.accept = pass_on;
	scan->member = member;
	scan->overlap = overlap;
	scan->is_choosy = member->has_sequel || input->starts;
	if (member->file.snapshot)
		prepare_snapshot(scan, member->file.snapshot);
	if (overlap)
		lb_overlap_rewind(overlap, scan->streams);
	if (input->starts == LB_EARLY_STARTS && range.until)
		range.until =
			LB_MIN(range.until, lb_shift_time(lb_timely_from(member), member->shift));
	/* Those that began early reach into the selected time, however late that is. */
	if (input->starts == LB_EARLY_STARTS && range.until && range.since > range.until)
		range.until = range.since;
	LB_TRY(scan_part(scan, member, scan->streams & ~scan->censuses, range));
	if (scan->censuses && member->file.snapshot)
		LB_TRY(scan_part(scan, member, scan->censuses,
				 range_of_censuses(scan, input->origin)));
	return pass_hole(scan, member);
}

/* Widens `files` to those that may have the censuses. A slice answers for the whole selection. */
static struct lb_error *prepare_censuses(struct scan *scan, struct lb_range *files)
{
	struct lb_input *input = scan->input;

	scan->censuses = scan->filtered ? scan->streams & lb_census_streams() : 0;
	scan->as_of = input->starts ? lb_range_common(input->range, input->window) : scan->range;
	if (scan->copies)
		scan->as_of.until = scan->as_of.since;
	if (!scan->censuses || input->member)
		return NULL;
	lb_vector_for_each(origin, &input->members.origins)
		*files = lb_range_join(*files, range_of_censuses(scan, origin));
	return lb_censuses_learn_all(input, scan->as_of);
}

static struct lb_error *run_scan(struct scan *scan, uint32_t streams, struct lb_range range)
{
	struct lb_input *input = scan->input;

	scan->streams = streams;
	scan->range = lb_range_common(range, input->window);
	scan->stackless = input->stackless;
	scan->reduces_stacks = input->reduces_stacks;
	scan->defers_stacks = input->defers_stacks && input->member;
	scan->forgetting = input->forgetting;
	scan->folds = input->filter->folds && !input->keeps_stacks_whole;
	input->stackless = 0;
	input->reduces_stacks = input->defers_stacks = false;
	input->forgetting = (struct lb_forgetting){0};
	if (scan->range.since > scan->range.until)
		return NULL;

	struct lb_range files = scan->range;

	LB_TRY(prepare_censuses(scan, &files));
	LB_TRY(input->member
		       ? scan_member(scan, input->member, scan->filtered ? input->overlap : NULL)
		       : lb_input_pass(input, (struct lb_pass){scan_member, scan, files}));
	return lb_catalog_check(input->catalog);
}

struct lb_error *lb_input_scan_all(struct lb_input *input, uint32_t streams, struct lb_range range,
				   struct lb_sink *sink)
{
	return run_scan(&(struct scan){.input = input, sink}, streams, range);
}

struct lb_error *lb_input_scan_range(struct lb_input *input, uint32_t streams,
				     struct lb_range range, struct lb_sink *sink)
{
	struct scan scan = {.input = input, sink, .filtered = true};

	return run_scan(&scan, streams, lb_range_common(range, input->range));
}

struct lb_error *lb_input_scan(struct lb_input *input, uint32_t streams, struct lb_sink *sink)
{
	return lb_input_scan_range(input, streams, LB_ALL_TIME, sink);
}

struct lb_error *lb_input_scan_to_copy(struct lb_input *input, uint32_t streams,
				       struct lb_sink *sink)
{
	struct scan scan = {.input = input, sink, .filtered = true, .copies = true};

	return run_scan(&scan, streams, input->range);
}

struct lb_error *lb_input_load(struct lb_input *input, uint32_t streams,
			       struct lb_timeline *timeline)
{
	LB_TRY(lb_input_scan(input, streams, lb_timeline_sink(timeline)));
	return lb_timeline_sort(timeline);
}

void lb_input_skip_stacks(struct lb_input *input, uint32_t streams)
{
	input->stackless = streams;
}

void lb_input_reduce_stacks(struct lb_input *input)
{
	input->reduces_stacks = true;
}

void lb_input_defer_stacks(struct lb_input *input)
{
	input->defers_stacks = true;
}

struct lb_error *lb_input_settle_stack(struct lb_input *input, struct lb_event *event,
				       enum lb_column column)
{
	bool is_own = column == LB_COL_STACK;
	uint64_t *at = event->at;

	if (!(at[column] & LB_DEFERRED_STACK))
		return NULL;
	if (!lb_snapshot_resolve_stack(input->member->file.snapshot, &at[column]))
		lb_note(input->notes, "%s is damaged, and lacks some events' stacks",
			lb_member_name(&input->members, input->member));

	bool folds = input->filter->folds && !input->keeps_stacks_whole &&
		     lb_folder_has_work(&input->folder);

	return settle_stack(input, folds, at[is_own ? LB_COL_TASK : LB_COL_OTHER_TASK],
			    is_own ? at[LB_COL_ACTIVITY] : 0, &at[column]);
}

void lb_input_cut_stacks(struct lb_input *input)
{
	input->cuts_stacks = true;
	lb_vector_for_each(member, &input->members.all)
		if (member->is_held && member->file.snapshot)
			cut_stacks(input, member);
}

void lb_input_allow_forgetting(struct lb_input *input, struct lb_forgetting forgetting)
{
	input->forgetting = forgetting;
}

void lb_input_keep_stacks_whole(struct lb_input *input, bool whole)
{
	input->keeps_stacks_whole = whole;
}

struct span_loader {
	struct lb_sink sink;
	const struct lb_catalog *catalog;
	const struct lb_filter *filter; /* or NULL to have every span among the named */
	struct lb_spans *named, *traced;
};

static struct lb_error *keep_span(struct lb_sink *sink, const struct lb_event *event)
{
	struct span_loader *loader = LB_CONTAINER_OF(sink, struct span_loader, sink);
	const struct lb_filter *filter = loader->filter;
	const char *name = lb_get_string(loader->catalog, event->at[LB_COL_NAME]);
	const char *trace_id = lb_get_string(loader->catalog, event->at[LB_COL_TRACE_ID]);

	if (!filter || (filter->spans.count && lb_filter_takes_span(filter, name)))
		LB_TRY(lb_spans_add(loader->named, loader->catalog, event));
	if (filter && filter->traces.count && lb_filter_takes_trace(filter, trace_id))
		LB_TRY(lb_spans_add(loader->traced, loader->catalog, event));
	return NULL;
}

static struct lb_error *load_spans(struct lb_input *input, const struct lb_filter *filter,
				   struct lb_spans *named, struct lb_spans *traced)
{
	struct span_loader loader = {{keep_span}, input->catalog, filter, named, traced};

	LB_TRY(lb_input_scan_all(input, LB_STREAM_BIT(LB_STREAM_MARK), input->range, &loader.sink));
	lb_spans_sort(named);
	if (traced)
		lb_spans_sort(traced);
	return NULL;
}

struct lb_error *lb_input_load_spans(struct lb_input *input, struct lb_spans *spans)
{
	return load_spans(input, NULL, spans, NULL);
}

static struct lb_error *load_selected_spans(void *context, struct lb_input *input)
{
	struct lb_selected_spans *spans =
		&input->spans.items[input->origin - input->members.origins.items];

	return load_spans(input, input->filter, &spans->named, &spans->traced);
}

void lb_input_release_spans(struct lb_input *input)
{
	lb_vector_for_each(spans, &input->spans) {
		lb_spans_release(&spans->named);
		lb_spans_release(&spans->traced);
	}
	lb_vector_release(&input->spans);
}

struct lb_error *lb_input_select(struct lb_input *input, const struct lb_filter *filter)
{
	struct lb_range range = LB_ALL_TIME;

	LB_TRY(lb_members_resolve_range(&input->members, filter->since, filter->until, &range));
	if (!input->enricher && !input->members.has_extracts)
		LB_TRY(lb_enricher_new(&filter->debug_paths, input->catalog, input->notes,
				       &input->enricher));
	input->filter = filter;
	input->range = range;
	input->tasks.count = 0;
	lb_map_clear(&input->containers);
	lb_input_release_spans(input);
	LB_TRY(lb_filter_choose_containers(filter, lb_input_containers(input), &input->containers));
	if (!lb_filter_needs_spans(filter))
		return NULL;
	if (!lb_vector_extend(&input->spans, input->members.origins.count))
		return lb_error_no_memory();
	return lb_input_walk(input, (struct lb_visitor){load_selected_spans, .by_recorder = true});
}
