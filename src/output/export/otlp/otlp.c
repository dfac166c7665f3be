/*
 * A request nests its samples by resource, then by profile, and each level starts with its size.
 * So events are first added up, and the sums are sorted and written a resource at a time. The
 * dictionary is filled only then, which lets a request end after any sample with no unused entry.
 *
 * Pyroscope knows CPU time only as a count of samples and the profile's one period. A budget can
 * change the period at any time, so each period gets a profile, and both sums stay exact.
 */
#include "output/export/otlp/otlp.h"

#include "base/units.h"
#include "model/resolution.h"
#include "output/export/otlp/dictionary.h"
#include "output/export/protobuf.h"

enum {
	REQUEST_RESOURCE_PROFILES = 1,
	REQUEST_DICTIONARY = 2,

	RESOURCE_PROFILES_RESOURCE = 1,
	RESOURCE_PROFILES_SCOPE_PROFILES = 2,

	SCOPE_PROFILES_SCOPE = 1,
	SCOPE_PROFILES_PROFILE = 2,

	SCOPE_NAME = 1,
	SCOPE_VERSION = 2,

	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_TIME = 3,
	PROFILE_DURATION = 4,
	PROFILE_PERIOD_TYPE = 5,
	PROFILE_PERIOD = 6,
	PROFILE_ATTRIBUTES = 11,

	TYPE_NAME = 1,
	TYPE_UNIT = 2,

	SAMPLE_STACK = 1,
	SAMPLE_ATTRIBUTES = 2,
	SAMPLE_LINK = 3,
	SAMPLE_VALUES = 4,
};

/* By default Pyroscope takes 16,000 samples and 4 MiB in a profile, and gRPC 4 MiB in all. */
#define MOST_SENT_SAMPLES 10000
#define MOST_SENT_BYTES (2 * LB_MIB)
#define USUAL_LIMIT (20 * LB_MIB)	       /* the collector's */
#define MAX_MESSAGE_SIZE ((uint64_t)INT32_MAX) /* protobuf's own limit */

/* These are interned, so they have no padding. */
struct profile_key {
	uint64_t period; /* where the values count samples */
	lb_id resource;
	uint32_t stream;
	lb_id name;   /* of the event, where that says what is counted */
	uint32_t one; /* so that no key is the row of zeroes, whose id means "none" */
};

struct labels {
	int32_t pid, tid;
	lb_id comm, process_name;
	uint32_t state, target_kind; /* plus one; 0 where the stream lacks it */
};

/* Events that agree in all of this become one sample. */
struct sample_key {
	lb_id profile, labels, stack, trace_id, span_id;
};

struct sum {
	lb_id profile, key;
	uint64_t events, value;
};

struct otlp {
	struct lb_sink sink;
	struct lb_export *export;
	const struct lb_otlp_options *options;
	struct lb_catalog *catalog;
	bool counts_samples; /* rather than add up their weights */

	lb_id host, arch; /* of the file in hand */
	struct lb_spans spans;
	struct lb_map gaps; /* by host and stream: how many */
	struct lb_rows resources, profiles, labels, keys;
	LB_VECTOR(struct sum) sums; /* by key, until they are sorted */

	struct lb_otlp_dictionary dictionary;
	struct lb_otlp_request request;
	size_t samples; /* in the request */
	uint64_t written;
	struct lb_buffer scope, profile, message, part;
	struct lb_buffer label_lists;
	struct lb_map label_places; /* in those, by labels: an offset and a size, plus one */
};

static uint64_t gap_key(lb_id host, enum lb_stream stream)
{
	return (uint64_t)host << 32 | stream;
}

static struct lb_error *add_gap(struct otlp *otlp, const struct lb_event *gap)
{
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		uint64_t key = gap_key(otlp->host, stream);

		if (lb_gap_affects(otlp->catalog, gap, LB_STREAM_BIT(stream)) &&
		    !lb_map_put(&otlp->gaps, key, lb_map_get(&otlp->gaps, key) + 1))
			return lb_error_no_memory();
	}
	return NULL;
}

static uint32_t choice_of(const struct lb_event *event, enum lb_column column)
{
	return lb_stream_has(event->stream, column) ? event->at[column] + 1 : 0;
}

