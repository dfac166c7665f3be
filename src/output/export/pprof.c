/*
 * pprof's profile.proto, for the caller to gzip. Protobuf lets a message's repeated fields come in
 * any order, so each frame is written when a sample first needs it, and the strings last.
 */
#include "analyze/profile.h"
#include "base/text.h"
#include "model/resolution.h"
#include "model/weight.h"
#include "output/export/export.h"
#include "output/export/protobuf.h"

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_DEFAULT_TYPE = 14,
};
enum {
	TYPE_NAME = 1,
	TYPE_UNIT = 2
};
enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	SAMPLE_LABEL = 3
};
enum {
	LABEL_KEY = 1,
	LABEL_TEXT = 2,
	LABEL_NUMBER = 3
};
enum {
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4
};

#define BATCH_SIZE (64 * LB_KIB)
/* pprof adds up samples that are alike, so past this many they need not be held for more files. */
#define MOST_HELD_SAMPLES 200000
#define MOST_KEPT_LABEL_BYTES (4 * LB_MIB)

/* Events that agree in all of this become one sample. */
struct sample_key {
	lb_id task, stack, span, name;
	lb_id target, peer;
	lb_id group; /* with --by, in place of the task and the span */
	uint32_t stream;
};

struct pprof {
	struct lb_sink sink;
	struct lb_export *export;
	struct lb_catalog *catalog;
	uint64_t thinned_period; /* of the file's CPU samples before they were thinned, or 0 */
	const struct lb_origin *origin;
	struct lb_grouping grouping;
	struct lb_spans spans;
	struct lb_rows keys;
	LB_VECTOR(struct lb_amount) amounts; /* by key */

	struct lb_strings strings;
	struct lb_map modules, functions; /* those written */
	LB_VECTOR(lb_id) locations;	  /* by frame; 0 until it is written */
	lb_id location_count;
	struct lb_buffer out, message, part, text;
	struct lb_buffer task_labels; /* of the current origin */
	struct lb_map label_places;   /* in those, by task: an offset and a size */
	bool failed;
};

/* Made printable: protobuf wants UTF-8, and pprof prints names as they are. */
static void put_text(struct pprof *pprof, struct lb_buffer *to, unsigned field, const char *text)
{
	pprof->text.size = 0;
	lb_put_printable(&pprof->text, text);
	lb_proto_put_number(
		to, field,
		lb_strings_add(&pprof->strings, lb_buffer_text(&pprof->text), pprof->text.size));
}

static const char *text_of(const struct pprof *pprof, lb_id string)
{
	return lb_get_string(pprof->catalog, string);
}

static void write_out(struct pprof *pprof, size_t at_least)
{
	if (pprof->out.size < at_least)
		return;
	fwrite(pprof->out.bytes, 1, pprof->out.size, pprof->export->file);
	pprof->out.size = 0;
}

/* Numbers the keys of a map from 1. True the first time that it sees one. */
static bool is_new(struct pprof *pprof, struct lb_map *seen, uint64_t key)
{
	if (lb_map_get(seen, key))
		return false;
	pprof->failed |= !lb_map_put(seen, key, seen->count + 1);
	return true;
}

static void write_mapping(struct pprof *pprof, lb_id id)
{
	const struct lb_module *module = lb_get_module(pprof->catalog, id);
	struct lb_buffer *message = &pprof->message;

	lb_proto_put_number(message, MAPPING_ID, lb_map_get(&pprof->modules, id));
	lb_proto_put_number(message, MAPPING_LIMIT, INT64_MAX);
	put_text(pprof, message, MAPPING_FILE, id ? text_of(pprof, module->path) : "[unknown]");
	put_text(pprof, message, MAPPING_BUILD_ID, text_of(pprof, module->build_id));
	/* Or pprof would name the frames anew, from whatever is at that path now. */
	lb_proto_put_number(message, MAPPING_HAS_FUNCTIONS, true);
	lb_proto_nest(&pprof->out, PROFILE_MAPPING, message);
}

