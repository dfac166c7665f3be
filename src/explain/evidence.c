#include "explain/evidence.h"

#include "base/clock.h"
#include "base/collections/keyed.h"
#include "base/collections/search.h"
#include "base/text.h"
#include "import/perf_data/import.h"
#include "model/frequency.h"
#include "model/weight.h"

/* Censuses are read only for a container that grew. */
#define STREAMS ((lb_streams_for(LB_USE_EXPLAIN) | LB_GAP_BIT) & ~LB_STREAM_BIT(LB_STREAM_MEMORY))
#define SHORTEST_KEEP_ALIVE (1900 * LB_MILLISECOND)
#define NEARLY_ALWAYS 0.8
#define ONE_AT_A_TIME 1.1
#define LONGEST_TICK (10 * LB_MILLISECOND)
#define PERF_DEFAULT_FREQUENCY 4000

/* A caller's id is below its callee's, so one pass each way finds all that is on such stacks. */
static struct lb_error *demote_beside_source(struct lb_evidence *evidence, size_t stacks)
{
	const struct lb_catalog *catalog = evidence->catalog;
	LB_AUTOFREE bool *has_source = calloc(stacks, sizeof(bool));

	if (!has_source)
		return lb_error_no_memory();
	for (lb_id id = 1; id < stacks; id++) {
		const struct lb_stack *stack = lb_get_stack(catalog, id);

		has_source[id] = has_source[stack->caller] ||
				 lb_frame_has_source(catalog, lb_get_frame(catalog, stack->frame));
	}
	for (lb_id id = stacks; id-- > 1;) {
		const struct lb_stack *stack = lb_get_stack(catalog, id);

		has_source[stack->caller] |= has_source[id];
		if (has_source[id] &&
		    !lb_frame_has_source(catalog, lb_get_frame(catalog, stack->frame)))
			evidence->roles[stack->frame] =
				lb_role_beside_source(evidence->roles[stack->frame]);
	}
	return NULL;
}

static uint8_t traits_of(const struct lb_catalog *catalog, lb_id frame)
{
	const char *name = lb_get_string(catalog, lb_get_frame(catalog, frame)->function);

	/* Go has no reader of its runtime to give an activity. */
	if (lb_starts_with(name, "runtime.gc") || lb_starts_with(name, "runtime.bgsweep"))
		return LB_IN_COLLECTOR;
	return lb_frame_is_startup_or_exit(catalog, frame) ? LB_IN_STARTUP_OR_EXIT : 0;
}

static struct lb_error *classify_code(struct lb_evidence *evidence)
{
	const struct lb_catalog *catalog = evidence->catalog;
	size_t frames = lb_catalog_count(catalog, LB_TABLE_FRAME);
	size_t stacks = lb_catalog_count(catalog, LB_TABLE_STACK);
	LB_AUTOFREE uint8_t *traits = calloc(frames, 1);

	evidence->roles = calloc(frames, 1);
	evidence->traits = calloc(stacks, 1);
	if (!traits || !evidence->roles || !evidence->traits)
		return lb_error_no_memory();
	for (lb_id id = 0; id < frames; id++) {
		enum lb_frame_role role = lb_frame_role(catalog, id);

		evidence->roles[id] =
			role == LB_ROLE_KERNEL ? role : LB_MIN(role, LB_ROLE_LANGUAGE);
		/* A comprehension or a lambda is known by the function around it. */
		if (role == LB_ROLE_APPLICATION &&
		    lb_frame_language(lb_get_frame(catalog, id)) == LB_LANGUAGE_PYTHON &&
		    lb_ends_with(lb_get_string(catalog, lb_get_frame(catalog, id)->function), ">"))
			evidence->roles[id] = LB_ROLE_UNNAMED;
		traits[id] = traits_of(catalog, id);
	}
	for (lb_id id = 1; id < stacks; id++) {
		const struct lb_stack *stack = lb_get_stack(catalog, id);

		evidence->traits[id] = traits[stack->frame] | evidence->traits[stack->caller];
	}
	return demote_beside_source(evidence, stacks);
}