static struct lb_error *add_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct otlp *otlp = LB_CONTAINER_OF(sink, struct otlp, sink);
	const struct lb_stream_schema *stream = &lb_stream_schemas[event->stream];

	if (event->stream == LB_STREAM_GAP)
		return add_gap(otlp, event);

	const struct lb_task *task = lb_get_task(otlp->catalog, event->at[LB_COL_TASK]);
	const struct lb_span *span =
		lb_spans_find_traced(&otlp->spans, task->tid, event->at[LB_COL_TIME]);
	uint64_t weight = LB_MIN(event->at[LB_COL_WEIGHT], INT64_MAX);
	struct lb_otlp_resource resource =
		lb_otlp_resource_of(otlp->catalog, otlp->host, otlp->arch, task->container);
	struct profile_key profile = {
		.period = otlp->counts_samples && stream->weighs == LB_WEIGHS_CPU_TIME ? weight : 0,
		.resource = lb_rows_add(&otlp->resources, &resource),
		.stream = event->stream,
		.name = stream->mixes_names ? event->at[LB_COL_NAME] : 0,
		.one = 1,
	};
	struct labels labels = {
		.pid = task->pid,
		.tid = task->tid,
		.comm = task->comm,
		.process_name = task->process_name,
		.state = choice_of(event, LB_COL_STATE),
		.target_kind = choice_of(event, LB_COL_TARGET_KIND),
	};
	struct sample_key key = {lb_rows_add(&otlp->profiles, &profile),
				 lb_rows_add(&otlp->labels, &labels), event->at[LB_COL_STACK],
				 span ? span->trace_id : 0, span ? span->span_id : 0};
	lb_id id = lb_rows_add(&otlp->keys, &key);

	if (otlp->resources.failed || otlp->profiles.failed || otlp->labels.failed ||
	    otlp->keys.failed || !lb_vector_extend(&otlp->sums, (size_t)id + 1))
		return lb_error_no_memory();

	struct sum *sum = &otlp->sums.items[id];

	*sum = (struct sum){key.profile, id, sum->events + 1,
			    LB_MIN(sum->value + (profile.period ? 1 : weight), INT64_MAX)};
	otlp->export->events++;
	return NULL;
}

static struct lb_error *add_input(void *context, struct lb_input *input)
{
	struct otlp *otlp = context;

	otlp->host = lb_input_origin(input)->host;
	otlp->arch = lb_add_string(otlp->catalog, lb_meta_get(lb_input_meta(input), "arch"));
	lb_spans_release(&otlp->spans);
	LB_TRY(lb_input_load_spans(input, &otlp->spans));
	LB_TRY(lb_export_scan(input, otlp->export->streams | LB_GAP_BIT, &otlp->sink));
	return lb_catalog_check(otlp->catalog);
}

static const struct profile_key *profile_of(const struct otlp *otlp, const struct sum *sum)
{
	return lb_rows_get(&otlp->profiles, sum->profile);
}

static int compare_sums(const void *left, const void *right, void *otlp)
{
	const struct sum *a = left, *b = right;
	const struct profile_key *x = profile_of(otlp, a), *y = profile_of(otlp, b);

	return LB_COMPARE(x->resource, y->resource)	  ?: LB_COMPARE(x->stream, y->stream)
		       ?: LB_COMPARE(a->profile, b->profile) ?: LB_COMPARE(a->key, b->key);
}

static const char *text_of(const struct otlp *otlp, lb_id string)
{
	return lb_get_string(otlp->catalog, string);
}

static void list_choice(struct otlp *otlp, const char *key, enum lb_column column, uint32_t choice)
{
	if (choice)
		lb_otlp_list_text(&otlp->dictionary, &otlp->label_lists, key,
				  lb_choice_name(column, choice - 1));
}

/* Each becomes a label in Pyroscope, so none has a value that is new with every event. */
static uint64_t list_labels(struct otlp *otlp, lb_id id)
{
	const struct labels *labels = lb_rows_get(&otlp->labels, id);
	struct lb_otlp_dictionary *dictionary = &otlp->dictionary;
	struct lb_buffer *list = &otlp->label_lists;
	uint64_t start = list->size;

	lb_otlp_list_number(dictionary, list, "process.pid", labels->pid);
	lb_otlp_list_number(dictionary, list, "thread.id", labels->tid);
	lb_otlp_list_text(dictionary, list, "process.executable.name",
			  text_of(otlp, labels->process_name));
	lb_otlp_list_text(dictionary, list, "thread.name", text_of(otlp, labels->comm));
	list_choice(otlp, "lookback.wait.state", LB_COL_STATE, labels->state);
	list_choice(otlp, "lookback.wait.target_kind", LB_COL_TARGET_KIND, labels->target_kind);

	uint64_t place = (start << 32 | (list->size - start)) + 1;

	otlp->message.failed |= list->failed || !lb_map_put(&otlp->label_places, id, place);
	return place;
}

