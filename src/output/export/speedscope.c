/*
 * speedscope's own JSON. One file gives a "sampled" profile for each thread and kind of event, in
 * order of time. Several, or --by, give one for each group, with each of its stacks once.
 */
#include "analyze/profile.h"
#include "output/export/export.h"
#include "output/json.h"

struct profile_key {
	lb_id owner; /* a task, or a group of the stream's sums */
	lb_id name;
	uint32_t stream;
};

/* A copy: a thread's rows lie far apart in the timeline, and each would miss the cache. */
struct __attribute__((packed)) row {
	uint64_t weight;
	lb_id stack;
};

struct profile {
	struct profile_key key;
	struct lb_amount amount;
	LB_VECTOR(struct row) rows;
};

/* speedscope merges by frame, so its frames are our functions. */
struct function {
	lb_id name, file;
};

struct speedscope {
	struct lb_export *export;
	const struct lb_catalog *catalog;
	const char *by; /* NULL where the timeline is used, and not the sums */
	struct lb_timeline timeline;
	struct lb_grouping groupings[LB_STREAM_COUNT];
	struct lb_profile sums[LB_STREAM_COUNT];
	struct lb_rows keys;
	LB_VECTOR(struct profile) profiles;
	struct lb_rows functions; /* number 0 stands for the lack of a stack */
	lb_id *by_frame;	  /* 0 until it is needed */
	struct lb_json json;
};

struct sample {
	struct profile_key key;
	lb_id stack;
	struct lb_amount amount;
};

static struct sample sample_at(const struct speedscope *scope, enum lb_stream stream, size_t row)
{
	if (scope->by) {
		const struct lb_stack_sum *sum = &scope->sums[stream].sums.items[row];

		return (struct sample){{sum->group, 0, stream}, sum->stack, sum->amount};
	}

	struct lb_event event = lb_timeline_event(&scope->timeline, stream, row);

	return (struct sample){{event.at[LB_COL_TASK], event.at[LB_COL_NAME], stream},
			       event.at[LB_COL_STACK],
			       {1, event.at[LB_COL_WEIGHT]}};
}

static struct lb_error *add_row(struct speedscope *scope, enum lb_stream stream, size_t row)
{
	struct sample sample = sample_at(scope, stream, row);
	size_t id = lb_rows_add(&scope->keys, &sample.key);

	if (scope->keys.failed || !lb_vector_extend(&scope->profiles, id + 1))
		return lb_error_no_memory();

	struct profile *profile = &scope->profiles.items[id];

	profile->key = sample.key;
	lb_amount_add(&profile->amount, sample.amount);
	scope->export->events += sample.amount.events;
	return lb_vector_push(&profile->rows, ((struct row){sample.amount.weight, sample.stack}))
		       ? NULL
		       : lb_error_no_memory();
}

/* speedscope opens the first. */
static int by_importance(const void *left, const void *right)
{
	const struct profile *a = left, *b = right;

	return LB_COMPARE(a->key.stream, b->key.stream) ?: lb_amount_compare(a->amount, b->amount)
			       ?: LB_COMPARE(a->key.owner, b->key.owner);
}

static lb_id function_of(struct speedscope *scope, lb_id id)
{
	if (!scope->by_frame[id]) {
		const struct lb_frame *frame = lb_get_frame(scope->catalog, id);
		struct function function = {
			frame->function,
			frame->source_file ?: lb_get_module(scope->catalog, frame->module)->path};

		scope->by_frame[id] = lb_rows_add(&scope->functions, &function);
	}
	return scope->by_frame[id];
}

static void write_stack(struct speedscope *scope, lb_id stack)
{
	lb_id frames[LB_MAX_STACK_DEPTH];
	size_t count = lb_list_frames(scope->catalog, stack, frames);

	lb_json_begin_array(&scope->json);
	if (!count)
		lb_json_unsigned(&scope->json, 0);
	while (count)
		lb_json_unsigned(&scope->json, function_of(scope, frames[--count]));
	lb_json_end_array(&scope->json);
}

static void put_thread(const struct speedscope *scope, lb_id id, struct lb_buffer *name)
{
	const struct lb_task *task = lb_get_task(scope->catalog, id);
	const struct lb_container_list *list = lb_input_containers(scope->export->input);

	lb_buffer_printf(name, "%s: %s %d/%d", lb_container_list_name(list, task->container),
			 lb_get_string(scope->catalog, task->comm), task->pid, task->tid);
}

static void write_name(struct speedscope *scope, const struct profile *profile)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer name = {0};
	const struct profile_key *key = &profile->key;

	if (scope->by && profile->rows.count)
		lb_buffer_printf(&name, "%s",
				 lb_group_label(&scope->groupings[key->stream], key->owner, false));
	else
		put_thread(scope, key->owner, &name);
	lb_buffer_printf(&name, ", %s",
			 key->name ? lb_get_string(scope->catalog, key->name)
				   : lb_stream_schemas[key->stream].name);
	lb_json_string(lb_json_key(&scope->json, "name"), lb_buffer_text(&name));
}