static bool extend_life(struct lb_lives *lives, int32_t id, struct lb_range seen)
{
	struct lb_range *life = lb_keyed_item(&lives->index, &lives->ranges, id, seen);

	if (life)
		*life = (struct lb_range){LB_MIN(life->since, seen.since),
					  LB_MAX(life->until, seen.until)};
	return life;
}

static bool add_interval(struct lb_evidence *evidence, const struct lb_event *event,
			 const struct lb_task *task, struct lb_range range,
			 struct lb_wait_kind kind)
{
	const uint64_t *at = event->at;
	struct lb_interval interval = {
		.range = range,
		.weight = lb_event_weight_of(event, lb_range_length(range)),
		.count = lb_event_count(event),
		.task = at[LB_COL_TASK],
		.since_request =
			at[LB_COL_SINCE_REQUEST] == LB_ABSENT ? 0 : at[LB_COL_SINCE_REQUEST],
		.container = lb_service_of(&evidence->services, task->container),
		.place = kind.place,
		.nature = kind.nature,
		.stack = at[LB_COL_STACK],
		.other = at[LB_COL_OTHER_TASK],
		.other_stack = at[LB_COL_OTHER_STACK],
		.name = at[LB_COL_NAME],
		.holder = at[LB_COL_HOLDER],
		.target = at[LB_COL_TARGET],
		.peer = lb_service_of(&evidence->services, at[LB_COL_PEER]),
		.target_kind = at[LB_COL_TARGET_KIND],
		.connection = at[LB_COL_CONNECTION],
		.activity = at[LB_COL_ACTIVITY] < LB_ACTIVITY_COUNT ? at[LB_COL_ACTIVITY] : 0,
		.tid = task->tid,
		.cpu = at[LB_COL_CPU],
		.state = at[LB_COL_STATE],
		.cause = at[LB_COL_CAUSE],
		.ongoing = at[LB_COL_ONGOING],
	};

	if (event->stream == LB_STREAM_MARK) {
		interval.group = (uint64_t)interval.container << 32 | interval.name;
		return lb_vector_push(&evidence->spans, interval);
	}
	return lb_vector_push(&evidence->waits, interval);
}

static bool add_reading(struct lb_evidence *evidence, const uint64_t *at,
			const struct lb_task *task)
{
	struct lb_counter_reading reading = {
		at[LB_COL_TIME], at[LB_COL_VALUE],  at[LB_COL_PORT],   task->container,
		task->cgroup,	 at[LB_COL_SOURCE], at[LB_COL_DEVICE], at[LB_COL_NAME],
	};

	return lb_vector_push(&evidence->readings, reading);
}

static struct lb_error *take(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_evidence *evidence = LB_CONTAINER_OF(sink, struct lb_evidence, sink);
	const struct lb_task *task = lb_get_task(evidence->catalog, event->at[LB_COL_TASK]);
	struct lb_range range = lb_range_common(
		evidence->range, (struct lb_range){event->at[LB_COL_TIME], lb_event_end(event)});
	struct lb_wait_kind kind = {0};
	bool kept = true;

	if (event->stream == LB_STREAM_WAIT || event->stream == LB_STREAM_CPU)
		LB_TRY(lb_usual_waits_add(evidence->usual, event, &kind));
	if (task->tid > 0 && !(extend_life(&evidence->processes, task->pid, range) &&
			       extend_life(&evidence->threads, task->tid, range)))
		return lb_error_no_memory();
	if (event->stream == LB_STREAM_COUNTER)
		kept = add_reading(evidence, event->at, task);
	else if (event->stream == LB_STREAM_WAIT || event->at[LB_COL_MARK_KIND] == LB_MARK_SPAN)
		kept = add_interval(evidence, event, task, range, kind);
	else if (event->stream != LB_STREAM_MARK)
		return lb_sink_put(lb_timeline_sink(&evidence->timeline), event);
	return kept ? NULL : lb_error_no_memory();
}