static void put_sample(struct otlp *otlp, const struct sum *sum)
{
	const struct sample_key *key = lb_rows_get(&otlp->keys, sum->key);
	struct lb_buffer *message = &otlp->message;
	uint64_t place =
		(lb_map_get(&otlp->label_places, key->labels) ?: list_labels(otlp, key->labels)) -
		1;

	lb_proto_put_number(message, SAMPLE_STACK, lb_otlp_stack(&otlp->dictionary, key->stack));
	if ((uint32_t)place) {
		lb_proto_put_header(message, SAMPLE_ATTRIBUTES, (uint32_t)place);
		lb_buffer_put(message, otlp->label_lists.bytes + (place >> 32), (uint32_t)place);
	}
	lb_proto_put_number(message, SAMPLE_LINK,
			    lb_otlp_link(&otlp->dictionary, text_of(otlp, key->trace_id),
					 text_of(otlp, key->span_id)));
	lb_buffer_put_varint(&otlp->part, sum->value);
	lb_proto_nest(message, SAMPLE_VALUES, &otlp->part);
	lb_proto_nest(&otlp->profile, PROFILE_SAMPLE, message);
	otlp->request.events += sum->events;
	otlp->samples++;
}

static void put_type(struct otlp *otlp, unsigned field, const char *name, const char *unit)
{
	lb_proto_put_number(&otlp->part, TYPE_NAME, lb_otlp_string(&otlp->dictionary, name));
	lb_proto_put_number(&otlp->part, TYPE_UNIT, lb_otlp_string(&otlp->dictionary, unit));
	lb_proto_nest(&otlp->profile, field, &otlp->part);
}

static void put_types(struct otlp *otlp, const struct profile_key *key)
{
	const struct lb_stream_schema *stream = &lb_stream_schemas[key->stream];
	const char *unit = lb_export_unit(otlp->export, key->stream);
	const char *name = stream->weighs == LB_WEIGHS_DURATION ? "off_cpu" : stream->name;

	if (!key->period) {
		put_type(otlp, PROFILE_SAMPLE_TYPE, key->name ? text_of(otlp, key->name) : name,
			 unit);
		return;
	}
	put_type(otlp, PROFILE_SAMPLE_TYPE, "samples", "count");
	put_type(otlp, PROFILE_PERIOD_TYPE, name, unit);
	lb_proto_put_number(&otlp->profile, PROFILE_PERIOD, key->period);
}

static void end_profile(struct otlp *otlp, const struct profile_key *key)
{
	const struct lb_otlp_resource *resource = lb_rows_get(&otlp->resources, key->resource);
	const struct lb_input *input = otlp->export->input;
	struct lb_range range =
		otlp->options->range.until ? otlp->options->range : lb_input_range(input);
	uint64_t wall, gaps = lb_map_get(&otlp->gaps, gap_key(resource->host, key->stream));

	put_types(otlp, key);
	if (lb_meta_wall_time(lb_input_meta(input), range.since, &wall))
		lb_proto_put_fixed64(&otlp->profile, PROFILE_TIME, wall);
	lb_proto_put_number(&otlp->profile, PROFILE_DURATION, lb_range_length(range));
	lb_otlp_list_number(&otlp->dictionary, &otlp->part, "lookback.gaps", gaps);
	if (gaps)
		lb_proto_nest(&otlp->profile, PROFILE_ATTRIBUTES, &otlp->part);
	lb_proto_nest(&otlp->scope, SCOPE_PROFILES_PROFILE, &otlp->profile);
}

static void end_resource(struct otlp *otlp, lb_id resource)
{
	lb_proto_put_text(&otlp->part, SCOPE_NAME, "lookback");
	lb_proto_put_text(&otlp->part, SCOPE_VERSION, LB_VERSION);
	lb_proto_nest(&otlp->scope, SCOPE_PROFILES_SCOPE, &otlp->part);
	lb_otlp_put_resource(&otlp->part, otlp->catalog, lb_rows_get(&otlp->resources, resource),
			     otlp->options->attributes);
	lb_proto_nest(&otlp->message, RESOURCE_PROFILES_RESOURCE, &otlp->part);
	lb_proto_nest(&otlp->message, RESOURCE_PROFILES_SCOPE_PROFILES, &otlp->scope);
	lb_proto_nest(&otlp->request.bytes, REQUEST_RESOURCE_PROFILES, &otlp->message);
}

static struct lb_error *write_out(struct otlp *otlp)
{
	struct lb_buffer *bytes = &otlp->request.bytes;

