/*
 * Trace Event JSON. Viewers group tracks by "pid", so each container is one, and a thread has a
 * "tid" for each kind of event. The real ids are in the tracks' names and the events' arguments.
 * Several recorders are written one after another, each moved onto the wall clock.
 */
#include <inttypes.h>

#include "base/clock.h"
#include "model/resolution.h"
#include "output/event_json.h"
#include "output/export/export.h"

/* Clear of the numbers that stand for containers: a tid that equals a pid is its main thread. */
#define FIRST_TID 1000000
#define MAX_SAMPLE_LENGTH LB_SECOND

struct track_key {
	lb_id container, comm;
	int32_t pid, tid;
	uint32_t stream;
};

struct track {
	uint32_t pid, tid;
	/* What is open, outermost first: functions where there are samples, else slices' ends. */
	LB_VECTOR(uint64_t) open;
	uint64_t sampled_at, sample_length;
};

struct trace {
	struct lb_export *export;
	const struct lb_catalog *catalog;
	struct lb_json json;
	struct lb_buffer text;
	uint64_t loose_slices;
	uint32_t last_pid, last_tid;
	uint64_t start; /* the time that it calls 0 */

	/* Of one recorder. */
	const struct lb_origin *origin;
	struct lb_timeline timeline;
	struct lb_map pids; /* by container */
	struct lb_rows keys;
	LB_VECTOR(struct track) tracks;
	uint64_t usual_period; /* where weights are not times; else 0 */
};

static const char *text_of(const struct trace *trace, lb_id string)
{
	return lb_get_string(trace->catalog, string);
}

static void put_microseconds(struct lb_json *json, const char *key, uint64_t time)
{
	lb_json_thousandths(lb_json_key(json, key), time);
}

/* Leaves the object open. `name` may be NULL. */
static struct lb_json *begin(struct trace *trace, const struct track *track, const char *phase,
			     const char *name, uint64_t time)
{
	struct lb_json *json = &trace->json;

	lb_json_break(json);
	lb_json_begin_object(json);
	lb_json_string(lb_json_key(json, "ph"), phase);
	if (name)
		lb_json_string(lb_json_key(json, "name"), name);
	put_microseconds(json, "ts", lb_sub_or_zero(time, trace->start));
	lb_json_unsigned(lb_json_key(json, "pid"), track->pid);
	lb_json_unsigned(lb_json_key(json, "tid"), track->tid);
	return json;
}

static void end_with_details(struct trace *trace, const struct lb_event *event)
{
	lb_json_string(lb_json_key(&trace->json, "cat"), lb_stream_schemas[event->stream].name);
	lb_json_event(lb_json_key(&trace->json, "args"), trace->catalog, event);
	lb_json_end_object(&trace->json);
}

static void name_track(struct trace *trace, const struct track *track, const char *what,
		       const char *name)
{
	struct lb_json *json = begin(trace, track, "M", what, 0);

	lb_json_begin_object(lb_json_key(json, "args"));
	lb_json_string(lb_json_key(json, "name"), name);
	lb_json_end_object(json);
	lb_json_end_object(json);
}

static bool start_track(struct trace *trace, struct track *track, const struct track_key *key)
{
	const struct lb_stream_schema *stream = &lb_stream_schemas[key->stream];

	track->pid = lb_map_get(&trace->pids, key->container);
	track->tid = FIRST_TID + ++trace->last_tid;
	if (!track->pid) {
		track->pid = ++trace->last_pid;
		if (!lb_map_put(&trace->pids, key->container, track->pid))
			return false;
		trace->text.size = 0;
		if (lb_input_members(trace->export->input)->host_count > 1 && trace->origin->host)
			lb_buffer_printf(&trace->text, "%s: ", text_of(trace, trace->origin->host));
		lb_buffer_printf(
			&trace->text, "%s",
			lb_container_list_name(&trace->origin->containers, key->container));
		name_track(trace, track, "process_name", lb_buffer_text(&trace->text));
	}
	trace->text.size = 0;
	if (key->comm || key->tid > 0)
		lb_buffer_printf(&trace->text, "%s %d/%d ", text_of(trace, key->comm), key->pid,
				 key->tid);
	lb_buffer_printf(&trace->text, "%s", stream->name);
	if (!stream->is_readings)
		name_track(trace, track, "thread_name", lb_buffer_text(&trace->text));
	return true;
}

static struct track *track_of(struct trace *trace, const struct lb_event *event)
{
	const struct lb_task *task = lb_get_task(trace->catalog, event->at[LB_COL_TASK]);
	struct track_key key = {task->container, task->comm, task->pid, task->tid, event->stream};
	size_t id = lb_rows_add(&trace->keys, &key);

	if (trace->keys.failed || !lb_vector_extend(&trace->tracks, id + 1))
		return NULL;

	struct track *track = &trace->tracks.items[id];

	return track->pid || start_track(trace, track, &key) ? track : NULL;
}

static void close_functions(struct trace *trace, struct track *track, size_t kept, uint64_t time)
{
	for (; track->open.count > kept; track->open.count--)
		lb_json_end_object(begin(trace, track, "E", NULL, time));
}