static void write_location(struct pprof *pprof, lb_id id)
{
	const struct lb_frame *frame = lb_get_frame(pprof->catalog, id);
	uint64_t function = (uint64_t)frame->source_file << 32 | frame->function;
	struct lb_buffer *message = &pprof->message;

	if (is_new(pprof, &pprof->modules, frame->module))
		write_mapping(pprof, frame->module);
	if (is_new(pprof, &pprof->functions, function)) {
		lb_proto_put_number(message, FUNCTION_ID, pprof->functions.count);
		put_text(pprof, message, FUNCTION_NAME, text_of(pprof, frame->function));
		put_text(pprof, message, FUNCTION_FILE, text_of(pprof, frame->source_file));
		lb_proto_nest(&pprof->out, PROFILE_FUNCTION, message);
	}
	lb_proto_put_number(message, LOCATION_ID, ++pprof->location_count);
	lb_proto_put_number(message, LOCATION_MAPPING, lb_map_get(&pprof->modules, frame->module));
	lb_proto_put_number(message, LOCATION_ADDRESS, frame->offset);
	lb_proto_put_number(&pprof->part, LINE_FUNCTION, lb_map_get(&pprof->functions, function));
	lb_proto_put_number(&pprof->part, LINE_NUMBER, frame->line);
	lb_proto_nest(message, LOCATION_LINE, &pprof->part);
	lb_proto_nest(&pprof->out, PROFILE_LOCATION, message);
}

static lb_id location_of(struct pprof *pprof, lb_id frame)
{
	if (frame >= pprof->locations.count &&
	    !lb_vector_extend(&pprof->locations, (size_t)frame + 1)) {
		pprof->failed = true;
		return 0;
	}
	if (!pprof->locations.items[frame]) {
		write_location(pprof, frame);
		pprof->locations.items[frame] = pprof->location_count;
	}
	return pprof->locations.items[frame];
}

static void put_label(struct pprof *pprof, const char *key, const char *text)
{
	if (!*text)
		return;
	put_text(pprof, &pprof->part, LABEL_KEY, key);
	put_text(pprof, &pprof->part, LABEL_TEXT, text);
	lb_proto_nest(&pprof->message, SAMPLE_LABEL, &pprof->part);
}

static void put_id_label(struct pprof *pprof, const char *key, int32_t id)
{
	if (id <= 0)
		return;
	put_text(pprof, &pprof->part, LABEL_KEY, key);
	lb_proto_put_number(&pprof->part, LABEL_NUMBER, id);
	lb_proto_nest(&pprof->message, SAMPLE_LABEL, &pprof->part);
}

static void encode_task_labels(struct pprof *pprof, lb_id id)
{
	const struct lb_task *task = lb_get_task(pprof->catalog, id);
	const struct lb_container *container = lb_get_container(pprof->catalog, task->container);

	put_label(pprof, "host", text_of(pprof, pprof->origin->host));
	put_label(pprof, "container",
		  lb_container_list_name(&pprof->origin->containers, task->container));
	put_label(pprof, "image", text_of(pprof, container->image));
	put_label(pprof, "pod", text_of(pprof, container->pod));
	put_label(pprof, "namespace", text_of(pprof, container->pod_namespace));
	put_label(pprof, "process", text_of(pprof, task->process_name));
	put_label(pprof, "thread", text_of(pprof, task->comm));
	put_id_label(pprof, "pid", task->pid);
	put_id_label(pprof, "tid", task->tid);
}

/* A task has many samples, and its labels are the same bytes in each. */
static void put_task_labels(struct pprof *pprof, lb_id task)
{
	struct lb_buffer *message = &pprof->message, *known = &pprof->task_labels;
	uint64_t place = lb_map_get(&pprof->label_places, task);
	size_t start = message->size;

	if (place) {
		lb_buffer_put(message, known->bytes + (place >> 32), (uint32_t)place);
		return;
	}
	encode_task_labels(pprof, task);
	place = (uint64_t)known->size << 32 | (message->size - start);
	if (known->size > MOST_KEPT_LABEL_BYTES || message->size == start)
		return;
	lb_buffer_put(known, message->bytes + start, message->size - start);
	if (!known->failed)
		lb_map_put(&pprof->label_places, task, place);
}

static const char *label_of(struct pprof *pprof, lb_id group, size_t key)
{
	return lb_key_label(&pprof->grouping, key, lb_group_value(&pprof->grouping, group, key));
}