static struct lb_error *take_selected(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_evidence *evidence = LB_CONTAINER_OF(sink, struct lb_evidence, selection);
	lb_id task = event->at[LB_COL_TASK];

	return lb_map_put(&evidence->selected_tasks, task, true) &&
			       lb_map_put(&evidence->selected_containers,
					  lb_container_of_task(evidence, task), true)
		       ? NULL
		       : lb_error_no_memory();
}

static int by_thread(const void *left, const void *right)
{
	const struct lb_interval *a = left, *b = right;

	return LB_COMPARE(a->tid, b->tid)		   ?:
	       LB_COMPARE(a->range.since, b->range.since) ?:
							    LB_COMPARE(a->range.until, b->range.until);
}

static int compare_counters(const struct lb_counter_reading *a, const struct lb_counter_reading *b)
{
	/* A container has one of each, whatever cgroup it is said to be of. */
	const uint64_t left[] = {a->container, a->name, a->container ? 0 : a->cgroup, a->device,
				 a->port};
	const uint64_t right[] = {b->container, b->name, b->container ? 0 : b->cgroup, b->device,
				  b->port};

	for (size_t i = 0; i < LB_COUNT(left); i++)
		if (left[i] != right[i])
			return LB_COMPARE(left[i], right[i]);
	return 0;
}

static int by_counter(const void *left, const void *right)
{
	const struct lb_counter_reading *a = left, *b = right;

	return compare_counters(a, b) ?: LB_COMPARE(a->time, b->time);
}

static struct lb_error *split_counters(struct lb_evidence *evidence)
{
	/* Where two containers of a service overlap, the later one's readings count. */
	lb_vector_remove_if(reading, &evidence->readings,
			    lb_member_at(&evidence->services, reading->container, reading->time) !=
				    reading->container);
	lb_vector_for_each(reading, &evidence->readings)
		reading->container = lb_service_of(&evidence->services, reading->container);
	lb_vector_sort(&evidence->readings, by_counter);
	lb_vector_for_each(reading, &evidence->readings) {
		if ((reading == evidence->readings.items ||
		     compare_counters(reading - 1, reading)) &&
		    !lb_vector_push(&evidence->counters, (struct lb_counter){reading}))
			return lb_error_no_memory();
		evidence->counters.items[evidence->counters.count - 1].count++;
	}
	return NULL;
}

double lb_time_of_sample(const struct lb_evidence *evidence, size_t row)
{
	const struct lb_series *samples = &evidence->timeline.streams[LB_STREAM_CPU];

	return evidence->rate_varies ? LB_MAX(lb_series_get(samples, row, LB_COL_WEIGHT), 1)
				     : evidence->sample_time;
}

static double longest_sample_time(const struct lb_evidence *evidence)
{
	double longest = 0;

	for (size_t row = 0; row < evidence->timeline.streams[LB_STREAM_CPU].count; row++)
		longest = LB_MAX(longest, lb_time_of_sample(evidence, row));
	return longest;
}

static double find_sample_time(const struct lb_evidence *evidence)
{
	const struct lb_series *samples = &evidence->timeline.streams[LB_STREAM_CPU];
	double frequency = strtod(lb_meta_get(evidence->meta, "frequency") ?: "0", NULL);

	if (evidence->rate_varies && samples->count)
		return longest_sample_time(evidence);
	if (frequency >= 1 && frequency <= LB_SECOND)
		return LB_SECOND / frequency;
	if (!samples->count || lb_meta_get(evidence->meta, LB_PROPERTY_CPU_UNIT))
		return (double)LB_SECOND / PERF_DEFAULT_FREQUENCY;
	return LB_MAX(lb_series_get(samples, samples->count / 2, LB_COL_WEIGHT), 1);
}

static struct lb_error *index_rows(struct lb_evidence *evidence, enum lb_stream stream)
{
	const struct lb_series *series = &evidence->timeline.streams[stream];
	size_t count = stream == LB_STREAM_WAIT ? evidence->waits.count : series->count;
	LB_AUTOFREE lb_id *owners = calloc(count + 1, sizeof(*owners));

