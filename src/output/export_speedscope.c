/* speedscope's own JSON: a "sampled" profile for each thread and kind of event, in order of time.
 */
#include "analyze/profile.h"
#include "analyze/timeline.h"
#include "output/export.h"
#include "output/json.h"

struct profile_key {
	lb_id task, name;
	uint32_t stream;
};

struct profile {
	struct profile_key key;
	struct lb_amount amount;
	LB_VECTOR(size_t) rows; /* of the timeline */
};

/* speedscope merges by frame, so its frames are our functions. */
struct function {
	lb_id name, file;
};

struct speedscope {
	struct lb_export *export;
	const struct lb_catalog *catalog;
	struct lb_timeline timeline;
	struct lb_rows keys;
	LB_VECTOR(struct profile) profiles;
	struct lb_rows functions; /* number 0 stands for the lack of a stack */
	struct lb_json json;
};

static struct lb_error *add_row(struct speedscope *scope, enum lb_stream stream, size_t row)
{
	struct lb_event event = lb_timeline_event(&scope->timeline, stream, row);
	struct profile_key key = {event.at[LB_COL_TASK], event.at[LB_COL_NAME], stream};
	size_t id = lb_rows_add(&scope->keys, &key);

	if (scope->keys.failed || !lb_vector_extend(&scope->profiles, id + 1))
		return lb_error_no_memory();

	struct profile *profile = &scope->profiles.items[id];

	profile->key = key;
	lb_amount_add(&profile->amount,
		      (struct lb_amount){1, lb_export_weight(scope->export, &event)});
	return lb_vector_push(&profile->rows, row) ? NULL : lb_error_no_memory();
}

/* speedscope opens the first. */
static int by_importance(const void *left, const void *right)
{
	const struct profile *a = left, *b = right;

	return LB_COMPARE(a->key.stream, b->key.stream) ?: lb_amount_compare(a->amount, b->amount)
			       ?: LB_COMPARE(a->key.task, b->key.task);
}

static void write_stack(struct speedscope *scope, lb_id stack)
{
	lb_id frames[LB_MAX_STACK_DEPTH];
	size_t count = lb_list_frames(scope->catalog, stack, frames);

	lb_json_begin_array(&scope->json);
	if (!count)
		lb_json_unsigned(&scope->json, 0);
	while (count) {
		const struct lb_frame *frame = lb_get_frame(scope->catalog, frames[--count]);
		struct function function = {
			frame->function,
			frame->source_file ?: lb_get_module(scope->catalog, frame->module)->path};

		lb_json_unsigned(&scope->json, lb_rows_add(&scope->functions, &function));
	}
	lb_json_end_array(&scope->json);
}

static void write_name(struct speedscope *scope, const struct profile_key *key)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer name = {0};
	const struct lb_task *task = lb_get_task(scope->catalog, key->task);

	lb_buffer_printf(&name, "%s: %s %d/%d, %s",
			 lb_roster_name(lb_input_roster(scope->export->input), task->container),
			 lb_get_string(scope->catalog, task->comm), task->pid, task->tid,
			 key->name ? lb_get_string(scope->catalog, key->name)
				   : lb_stream_schemas[key->stream].name);
	lb_json_string(lb_json_key(&scope->json, "name"), lb_buffer_text(&name));
}

static void write_profile(struct speedscope *scope, const struct profile *profile)
{
	enum lb_stream stream = profile->key.stream;
	const char *unit = lb_export_unit(scope->export, stream);
	struct lb_json *json = &scope->json;

	lb_json_break(json);
	lb_json_begin_object(json);
	lb_json_string(lb_json_key(json, "type"), "sampled");
	write_name(scope, &profile->key);
	lb_json_string(lb_json_key(json, "unit"), strcmp(unit, "nanoseconds") ? "none" : unit);
	lb_json_unsigned(lb_json_key(json, "startValue"), 0);
	lb_json_unsigned(lb_json_key(json, "endValue"), profile->amount.weight);
	lb_json_begin_array(lb_json_key(json, "samples"));
	lb_vector_for_each(row, &profile->rows)
		write_stack(scope,
			    lb_series_get(&scope->timeline.streams[stream], *row, LB_COL_STACK));
	lb_json_end_array(json);
	lb_json_begin_array(lb_json_key(json, "weights"));
	lb_vector_for_each(row, &profile->rows) {
		struct lb_event event = lb_timeline_event(&scope->timeline, stream, *row);

		lb_json_unsigned(json, lb_export_weight(scope->export, &event));
	}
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

static void release(struct speedscope *scope)
{
	lb_vector_for_each(profile, &scope->profiles)
		lb_vector_release(&profile->rows);
	lb_vector_release(&scope->profiles);
	lb_timeline_release(&scope->timeline);
	lb_rows_release(&scope->keys);
	lb_rows_release(&scope->functions);
	lb_json_release(&scope->json);
}

struct lb_error *lb_export_speedscope(struct lb_export *export)
{
	LB_CLEANUP(release)
	struct speedscope scope = {
		.export = export,
		.catalog = lb_input_catalog(export->input),
		.keys.row_size = sizeof(struct profile_key),
		.functions.row_size = sizeof(struct function),
		.json.file = export->file,
	};

	LB_TRY(lb_timeline_load(&scope.timeline, export->input, export->streams));
	export->events = lb_timeline_count(&scope.timeline);
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		for (size_t row = 0; row < scope.timeline.streams[stream].count; row++)
			LB_TRY(add_row(&scope, stream, row));
	lb_vector_sort(&scope.profiles, by_importance);
	write_file(&scope);
	return scope.functions.failed ? lb_error_no_memory() : lb_json_flush(&scope.json);
}