/* The keys of --by are both labels and the outermost frames, as in folded stacks. */
static void write_sample(struct pprof *pprof, const struct sample_key *key, struct lb_amount amount)
{
	lb_id frames[LB_MAX_STACK_DEPTH + LB_MAX_KEYS];
	size_t count = lb_list_frames(pprof->catalog, key->stack, frames);

	for (size_t i = pprof->grouping.key_count; i--;)
		frames[count++] = lb_add_frame(
			pprof->catalog,
			(struct lb_frame){.function = lb_add_string(
						  pprof->catalog, label_of(pprof, key->group, i))});
	for (size_t i = 0; i < count; i++)
		frames[i] = location_of(pprof, frames[i]);
	for (size_t i = 0; i < count; i++)
		lb_buffer_put_varint(&pprof->part, frames[i]);
	lb_proto_nest(&pprof->message, SAMPLE_LOCATIONS, &pprof->part);
	lb_buffer_put_varint(&pprof->part, amount.events);
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (pprof->export->streams & LB_STREAM_BIT(stream))
			lb_buffer_put_varint(
				&pprof->part,
				stream == key->stream ? LB_MIN(amount.weight, INT64_MAX) : 0);
	lb_proto_nest(&pprof->message, SAMPLE_VALUES, &pprof->part);
	if (!pprof->export->by)
		put_task_labels(pprof, key->task);
	put_label(pprof, "span", text_of(pprof, key->span));
	put_label(pprof, "target", text_of(pprof, key->target));
	put_label(pprof, "peer", text_of(pprof, lb_get_container(pprof->catalog, key->peer)->name));
	for (size_t i = 0; i < pprof->grouping.key_count; i++)
		put_label(pprof, pprof->grouping.keys[i].name, label_of(pprof, key->group, i));
	put_label(pprof, "event", text_of(pprof, key->name));
	lb_proto_nest(&pprof->out, PROFILE_SAMPLE, &pprof->message);
}

static void write_type(struct pprof *pprof, const char *name, const char *unit)
{
	put_text(pprof, &pprof->message, TYPE_NAME, name);
	put_text(pprof, &pprof->message, TYPE_UNIT, unit);
	lb_proto_nest(&pprof->out, PROFILE_SAMPLE_TYPE, &pprof->message);
}

static void write_description(struct pprof *pprof)
{
	const struct lb_export *export = pprof->export;
	struct lb_range range = lb_input_range(export->input);
	uint64_t wall;

	write_type(pprof, "samples", "count");
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (export->streams & LB_STREAM_BIT(stream))
			write_type(pprof, lb_stream_schemas[stream].name,
				   lb_export_unit(export, stream));
	put_text(pprof, &pprof->out, PROFILE_DEFAULT_TYPE,
		 lb_stream_schemas[__builtin_ctz(export->streams)].name);
	if (lb_meta_wall_time(lb_input_meta(export->input), range.since, &wall))
		lb_proto_put_number(&pprof->out, PROFILE_TIME, wall);
	lb_proto_put_number(&pprof->out, PROFILE_DURATION, range.until - range.since);
}

static struct sample_key key_of(struct pprof *pprof, const struct lb_event *event)
{
	struct sample_key key = {.stack = event->at[LB_COL_STACK],
				 .name = event->at[LB_COL_NAME],
				 .stream = event->stream};

	if (pprof->export->by) {
		key.group = lb_group_of_event(&pprof->grouping, event);
		return key;
	}
	key.task = event->at[LB_COL_TASK];
	key.target = event->at[LB_COL_TARGET];
	key.peer = event->at[LB_COL_PEER];

	const struct lb_span *span = lb_spans_find(
		&pprof->spans, lb_get_task(pprof->catalog, key.task)->tid, event->at[LB_COL_TIME]);

	key.span = span ? span->name : 0;
	return key;
}

/* What was thinned counts as the events that it stands for. */
static uint64_t count_of(const struct pprof *pprof, const struct lb_event *event)
{
	uint64_t period = pprof->thinned_period;

	if (period && lb_stream_schemas[event->stream].weighs == LB_WEIGHS_CPU_TIME)
		return LB_MAX((event->at[LB_COL_WEIGHT] + period / 2) / period, 1);
	return lb_event_count(event);
}