	if (!owners)
		return lb_error_no_memory();
	for (size_t row = 0; row < count; row++) {
		lb_id task = stream == LB_STREAM_WAIT ? evidence->waits.items[row].task
						      : lb_series_get(series, row, LB_COL_TASK);

		owners[row] = lb_container_of_task(evidence, task);
	}
	return lb_by_container_fill(&evidence->rows_of[stream], owners, count,
				    lb_catalog_count(evidence->catalog, LB_TABLE_CONTAINER))
		       ? NULL
		       : lb_error_no_memory();
}

static struct lb_error *scan(struct lb_evidence *evidence, struct lb_input *input)
{
	evidence->usual = lb_usual_waits_new(evidence->catalog, evidence->range);
	if (!evidence->usual)
		return lb_error_no_memory();
	LB_TRY(lb_services_load(&evidence->services, input, evidence->range));
	LB_TRY(lb_input_scan_all(input, STREAMS, evidence->range, &evidence->sink));
	if (lb_filter_is_about_tasks(lb_input_filter(input)))
		LB_TRY(lb_input_scan_range(input, STREAMS & ~LB_GAP_BIT, evidence->range,
					   &evidence->selection));
	return NULL;
}

static bool is_woken_by_a_close(const struct lb_evidence *evidence, const struct lb_interval *wait)
{
	const struct lb_catalog *catalog = evidence->catalog;

	/* A local reply has its sender. */
	if (wait->peer && wait->cause != LB_CAUSE_TASK &&
	    wait->since_request >= SHORTEST_KEEP_ALIVE)
		return true;
	for (lb_id at = wait->other_stack; at; at = lb_get_stack(catalog, at)->caller) {
		lb_id frame = lb_get_stack(catalog, at)->frame;
		const char *name = lb_get_string(catalog, lb_get_frame(catalog, frame)->function);

		if (evidence->roles[frame] != LB_ROLE_KERNEL)
			break;
		if (strcmp(name, "tcp_fin") == 0 || strcmp(name, "tcp_reset") == 0)
			return true;
	}
	return false;
}

static uint64_t key_of_caller(const struct lb_interval *wait)
{
	return lb_hash_bytes((uint64_t[]){wait->tid, wait->target}, 2 * sizeof(uint64_t));
}

/* What comes later for the same request is a stream, and a close may be a keep-alive's end. */
static bool add_request(struct lb_evidence *evidence, const struct lb_interval *wait,
			struct lb_map *seen)
{
	struct lb_interval request = *wait;
	uint64_t sent = lb_sub_or_zero(wait->range.until, wait->since_request);
	uint64_t key = key_of_caller(wait);
	uint64_t tick = sent / LONGEST_TICK;

	if (lb_map_get(seen, key + tick) || lb_map_get(seen, key + tick - 1) ||
	    sent < evidence->range.since || is_woken_by_a_close(evidence, wait))
		return true;
	request.range.since = sent;
	request.nature = LB_NATURE_REPLY;
	request.idle = request.usual = false;
	/* A sample of very short sleeps stands for too many to say how long their replies took. */
	request.count = LB_MIN(wait->count, LB_LONG_WAIT / (wait->since_request + 1) + 1);
	request.weight = request.count * lb_range_length(request.range);
	return lb_map_put(seen, key + tick, true) && lb_vector_push(&evidence->requests, request);
}

static int by_end(const void *left, const void *right)
{
	const struct lb_interval *a = left, *b = right;

	return LB_COMPARE(a->range.until, b->range.until) ?: by_thread(a, b);
}

/* One loop's long requests to one address. */
struct asking {
	uint64_t since;
	double time, filled;
};

/* A loop that nearly always has one request open, and no more, is waiting for news. */
static struct lb_error *find_long_polls(struct lb_evidence *evidence)
{
	LB_CLEANUP(lb_map_release) struct lb_map index = {0};
	LB_CLEANUP(lb_vector_release) LB_VECTOR(struct asking) all = {0};

