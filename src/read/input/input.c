#include "read/input/input.h"

#include <inttypes.h>

#include "read/debug_info/enrich.h"
#include "read/folding.h"
#include "read/input/catalog_mark.h"
#include "read/input/perf_data.h"
#include "read/overlap/overlap.h"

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
struct judged_task {
	lb_id task;
	enum verdict verdict;
};

struct lb_input {
	const char *name;
	struct lb_catalog *catalog;
	struct lb_notes *notes;
	struct lb_input_file file;
	struct lb_origin own_origin;
	struct lb_origin *origin; /* that, or a collection's */
	struct lb_overlap *overlap;

	const struct lb_filter *filter;
	struct lb_enricher *enricher; /* NULL without debug files */
	struct lb_folder folder;
	bool keeps_stacks_whole;
	struct lb_range range;
	uint32_t stackless;		 /* in the next scan */
	bool reduces_stacks;		 /* likewise */
	struct lb_forgetting forgetting; /* likewise; not at all while its table is 0 */
	struct lb_map containers;	 /* the selected ones */
	struct lb_spans spans;		 /* likewise */
	LB_VECTOR(struct judged_task) tasks;
};

struct scan {
	struct lb_sink sink;
	struct lb_input *input;
	struct lb_sink *next;
	bool filtered;
	struct lb_overlap *overlap;
	bool folds;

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
	input->tasks.items[id] = (struct judged_task){settled, verdict_on(input, settled)};
	return NULL;
}

static inline struct lb_error *judge(struct lb_input *input, lb_id id, struct judged_task *judged)
{
	if (id >= input->tasks.count || !input->tasks.items[id].verdict)
		LB_TRY(judge_anew(input, id));
	*judged = input->tasks.items[id];
	return NULL;
}

static inline bool is_selected(const struct lb_input *input, const struct lb_event *event,
			       struct judged_task judged)
{
	if (event->stream == LB_STREAM_GAP)
		return judged.verdict != REFUSED;
	if (judged.verdict != SELECTED)
		return false;
	return !input->filter->spans.count ||
	       lb_spans_find(&input->spans, lb_get_task(input->catalog, judged.task)->tid,
			     event->at[LB_COL_TIME]);
}

static struct lb_error *pass_on(struct lb_sink *sink, const struct lb_event *event)
{
	struct scan *scan = LB_CONTAINER_OF(sink, struct scan, sink);
	struct judged_task own, other = {0}, holder = {0};

	LB_TRY(judge(scan->input, event->at[LB_COL_TASK], &own));
	if (scan->filtered && !is_selected(scan->input, event, own))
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
	    other.task == event->at[LB_COL_OTHER_TASK] && !scan->input->enricher)
		return lb_sink_put(scan->next, event);

	struct lb_event settled = *event;
	lb_id stack = event->at[LB_COL_STACK];

	if (scan->input->enricher)
		LB_TRY(lb_enrich_stack(scan->input->enricher, scan->input->origin, own.task,
				       &stack));
	if (folds)
		LB_TRY(lb_fold_stack(&scan->input->folder, event->at[LB_COL_ACTIVITY], &stack));
	settled.at[LB_COL_STACK] = stack;
	if (peer)
		settled.at[LB_COL_PEER] = peer->container;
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
	scan->marked_rows_held = lb_snapshot_rows_held(scan->input->file.snapshot);
	scan->has_moved_on = false;
	scan->events = 0;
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
	lb_folder_release(&input->folder);
	input->folder = (struct lb_folder){input->catalog};
	input->tasks.count = 0;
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

	uint64_t held = lb_snapshot_rows_held(scan->input->file.snapshot);
	size_t added = lb_sub_or_zero(forgettable_size(scan), scan->marked_size);

	scan->has_moved_on |= held < scan->rows_held;
	scan->rows_held = held;
	if (added < FORGETTABLE_SIZE + scan->marked_size + held / 16)
		return NULL;
	return scan->has_moved_on || events_share_little(scan) ? forget(scan) : NULL;
}

static void prepare_snapshot(struct scan *scan, struct lb_snapshot *snapshot)
{
	struct lb_input *input = scan->input;

	lb_snapshot_skip_stacks(snapshot, input->stackless);
	lb_snapshot_reduce_stacks(snapshot, input->reduces_stacks);
	/* The enricher and the overlap remember ids. */
	if (!input->forgetting.table || input->enricher || scan->overlap ||
	    !lb_snapshot_has_many_rows(snapshot))
		return;
	scan->sink.accept = pass_on_and_forget;
	scan->forgetting = input->forgetting;
	set_mark(scan);
}

static struct lb_error *run_scan(struct scan *scan, uint32_t streams, struct lb_range range)
{
	struct lb_input *input = scan->input;
	const struct lb_input_file *file = &input->file;