static uint64_t thinned_period(const struct lb_meta *meta)
{
	uint64_t frequency = strtoull(lb_meta_get(meta, "frequency") ?: "", NULL, 10);

	return frequency && lb_meta_get(meta, LB_THINNED_PROPERTY) ? LB_SECOND / frequency : 0;
}

static struct lb_error *add_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct pprof *pprof = LB_CONTAINER_OF(sink, struct pprof, sink);
	struct sample_key key = key_of(pprof, event);
	size_t id = lb_rows_add(&pprof->keys, &key);

	if (pprof->keys.failed || !lb_vector_extend(&pprof->amounts, id + 1))
		return lb_error_no_memory();
	lb_amount_add(&pprof->amounts.items[id],
		      (struct lb_amount){count_of(pprof, event), event->at[LB_COL_WEIGHT]});
	pprof->export->events++;
	return NULL;
}

static void write_samples(struct pprof *pprof)
{
	for (size_t id = 0; id < pprof->amounts.count; id++) {
		if (pprof->amounts.items[id].events)
			write_sample(pprof, lb_rows_get(&pprof->keys, id),
				     pprof->amounts.items[id]);
		write_out(pprof, BATCH_SIZE);
	}
	lb_rows_release(&pprof->keys);
	pprof->amounts.count = 0;
	lb_map_release(&pprof->label_places);
	lb_buffer_release(&pprof->task_labels);
}

static struct lb_error *add_input(void *context, struct lb_input *input)
{
	struct pprof *pprof = context;

	if (!pprof->export->by && pprof->amounts.count > MOST_HELD_SAMPLES)
		write_samples(pprof);
	pprof->origin = lb_input_origin(input);
	pprof->thinned_period = thinned_period(lb_input_meta(input));
	lb_spans_release(&pprof->spans);
	LB_TRY(pprof->export->by ? lb_grouping_enter(&pprof->grouping, input)
				 : lb_input_load_spans(input, &pprof->spans));
	return lb_export_scan(input, pprof->export->streams, &pprof->sink);
}

static struct lb_error *leave_origin(void *pprof, const struct lb_origin *origin)
{
	write_samples(pprof);
	return NULL;
}

static void release(struct pprof *pprof)
{
	lb_grouping_release(&pprof->grouping);
	lb_spans_release(&pprof->spans);
	lb_rows_release(&pprof->keys);
	lb_vector_release(&pprof->amounts);
	lb_strings_release(&pprof->strings);
	lb_map_release(&pprof->modules);
	lb_vector_release(&pprof->locations);
	lb_map_release(&pprof->functions);
	lb_buffer_release(&pprof->out);
	lb_buffer_release(&pprof->message);
	lb_buffer_release(&pprof->part);
	lb_buffer_release(&pprof->text);
	lb_buffer_release(&pprof->task_labels);
	lb_map_release(&pprof->label_places);
}

struct lb_error *lb_export_pprof(struct lb_export *export)
{
	LB_CLEANUP(release)
	struct pprof pprof = {{add_event},
			      export,
			      lb_input_catalog(export->input),
			      .keys.row_size = sizeof(struct sample_key)};

	if (export->by)
		LB_TRY(lb_export_add_keys(&pprof.grouping, __builtin_ctz(export->streams),
					  export->by));
	write_description(&pprof);
	LB_TRY(lb_input_walk(export->input,
			     (struct lb_visitor){add_input, &pprof,
						 !lb_grouping_holds_tasks(&pprof.grouping),
						 export->by ? NULL : leave_origin}));
	write_samples(&pprof);
	LB_TRY(pprof.grouping.catalog ? lb_grouping_check(&pprof.grouping) : NULL);
	for (lb_id id = 0; id < lb_strings_count(&pprof.strings); id++) {
		lb_proto_put_text(&pprof.out, PROFILE_STRING, lb_strings_get(&pprof.strings, id));
		write_out(&pprof, BATCH_SIZE);
	}
	write_out(&pprof, 1);
	return pprof.failed || pprof.out.failed || pprof.text.failed || pprof.strings.failed
		       ? lb_error_no_memory()
		       : NULL;
}