	for (size_t i = evidence->requests.count; i--;) {
		const struct lb_interval *request = &evidence->requests.items[i];
		struct lb_range range = request->range;
		struct asking *asking = lb_keyed_item(&index, &all, key_of_caller(request),
						      (struct asking){UINT64_MAX});

		if (!asking)
			return lb_error_no_memory();
		if (lb_range_length(range) < LB_LONG_WAIT)
			continue;
		asking->time += request->weight;
		asking->filled += lb_sub_or_zero(LB_MIN(range.until, asking->since), range.since);
		asking->since = LB_MIN(asking->since, range.since);
	}
	lb_vector_for_each(request, &evidence->requests) {
		const struct asking *asking =
			&all.items[lb_map_get(&index, key_of_caller(request)) - 1];
		struct lb_range life = lb_life_of(&evidence->threads, request->tid);

		request->idle = request->usual =
			asking->filled >= NEARLY_ALWAYS * lb_range_length(life) &&
			asking->time <= ONE_AT_A_TIME * asking->filled &&
			2 * lb_range_length(request->range) < asking->filled;
	}
	return NULL;
}

static struct lb_error *add_ties(struct lb_evidence *evidence, const lb_intervals *waits)
{
	lb_vector_for_each(wait, waits) {
		uint64_t key = (uint64_t)wait->container << 32 | wait->peer;
		bool consumes = wait->idle && wait->nature == LB_NATURE_REPLY;

		if (wait->connection == LB_CONNECTION_OPENED && wait->peer &&
		    !lb_map_put(&evidence->ties, key,
				lb_map_get(&evidence->ties, key) |
					(consumes ? LB_TIE_CONSUMES : LB_TIE_CALLS)))
			return lb_error_no_memory();
	}
	return NULL;
}

static struct lb_error *judge_waits(struct lb_evidence *evidence)
{
	LB_CLEANUP(lb_map_release) struct lb_map seen = {0};

	LB_TRY(lb_usual_waits_settle(evidence->usual));
	lb_vector_for_each(wait, &evidence->waits) {
		struct lb_wait_verdict verdict = lb_usual_waits_verdict(
			evidence->usual, (struct lb_wait_kind){wait->place, wait->nature},
			lb_range_length(wait->range));
		bool opened = wait->connection == LB_CONNECTION_OPENED;

		wait->idle = verdict.idle;
		wait->usual = verdict.usual;
		wait->serves = verdict.serves;
		wait->in_loop = verdict.in_loop;
		if (opened && !wait->idle && wait->nature == LB_NATURE_POLL)
			wait->nature = LB_NATURE_REPLY;
		if ((wait->serves && !lb_map_put(&evidence->serving, wait->container, true)) ||
		    (opened && wait->peer && wait->target &&
		     !(lb_map_put(&evidence->owner_of_address, wait->target, wait->peer) &&
		       lb_map_put(&evidence->answering, wait->peer, true))) ||
		    (opened && wait->other &&
		     !lb_map_put(&evidence->repliers, wait->other, true)) ||
		    (opened && wait->in_loop && wait->since_request &&
		     !add_request(evidence, wait, &seen)))
			return lb_error_no_memory();
	}
	lb_vector_sort(&evidence->requests, by_end);
	LB_TRY(find_long_polls(evidence));
	LB_TRY(add_ties(evidence, &evidence->waits));
	return add_ties(evidence, &evidence->requests);
}

struct lb_error *lb_evidence_load(struct lb_evidence *evidence, struct lb_input *input,
				  struct lb_range range)
{
	evidence->input = input;
	evidence->catalog = lb_input_catalog(input);
	evidence->meta = lb_input_meta(input);
	evidence->range = range;
	evidence->sink.accept = take;
	evidence->selection.accept = take_selected;
	/* Only the interpreter's frames tell a sleep from a lock. Their role keeps them from blame.
	 */
	lb_input_keep_stacks_whole(input, true);