	if (file->snapshot)
		prepare_snapshot(scan, file->snapshot);
	input->stackless = 0;
	input->reduces_stacks = false;
	input->forgetting = (struct lb_forgetting){0};
	scan->folds = input->filter->folds && !input->keeps_stacks_whole;
	if (scan->overlap)
		lb_overlap_rewind(scan->overlap, streams);
	if (range.since <= range.until)
		LB_TRY(file->perf ? lb_perf_input_scan(file->perf, streams, range, &scan->sink)
				  : lb_snapshot_scan(file->snapshot, streams, range, &scan->sink));
	return lb_catalog_check(input->catalog);
}

struct lb_error *lb_input_scan_all(struct lb_input *input, uint32_t streams, struct lb_range range,
				   struct lb_sink *sink)
{
	return run_scan(&(struct scan){{pass_on}, input, sink}, streams, range);
}

struct lb_error *lb_input_scan_range(struct lb_input *input, uint32_t streams,
				     struct lb_range range, struct lb_sink *sink)
{
	struct scan scan = {{pass_on}, input, sink, .filtered = true, input->overlap};

	return run_scan(&scan, streams, lb_range_common(range, input->range));
}

struct lb_error *lb_input_scan(struct lb_input *input, uint32_t streams, struct lb_sink *sink)
{
	return lb_input_scan_range(input, streams, LB_ALL_TIME, sink);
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

void lb_input_cut_stacks(struct lb_input *input)
{
	struct lb_snapshot *snapshot = input->file.snapshot;
	unsigned depth = snapshot ? lb_snapshot_cut_stacks(snapshot, input->range) : 0;

	if (depth)
		lb_note(input->notes,
			"there are too many deep, distinct stacks to show whole: where they crowd, "
			"a stack "
			"keeps its innermost %u frames, and outer functions are undercounted; a "
			"shorter time or another container keeps more, and report and explain use "
			"all",
			depth);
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
	const struct lb_filter *filter; /* or NULL for every span */
	struct lb_spans *spans;
};

static struct lb_error *keep_span(struct lb_sink *sink, const struct lb_event *event)
{
	struct span_loader *loader = LB_CONTAINER_OF(sink, struct span_loader, sink);
	const char *name = lb_get_string(loader->catalog, event->at[LB_COL_NAME]);

	if (loader->filter && !lb_filter_takes_span(loader->filter, name))
		return NULL;
	return lb_spans_add(loader->spans, loader->catalog, event);
}

static struct lb_error *load_spans(struct lb_input *input, const struct lb_filter *filter,
				   struct lb_spans *spans)
{
	struct span_loader loader = {{keep_span}, input->catalog, filter, spans};

	LB_TRY(lb_input_scan_all(input, LB_STREAM_BIT(LB_STREAM_MARK), input->range, &loader.sink));
	lb_spans_sort(spans);
	return NULL;
}

struct lb_error *lb_input_load_spans(struct lb_input *input, struct lb_spans *spans)
{
	return load_spans(input, NULL, spans);
}

struct lb_error *lb_input_select(struct lb_input *input, const struct lb_filter *filter)
{
	const struct lb_meta *meta = lb_input_meta(input);
	struct lb_range range = LB_ALL_TIME;

	LB_TRY(lb_error_prefix(lb_moment_resolve(&filter->since, meta, &range.since), "--since"));
	LB_TRY(lb_error_prefix(lb_moment_resolve(&filter->until, meta, &range.until), "--until"));
	if (range.since > range.until)
		return lb_error_usage("--since %s is after --until %s",
				      lb_format_time(meta, range.since, 3).text,
				      lb_format_time(meta, range.until, 3).text);
	if (!input->enricher && input->origin == &input->own_origin)
		LB_TRY(lb_enricher_new(&filter->debug_paths, input->catalog, input->notes,
				       &input->enricher));
	input->filter = filter;
	input->range = range;
	input->tasks.count = 0;
	lb_map_clear(&input->containers);
	lb_spans_release(&input->spans);
	LB_TRY(lb_filter_choose_containers(filter, &input->origin->containers, &input->containers));
	return filter->spans.count ? load_spans(input, filter, &input->spans) : NULL;
}

struct lb_error *lb_input_list_containers(struct lb_input *input, struct lb_origin *origin,
					  bool renumbered)
{
	const struct lb_container_use *uses;
	size_t count;

	if (input->file.perf) {
		uses = input->file.perf->containers.items;
		count = input->file.perf->containers.count;
	} else {
		LB_TRY(lb_error_prefix(lb_snapshot_containers(input->file.snapshot, &uses, &count),
				       "cannot read %s", input->name));
	}
	for (size_t i = 0; i < count; i++)
		LB_TRY((renumbered ? lb_container_list_add_renumbered : lb_container_list_add)(
			&origin->containers, uses[i].container, uses[i].range));
	return lb_vector_push(&origin->covered, lb_input_meta(input)->covered)
		       ? NULL
		       : lb_error_no_memory();
}

void lb_input_join(struct lb_input *input, struct lb_origin *origin, struct lb_overlap *overlap,
		   struct lb_enricher *enricher)
{
	input->origin = origin;
	input->overlap = overlap;
	input->enricher = enricher;
}

struct lb_error *lb_input_open_member(const char *path, struct lb_input_part *part,
				      struct lb_perf_options options, struct lb_catalog *catalog,
				      struct lb_notes *notes, struct lb_input **result)
{
	static const struct lb_filter everything;
	LB_OWNED(lb_input) input = calloc(1, sizeof(*input));