	if (bytes->failed)
		return lb_error_no_memory();
	otlp->written += bytes->size;
	if (otlp->written > MAX_MESSAGE_SIZE)
		return lb_error_hint(lb_error_new("an OTLP request cannot hold more than 2 GiB"),
				     "select less, with --since, --host or --container");
	fwrite(bytes->bytes, 1, bytes->size, otlp->export->file);
	bytes->size = 0;
	return NULL;
}

static struct lb_error *end_request(struct otlp *otlp)
{
	const struct lb_otlp_options *options = otlp->options;

	lb_otlp_dictionary_move(&otlp->dictionary, &otlp->request.bytes, REQUEST_DICTIONARY);
	if (!options->send)
		return write_out(otlp);
	LB_TRY(otlp->request.bytes.failed ? lb_error_no_memory()
					  : options->send(options->context, &otlp->request));
	lb_map_clear(&otlp->label_places);
	otlp->request.bytes.size = otlp->label_lists.size = 0;
	otlp->request.events = otlp->samples = 0;
	return NULL;
}

static bool is_full(const struct otlp *otlp)
{
	size_t size = otlp->request.bytes.size + otlp->scope.size + otlp->profile.size +
		      otlp->dictionary.size;

	return otlp->options->send &&
	       (otlp->samples >= MOST_SENT_SAMPLES || size >= MOST_SENT_BYTES);
}

static struct lb_error *write_sums(struct otlp *otlp)
{
	struct sum *sums = otlp->sums.items;
	size_t count = otlp->sums.count;

	/* The first is unused, and sorts first. */
	if (count)
		qsort_r(sums, count, sizeof(*sums), compare_sums, otlp);
	for (size_t i = 1; i < count; i++) {
		const struct profile_key *profile = profile_of(otlp, &sums[i]);

		put_sample(otlp, &sums[i]);

		const struct profile_key *next =
			i + 1 < count && !is_full(otlp) ? profile_of(otlp, &sums[i + 1]) : NULL;

		if (next != profile)
			end_profile(otlp, profile);
		if (next && next->resource == profile->resource)
			continue;
		end_resource(otlp, profile->resource);
		if (!next)
			LB_TRY(end_request(otlp));
		else if (!otlp->options->send)
			LB_TRY(write_out(otlp));
	}
	/* Receivers refuse a request with no profile, but a file must be there. */
	return count || otlp->options->send ? NULL : end_request(otlp);
}

static void release(struct otlp *otlp)
{
	lb_spans_release(&otlp->spans);
	lb_map_release(&otlp->gaps);
	lb_rows_release(&otlp->resources);
	lb_rows_release(&otlp->profiles);
	lb_rows_release(&otlp->labels);
	lb_rows_release(&otlp->keys);
	lb_vector_release(&otlp->sums);
	lb_otlp_dictionary_release(&otlp->dictionary);
	lb_buffer_release(&otlp->request.bytes);
	lb_buffer_release(&otlp->scope);
	lb_buffer_release(&otlp->profile);
	lb_buffer_release(&otlp->message);
	lb_buffer_release(&otlp->part);
	lb_buffer_release(&otlp->label_lists);
	lb_map_release(&otlp->label_places);
}

/* Cycles and thinned samples have a weight of their own each, and so no period. */
static bool has_periods(const struct lb_input *input)
{
	const struct lb_meta *meta = lb_input_meta(input);

	return lb_meta_weighs_time(meta, LB_DEFAULT_STREAM) &&
	       !lb_resolution_within(meta, lb_input_range(input), &(struct lb_resolution){0});
}

struct lb_error *lb_otlp_encode(struct lb_export *export, const struct lb_otlp_options *options)
{
	struct lb_catalog *catalog = lb_input_catalog(export->input);
	LB_CLEANUP(release)
	struct otlp otlp = {
		.sink = {add_event},
		.export = export,
		.options = options,
		.catalog = catalog,
		.counts_samples = has_periods(export->input),
		.resources.row_size = sizeof(struct lb_otlp_resource),
		.profiles.row_size = sizeof(struct profile_key),
		.labels.row_size = sizeof(struct labels),
		.keys.row_size = sizeof(struct sample_key),
		.dictionary.catalog = catalog,
	};

	LB_TRY(lb_input_walk(export->input,
			     (struct lb_visitor){add_input, &otlp, .forgets_tasks = true}));
	LB_TRY(write_sums(&otlp));
	if (otlp.written > USUAL_LIMIT)
		lb_note(lb_input_notes(export->input),
			"the request is over the %s that a collector takes by default; select "
			"less, "
			"with --since, --host or --container",
			lb_format_size(USUAL_LIMIT).text);
	return NULL;
}

struct lb_error *lb_export_otlp(struct lb_export *export)
{
	return lb_otlp_encode(export, &(struct lb_otlp_options){0});
}