	struct lb_error *error = scan(evidence, input);

	lb_input_keep_stacks_whole(input, false);
	LB_TRY(error);
	LB_TRY(lb_timeline_sort(&evidence->timeline));
	lb_vector_sort(&evidence->waits, by_thread);
	lb_vector_sort(&evidence->spans, by_thread);
	evidence->rate_varies = lb_frequency_varies(evidence->meta, NULL);
	lb_resolution_within(evidence->meta, evidence->range, &evidence->resolution);
	evidence->sample_time = find_sample_time(evidence);
	LB_TRY(index_rows(evidence, LB_STREAM_CPU));
	LB_TRY(index_rows(evidence, LB_STREAM_FAULT));
	LB_TRY(index_rows(evidence, LB_STREAM_WAIT));
	LB_TRY(index_rows(evidence, LB_STREAM_DISK));
	LB_TRY(index_rows(evidence, LB_STREAM_PROCESS));
	LB_TRY(split_counters(evidence));
	LB_TRY(classify_code(evidence));
	return judge_waits(evidence);
}

static void release_lives(struct lb_lives *lives)
{
	lb_map_release(&lives->index);
	lb_vector_release(&lives->ranges);
}

void lb_evidence_release(struct lb_evidence *evidence)
{
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		lb_by_container_release(&evidence->rows_of[stream]);
	lb_timeline_release(&evidence->timeline);
	lb_vector_release(&evidence->waits);
	lb_vector_release(&evidence->spans);
	lb_vector_release(&evidence->counters);
	lb_vector_release(&evidence->readings);
	release_lives(&evidence->processes);
	release_lives(&evidence->threads);
	lb_usual_waits_free(evidence->usual);
	lb_map_release(&evidence->selected_tasks);
	lb_map_release(&evidence->selected_containers);
	free(evidence->roles);
	free(evidence->traits);
	lb_vector_release(&evidence->requests);
	lb_map_release(&evidence->answering);
	lb_map_release(&evidence->serving);
	lb_map_release(&evidence->repliers);
	lb_map_release(&evidence->owner_of_address);
	lb_map_release(&evidence->ties);
	lb_services_release(&evidence->services);
}

bool lb_evidence_wants_task(const struct lb_evidence *evidence, lb_id task)
{
	return !lb_filter_is_about_tasks(lb_input_filter(evidence->input)) ||
	       lb_map_get(&evidence->selected_tasks, task);
}

bool lb_evidence_wants_container(const struct lb_evidence *evidence, lb_id container)
{
	return !lb_filter_is_about_tasks(lb_input_filter(evidence->input)) ||
	       lb_map_get(&evidence->selected_containers, container);
}

struct lb_row_list lb_samples_of(const struct lb_evidence *evidence, enum lb_stream stream,
				 lb_id container, uint64_t since, uint64_t end)
{
	const struct lb_series *series = &evidence->timeline.streams[stream];
	struct lb_row_list all = lb_by_container_get(&evidence->rows_of[stream], container);
	size_t early = LB_COUNT_BEFORE(all.count, i,
				       lb_series_get(series, all.items[i], LB_COL_TIME) < since);
	size_t in_time = LB_COUNT_BEFORE(all.count, i,
					 lb_series_get(series, all.items[i], LB_COL_TIME) < end);

	return early < in_time ? (struct lb_row_list){all.items + early, in_time - early}
			       : (struct lb_row_list){0};
}

struct lb_row_list lb_waits_of(const struct lb_evidence *evidence, lb_id container)
{
	return lb_by_container_get(&evidence->rows_of[LB_STREAM_WAIT], container);
}

struct lb_range lb_life_of(const struct lb_lives *lives, int32_t id)
{
	uint64_t known = lb_map_get(&lives->index, id);

	return known ? lives->ranges.items[known - 1] : (struct lb_range){0};
}