/* Perfetto draws no stack for a JSON sample, so runs of samples become nested slices. */
static bool chart_stack(struct trace *trace, struct track *track, const struct lb_event *event)
{
	lb_id frames[LB_MAX_STACK_DEPTH];
	size_t count = lb_list_frames(trace->catalog, event->at[LB_COL_STACK], frames), depth = 0;
	uint64_t time = event->at[LB_COL_TIME];

	/* The thread has been off its CPU since. */
	if (time - track->sampled_at > 2 * track->sample_length)
		close_functions(trace, track, 0, track->sampled_at + track->sample_length);
	for (; depth < count; depth++) {
		lb_id function = lb_get_frame(trace->catalog, frames[count - 1 - depth])->function;

		if (depth < track->open.count && track->open.items[depth] == function)
			continue;
		close_functions(trace, track, depth, time);
		if (!lb_vector_push(&track->open, function))
			return false;
		begin(trace, track, "B", text_of(trace, function), time);
		lb_json_string(lb_json_key(&trace->json, "cat"), "stack");
		lb_json_end_object(&trace->json);
	}
	close_functions(trace, track, depth, time);
	track->sampled_at = time;
	track->sample_length = LB_MIN(trace->usual_period ?: LB_MAX(event->at[LB_COL_WEIGHT], 1),
				      MAX_SAMPLE_LENGTH);
	return true;
}

static void write_sample(struct trace *trace, const struct track *track,
			 const struct lb_event *event)
{
	struct lb_json *json = begin(trace, track, "i", "sample", event->at[LB_COL_TIME]);

	lb_json_string(lb_json_key(json, "cat"), lb_stream_schemas[event->stream].name);
	lb_json_begin_object(lb_json_key(json, "args"));
	lb_json_unsigned(lb_json_key(json, "weight"), event->at[LB_COL_WEIGHT]);
	if (event->at[LB_COL_CPU] != LB_ABSENT)
		lb_json_unsigned(lb_json_key(json, "cpu"), event->at[LB_COL_CPU]);
	lb_json_end_object(json);
	lb_json_end_object(json);
}

/* A track's slices must nest. One that would not becomes an async pair, on a track of its own. */
static bool write_slice(struct trace *trace, struct track *track, const struct lb_event *event,
			const char *name)
{
	uint64_t start = event->at[LB_COL_TIME], end = lb_event_end(event);
	struct lb_json *json = &trace->json;

	/* A thread may have stayed in one stack for days, which would shrink the recording to a
	 * dot. */
	if (lb_stream_has(event->stream, LB_COL_STACK))
		start = LB_MIN(LB_MAX(start, trace->origin->covered.items[0].since), end);
	while (track->open.count && track->open.items[track->open.count - 1] <= start)
		track->open.count--;
	if (!track->open.count || end <= track->open.items[track->open.count - 1]) {
		put_microseconds(begin(trace, track, "X", name, start), "dur", end - start);
		end_with_details(trace, event);
		return lb_vector_push(&track->open, end);
	}

	char id[24];

	snprintf(id, sizeof(id), "0x%" PRIx64, ++trace->loose_slices);
	for (int is_end = 0; is_end < 2; is_end++) {
		begin(trace, track, is_end ? "e" : "b", name, is_end ? end : start);
		lb_json_begin_object(lb_json_key(json, "id2"));
		lb_json_string(lb_json_key(json, "local"), id);
		lb_json_end_object(json);
		end_with_details(trace, event);
	}
	return true;
}

static void write_reading(struct trace *trace, const struct track *track,
			  const struct lb_event *event)
{
	const struct lb_task *task = lb_get_task(trace->catalog, event->at[LB_COL_TASK]);
	const struct lb_container *container = lb_get_container(trace->catalog, task->container);
	struct lb_buffer *name = &trace->text;

	name->size = 0;
	lb_buffer_printf(name, "%s", text_of(trace, event->at[LB_COL_SOURCE]));
	if (task->cgroup && task->cgroup != container->cgroup)
		lb_buffer_printf(name, " %s", text_of(trace, task->cgroup));
	if (event->at[LB_COL_DEVICE])
		lb_buffer_printf(name, " %s", text_of(trace, event->at[LB_COL_DEVICE]));
	if (event->at[LB_COL_DEVICE] && event->at[LB_COL_PORT] != LB_ABSENT)
		lb_buffer_printf(name, "/%" PRIu64, event->at[LB_COL_PORT]);

	struct lb_json *json =
		begin(trace, track, "C", lb_buffer_text(name), event->at[LB_COL_TIME]);

	lb_json_string(lb_json_key(json, "cat"), lb_stream_schemas[event->stream].name);
	lb_json_begin_object(lb_json_key(json, "args"));
	lb_json_unsigned(lb_json_key(json, text_of(trace, event->at[LB_COL_NAME])),
			 event->at[LB_COL_VALUE]);
	lb_json_end_object(json);
	lb_json_end_object(json);
}