	if (!input)
		return lb_error_no_memory();
	input->name = strcmp(path, "-") == 0 ? "standard input" : path;
	input->catalog = input->folder.catalog = input->own_origin.containers.catalog = catalog;
	input->origin = &input->own_origin;
	input->notes = notes;
	input->filter = &everything;
	input->range = LB_ALL_TIME;

	struct lb_error *error =
		lb_input_file_open(path, part, options, catalog, notes, &input->file);

	if (part->start)
		error = lb_error_prefix(error, "from offset %" PRIu64, part->start);
	LB_TRY(lb_error_prefix(error, "cannot read %s", input->name));
	*result = LB_STEAL(input);
	return NULL;
}

struct lb_error *lb_input_open(const char *path, const char *symfs, struct lb_catalog *catalog,
			       struct lb_notes *notes, struct lb_input **result)
{
	LB_OWNED(lb_input) input = NULL;
	struct lb_input_part part = LB_FIRST_PART;

	LB_TRY(lb_input_open_member(path, &part, (struct lb_perf_options){symfs}, catalog, notes,
				    &input));
	lb_close(&part.kept_fd);
	if (part.has_next)
		return lb_error_hint(lb_error_new("cannot read %s as one recording: a second "
						  "snapshot starts at offset %" PRIu64,
						  input->name, part.end),
				     "lookback report and export read them all; head -c %" PRIu64
				     " gives the first, and tail -c +%" PRIu64 " the rest",
				     part.end, part.end + 1);
	input->origin->host = lb_add_string(catalog, lb_meta_get(lb_input_meta(input), "host"));
	LB_TRY(lb_input_list_containers(input, input->origin, false));
	LB_TRY(lb_origin_finish(input->origin));
	*result = LB_STEAL(input);
	return NULL;
}

void lb_input_free(struct lb_input *input)
{
	if (!input)
		return;
	lb_snapshot_free(input->file.snapshot);
	lb_perf_input_free(input->file.perf);
	if (input->origin == &input->own_origin)
		lb_enricher_free(input->enricher);
	lb_folder_release(&input->folder);
	lb_origin_release(&input->own_origin);
	lb_map_release(&input->containers);
	lb_spans_release(&input->spans);
	lb_vector_release(&input->tasks);
	free(input);
}

const char *lb_input_name(const struct lb_input *input)
{
	return input->name;
}

struct lb_catalog *lb_input_catalog(const struct lb_input *input)
{
	return input->catalog;
}

struct lb_notes *lb_input_notes(const struct lb_input *input)
{
	return input->notes;
}

const struct lb_meta *lb_input_meta(const struct lb_input *input)
{
	return input->file.perf ? &input->file.perf->import.meta
				: lb_snapshot_meta(input->file.snapshot);
}

struct lb_container_list *lb_input_containers(struct lb_input *input)
{
	return &input->origin->containers;
}

const struct lb_origin *lb_input_origin(const struct lb_input *input)
{
	return input->origin;
}

bool lb_input_damaged(const struct lb_input *input)
{
	return input->file.damaged ||
	       (input->file.perf ? input->file.perf->import.damaged
				 : lb_snapshot_damaged(input->file.snapshot));
}

const struct lb_input_file *lb_input_file(const struct lb_input *input)
{
	return &input->file;
}

const struct lb_filter *lb_input_filter(const struct lb_input *input)
{
	return input->filter;
}

struct lb_range lb_input_asked_range(const struct lb_input *input)
{
	return input->range;
}

struct lb_range lb_selected_part(struct lb_range covered, struct lb_range asked)
{
	uint64_t since = LB_MIN(LB_MAX(covered.since, asked.since), covered.until);
	uint64_t until = LB_MIN(covered.until, asked.until);

	return (struct lb_range){since, LB_MAX(since, until)};
}

struct lb_range lb_input_range(const struct lb_input *input)
{
	return lb_selected_part(lb_input_meta(input)->covered, input->range);
}

uint64_t lb_input_time_within(const struct lb_input *input, struct lb_range range)
{
	return lb_origin_time_within(input->origin, lb_selected_part(range, input->range));
}

struct lb_range lb_input_extent(const struct lb_input *input)
{
	return input->file.perf ? lb_input_meta(input)->covered
				: lb_snapshot_extent(input->file.snapshot);
}