struct lb_range lb_container_life(const struct lb_evidence *evidence, lb_id container)
{
	const struct lb_service *life = lb_service_find(&evidence->services, container);

	/* Without waits or counters, an idle container cannot be told from an absent one. */
	if (!life || !(evidence->waits.count || evidence->counters.count))
		return evidence->range;
	return lb_range_common(evidence->range, life->seen);
}

struct lb_counter lb_cgroup_counter(const struct lb_evidence *evidence, lb_id container,
				    const char *name)
{
	lb_id id = lb_strings_find(&evidence->catalog->strings, name);
	const struct lb_counter *counters = evidence->counters.items;
	struct lb_counter best = {0};
	uint64_t best_rise = 0;

	/* The host may have one for each of several cgroups. */
	for (size_t at = LB_COUNT_BEFORE(evidence->counters.count, i,
					 counters[i].readings->container < container);
	     at < evidence->counters.count && counters[at].readings->container == container; at++) {
		const struct lb_counter *counter = &counters[at];
		const struct lb_counter_reading *first = counter->readings;

		if (first->name != id)
			continue;

		uint64_t rise = lb_sub_or_zero(first[counter->count - 1].value, first->value);

		if (!best.count || rise > best_rise) {
			best = *counter;
			best_rise = rise;
		}
	}
	return best;
}

double lb_counter_rise(struct lb_counter counter, struct lb_range range)
{
	double rise = 0;

	for (size_t i = 1; i < counter.count; i++) {
		const struct lb_counter_reading *now = &counter.readings[i], *before = now - 1;
		struct lb_range between = {before->time, now->time};

		rise += (double)lb_sub_or_zero(now->value, before->value) *
			lb_range_overlap(between, range) / (lb_range_length(between) ?: 1);
	}
	return rise;
}

uint64_t lb_counter_level(struct lb_counter counter, uint64_t time)
{
	size_t before = LB_COUNT_BEFORE(counter.count, i, counter.readings[i].time <= time);

	return counter.count ? counter.readings[lb_sub_or_zero(before, 1)].value : 0;
}

struct lb_wait_list lb_waits_of_thread(const struct lb_evidence *evidence, int32_t tid,
				       struct lb_range range)
{
	const struct lb_interval *all = evidence->waits.items;
	size_t first = LB_COUNT_BEFORE(
		evidence->waits.count, i,
		all[i].tid < tid || (all[i].tid == tid && all[i].range.until <= range.since));
	size_t end = LB_COUNT_BEFORE(
		evidence->waits.count, i,
		all[i].tid < tid || (all[i].tid == tid && all[i].range.since < range.until));

	return first < end ? (struct lb_wait_list){all + first, end - first}
			   : (struct lb_wait_list){0};
}

lb_id lb_far_end(const struct lb_evidence *evidence, lb_id peer, lb_id target)
{
	return peer ? lb_service_of(&evidence->services, peer)
		    : lb_map_get(&evidence->owner_of_address, target);
}

bool lb_has_tie(const struct lb_evidence *evidence, lb_id container, enum lb_tie tie, lb_id other)
{
	return lb_map_get(&evidence->ties, (uint64_t)container << 32 | other) & tie;
}

bool lb_sample_is_gc(const struct lb_evidence *evidence, size_t row)
{
	const struct lb_series *samples = &evidence->timeline.streams[LB_STREAM_CPU];

	return lb_series_get(samples, row, LB_COL_ACTIVITY) == LB_ACTIVITY_GC ||
	       evidence->traits[lb_series_get(samples, row, LB_COL_STACK)] & LB_IN_COLLECTOR;
}

double lb_cpu_time_of(const struct lb_evidence *evidence, lb_id container, struct lb_range range)
{
	struct lb_row_list rows =
		lb_samples_of(evidence, LB_STREAM_CPU, container, range.since, range.until);
	double time = 0;

	if (!evidence->rate_varies)
		return rows.count * evidence->sample_time;
	lb_vector_for_each(row, &rows)
		time += lb_time_of_sample(evidence, *row);
	return time;
}