static const char *label_of(const struct trace *trace, const struct lb_event *event)
{
	const struct lb_stream_schema *stream = &lb_stream_schemas[event->stream];
	enum lb_column column = stream->label ?: LB_COL_NAME;

	if (lb_column_schemas[column].type == LB_TYPE_CHOICE)
		return lb_choice_name(column, event->at[column]);
	return lb_stream_has(event->stream, column) ? text_of(trace, event->at[column])
						    : stream->name;
}

static bool write_event(struct trace *trace, struct track *track, const struct lb_event *event)
{
	const struct lb_stream_schema *stream = &lb_stream_schemas[event->stream];

	if (stream->weighs == LB_WEIGHS_CPU_TIME) {
		if (!chart_stack(trace, track, event))
			return false;
		write_sample(trace, track, event);
	} else if (stream->is_readings) {
		write_reading(trace, track, event);
	} else if (lb_event_lasts(event)) {
		return write_slice(trace, track, event, label_of(trace, event));
	} else {
		const char *label = label_of(trace, event);

		begin(trace, track, "i", *label ? label : stream->name, event->at[LB_COL_TIME]);
		end_with_details(trace, event);
	}
	return true;
}

static struct lb_error *take_event(struct trace *trace, const struct lb_event *event)
{
	struct track *track = track_of(trace, event);

	if (!track || !write_event(trace, track, event) || trace->text.failed)
		return lb_error_no_memory();
	trace->export->events += event->stream != LB_STREAM_GAP;
	return trace->json.write_error ? lb_json_flush(&trace->json) : NULL;
}

static void write_trigger(struct trace *trace, const struct lb_trigger_info *trigger,
			  struct lb_range range)
{
	if (!trigger->kind || !lb_range_holds(range, trigger->time))
		return;
	begin(trace, &(struct track){1, 1}, "i", trigger->text ?: trigger->kind, trigger->time);
	lb_json_string(lb_json_key(&trace->json, "cat"), "trigger");
	lb_json_string(lb_json_key(&trace->json, "s"), "g");
	lb_json_end_object(&trace->json);
}

static void forget_origin(struct trace *trace)
{
	lb_vector_for_each(track, &trace->tracks)
		lb_vector_release(&track->open);
	lb_vector_release(&trace->tracks);
	lb_rows_release(&trace->keys);
	lb_map_release(&trace->pids);
	lb_timeline_release(&trace->timeline);
}

static void release(struct trace *trace)
{
	forget_origin(trace);
	lb_buffer_release(&trace->text);
	lb_json_release(&trace->json);
}

static uint64_t usual_period(const struct lb_meta *meta)
{
	const char *frequency = lb_meta_get(meta, "frequency");

	/* A thinned sample's weight is not time that this thread spent just then. */
	if (!lb_meta_get(meta, LB_PROPERTY_CPU_UNIT) && !lb_meta_get(meta, LB_THINNED_PROPERTY))
		return 0;
	return LB_SECOND / (strtoull(frequency ?: "", NULL, 10) ?: 1000) ?: 1;
}

static struct lb_error *add_input(void *context, struct lb_input *input)
{
	struct trace *trace = context;
	const struct lb_meta *meta = lb_input_meta(input);

	if (trace->origin != lb_input_origin(input)) {
		trace->origin = lb_input_origin(input);
		trace->usual_period = 0;
	}
	trace->usual_period = trace->usual_period ?: usual_period(meta);
	write_trigger(trace, &meta->trigger, lb_input_asked_range(input));
	return lb_input_scan(input, trace->export->streams, lb_timeline_sink(&trace->timeline));
}

static struct lb_error *write_origin(void *context, const struct lb_origin *origin)
{
	struct trace *trace = context;

	LB_TRY(lb_timeline_sort(&trace->timeline));
	lb_timeline_for_each(walk, &trace->timeline)
		LB_TRY(take_event(trace, &walk.event));
	lb_vector_for_each(track, &trace->tracks)
		if (track->sample_length)
			close_functions(trace, track, 0, track->sampled_at + track->sample_length);
	forget_origin(trace);
	return NULL;
}

static void write_start(struct trace *trace)
{
	if (!trace->start)
		return;
	lb_json_begin_object(lb_json_key(&trace->json, "otherData"));
	lb_json_string(lb_json_key(&trace->json, "start"),
		       lb_format_date(lb_input_meta(trace->export->input), trace->start, 9).text);
	lb_json_end_object(&trace->json);
}

struct lb_error *lb_export_trace(struct lb_export *export)
{
	const struct lb_members *files = lb_input_members(export->input);
	LB_CLEANUP(release)
	struct trace trace = {
		.start = files->on_wall_clock ? files->earliest : 0,
		.export = export,
		.catalog = lb_input_catalog(export->input),
		.json.file = export->file,
		.keys.row_size = sizeof(struct track_key),
	};

	lb_json_begin_object(&trace.json);
	lb_json_begin_array(lb_json_key(&trace.json, "traceEvents"));
	LB_TRY(lb_input_walk(export->input,
			     (struct lb_visitor){add_input, &trace, true, write_origin}));
	lb_json_end_array(&trace.json);
	write_start(&trace);
	lb_json_end_object(&trace.json);
	lb_json_end_line(&trace.json);
	return lb_json_flush(&trace.json);
}