static void write_profile(struct speedscope *scope, const struct profile *profile)
{
	const char *unit = lb_export_unit(scope->export, profile->key.stream);
	bool is_known = strcmp(unit, "nanoseconds") == 0 || strcmp(unit, "bytes") == 0;
	struct lb_json *json = &scope->json;

	lb_json_break(json);
	lb_json_begin_object(json);
	lb_json_string(lb_json_key(json, "type"), "sampled");
	write_name(scope, profile);
	lb_json_string(lb_json_key(json, "unit"), is_known ? unit : "none");
	lb_json_unsigned(lb_json_key(json, "startValue"), 0);
	lb_json_unsigned(lb_json_key(json, "endValue"), profile->amount.weight);
	lb_json_begin_array(lb_json_key(json, "samples"));
	lb_vector_for_each(row, &profile->rows)
		write_stack(scope, row->stack);
	lb_json_end_array(json);
	lb_json_begin_array(lb_json_key(json, "weights"));
	lb_vector_for_each(row, &profile->rows)
		lb_json_unsigned(json, row->weight);
	lb_json_end_array(json);
	lb_json_end_object(json);
}

static void write_frames(struct speedscope *scope)
{
	struct lb_json *json = &scope->json;

	lb_json_begin_object(lb_json_key(json, "shared"));
	lb_json_begin_array(lb_json_key(json, "frames"));
	for (lb_id id = 0; id < lb_rows_count(&scope->functions); id++) {
		const struct function *function = lb_rows_get(&scope->functions, id);

		lb_json_break(json);
		lb_json_begin_object(json);
		lb_json_string(lb_json_key(json, "name"),
			       id ? lb_get_string(scope->catalog, function->name) : "[no stack]");
		if (function->file)
			lb_json_string(lb_json_key(json, "file"),
				       lb_get_string(scope->catalog, function->file));
		lb_json_end_object(json);
	}
	lb_json_end_array(json);
	lb_json_end_object(json);
}

static void write_file(struct speedscope *scope)
{
	struct lb_json *json = &scope->json;

	lb_json_begin_object(json);
	lb_json_string(lb_json_key(json, "$schema"),
		       "https://www.speedscope.app/file-format-schema.json");
	lb_json_string(lb_json_key(json, "exporter"), "lookback@" LB_VERSION);
	lb_json_begin_array(lb_json_key(json, "profiles"));
	lb_vector_for_each(profile, &scope->profiles)
		if (profile->rows.count)
			write_profile(scope, profile);
	/* A file without any does not open. */
	if (!scope->export->events)
		write_profile(scope, &(struct profile){0});
	lb_json_end_array(json);
	write_frames(scope);
	lb_json_end_object(json);
	lb_json_end_line(json);
}

static bool has_stream(const struct speedscope *scope, enum lb_stream stream)
{
	return scope->export->streams & LB_STREAM_BIT(stream);
}

static struct lb_error *add_input(void *context, struct lb_input *input)
{
	struct speedscope *scope = context;

	if (!scope->by)
		return lb_export_scan(input, scope->export->streams,
				      lb_timeline_sink(&scope->timeline));
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (has_stream(scope, stream))
			LB_TRY(lb_profile_load(&scope->sums[stream], input, stream));
	return NULL;
}

static struct lb_error *choose_keys(struct speedscope *scope, enum lb_stream stream)
{
	struct lb_grouping *grouping = scope->sums[stream].grouping = &scope->groupings[stream];

	LB_TRY(lb_export_add_keys(grouping, stream, scope->by));
	LB_TRY(lb_grouping_add_keys(grouping, stream, "function")); /* or stacks are not kept */
	return lb_stream_schemas[stream].mixes_names
		       ? lb_grouping_add_keys(grouping, stream, "name")
		       : NULL;
}

static struct lb_error *load(struct speedscope *scope)
{
	struct lb_visitor visitor = {add_input, scope, scope->by != NULL};

	for (enum lb_stream stream = 0; scope->by && stream < LB_STREAM_COUNT; stream++) {
		if (has_stream(scope, stream))
			LB_TRY(choose_keys(scope, stream));
		visitor.forgets_tasks &= !lb_grouping_holds_tasks(&scope->groupings[stream]);
	}
	LB_TRY(lb_input_walk(scope->export->input, visitor));
	LB_TRY(lb_timeline_sort(&scope->timeline));
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		struct lb_profile *sums = &scope->sums[stream];

		if (sums->grouping)
			LB_TRY(lb_profile_finish(sums));
		for (size_t row = 0; row < sums->sums.count + scope->timeline.streams[stream].count;
		     row++)
			LB_TRY(add_row(scope, stream, row));
	}
	return NULL;
}

static void release(struct speedscope *scope)
{
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		lb_profile_release(&scope->sums[stream]);
		lb_grouping_release(&scope->groupings[stream]);
	}
	lb_vector_for_each(profile, &scope->profiles)
		lb_vector_release(&profile->rows);
	lb_vector_release(&scope->profiles);
	lb_timeline_release(&scope->timeline);
	lb_rows_release(&scope->keys);
	lb_rows_release(&scope->functions);
	free(scope->by_frame);
	lb_json_release(&scope->json);
}

struct lb_error *lb_export_speedscope(struct lb_export *export)
{
	LB_CLEANUP(release)
	struct speedscope scope = {
		.export = export,
		.catalog = lb_input_catalog(export->input),
		.by = export->by || !lb_members_are_several(lb_input_members(export->input))
			      ? export->by
			      : "host",
		.keys.row_size = sizeof(struct profile_key),
		.functions.row_size = sizeof(struct function),
		.json.file = export->file,
	};

	LB_TRY(load(&scope));
	lb_timeline_release(&scope.timeline);
	scope.by_frame = calloc(lb_catalog_count(scope.catalog, LB_TABLE_FRAME) + 1, sizeof(lb_id));
	if (!scope.by_frame)
		return lb_error_no_memory();
	lb_vector_sort(&scope.profiles, by_importance);
	write_file(&scope);
	return scope.functions.failed ? lb_error_no_memory() : lb_json_flush(&scope.json);
}
