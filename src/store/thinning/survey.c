#include "store/thinning/survey.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/collections/buffer.h"
#include "model/incident.h"
#include "model/resolution.h"
#include "model/tenant.h"

#define MAX_TENANTS 1024 /* any more share the last one's place */
#define MAX_SITES 16384
#define SLOTS_PER_WINDOW 300
#define MAX_SLOTS 65536 /* of a snapshot; beyond that they are longer than a second */
#define VOTE_SLOTS (1 << 18)
#define MAX_VOTES 0xfffffu
#define FEW_OCCASIONS 4
#define FEW_FAILURES 64
#define USUAL_SHARE 0.9
/* How much makes one count of a signal. */
#define WAITING_PER_COUNT (20 * LB_MILLISECOND)
#define BYTES_PER_COUNT LB_MIB

static struct lb_thin_tenant *tenant_with(struct lb_survey *survey, uint64_t key, uint32_t *place)
{
	*place = lb_map_get(&survey->tenant_of_key, key);
	if (!*place && survey->tenants.count < MAX_TENANTS) {
		struct lb_thin_tenant *tenant = calloc(1, sizeof(*tenant));

		if (!tenant || !lb_vector_push(&survey->tenants, tenant)) {
			free(tenant);
			return NULL;
		}
		tenant->key = key;
		if (!lb_map_put(&survey->tenant_of_key, key, survey->tenants.count))
			return NULL;
	}
	*place = *place ?: survey->tenants.count;
	return survey->tenants.items[*place - 1];
}

/* NULL without memory. */
static struct lb_thin_tenant *tenant_of(struct lb_survey *survey, lb_id task)
{
	const struct lb_catalog *catalog = &survey->inputs->catalog;
	struct lb_row_memo *memo = lb_row_memo(survey->inputs, LB_TABLE_TASK, task);

	if (memo->tenant)
		return survey->tenants.items[memo->tenant - 1];

	return tenant_with(survey, lb_stored_tenant(catalog, lb_get_task(catalog, task)->container),
			   &memo->tenant);
}

static bool tells_sites_apart(enum lb_stream stream, enum lb_column column)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[stream];

	switch (schema->thinning) {
	case LB_THIN_SAMPLES:
		return column == LB_COL_NAME && schema->mixes_names;
	case LB_THIN_LASTING:
		return column == LB_COL_NAME || column == LB_COL_STACK || column == LB_COL_STATE ||
		       column == LB_COL_MARK_KIND;
	case LB_THIN_SUMS:
		return lb_column_schemas[column].type == LB_TYPE_CHOICE || column == LB_COL_NAME ||
		       column == LB_COL_DEVICE || column == LB_COL_TARGET ||
		       column == LB_COL_STATUS || column == LB_COL_SIGNAL;
	case LB_THIN_CENSUSES:
		return column == LB_COL_TASK || (column && column == schema->identity);
	case LB_THIN_READINGS:
		return column == LB_COL_NAME;
	default:
		return false;
	}
}

static void make_recipe(struct lb_site_recipe *recipe, enum lb_stream stream)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[stream];

	for (size_t i = 0; i < schema->column_count; i++) {
		enum lb_column column = schema->columns[i];

		if (tells_sites_apart(stream, column))
			recipe->columns[recipe->count++] = column;
		if (column == LB_COL_DURATION || column == LB_COL_LIFETIME ||
		    column == LB_COL_LONGEST)
			recipe->length = column;
	}
}

static uint64_t site_key(struct lb_survey *survey, const struct lb_event *event)
{
	const struct lb_site_recipe *recipe = &survey->recipes[event->stream];
	const struct lb_task *task = lb_get_task(&survey->inputs->catalog, event->at[LB_COL_TASK]);
	uint64_t key = lb_hash_pair(
		event->stream, lb_fingerprint(survey->inputs, LB_TABLE_CONTAINER, task->container));

	for (size_t i = 0; i < recipe->count; i++) {
		enum lb_column column = recipe->columns[i];
		const struct lb_column_schema *schema = &lb_column_schemas[column];
		uint64_t value = event->at[column];

		/* A thread can lose its CPU anywhere. */
		if (column == LB_COL_STACK && event->at[LB_COL_STATE] == LB_WAIT_RUNNABLE)
			continue;
		if (column == LB_COL_STACK)
			lb_snapshot_resolve_stack(survey->inputs->snapshot, &value);
		if (schema->type == LB_TYPE_REFERENCE)
			value = lb_fingerprint(survey->inputs, schema->target, value);
		key = lb_hash_pair(key, value);
	}
	return key;
}

static struct lb_site *add_site(struct lb_survey *survey, uint64_t key)
{
	struct lb_site *site = lb_map_get_or_add(&survey->sites, key, sizeof(*site));

	if (site)
		site->key = key;
	return site;
}

/* NULL without memory. */
static struct lb_site *site_of(struct lb_survey *survey, struct lb_thin_tenant *tenant,
			       const struct lb_event *event, bool may_add)
{
	struct lb_site **plain = &tenant->plain_sites[event->stream];

	if (survey->recipes[event->stream].count) {
		uint64_t key = site_key(survey, event);
		struct lb_site *site = lb_map_get_pointer(&survey->sites, key);

		if (site)
			return site;
		if (may_add && lb_shares_admit(&survey->site_shares, tenant->key, 1))
			return add_site(survey, key);
	}
	if (!*plain)
		*plain = add_site(survey, lb_hash_pair(tenant->key, event->stream));
	return *plain;
}

static uint64_t container_stratum(struct lb_survey *survey, const struct lb_site *site,
				  const struct lb_event *event)
{
	lb_id container = lb_get_task(&survey->inputs->catalog, event->at[LB_COL_TASK])->container;

	return lb_hash_pair(site->key,
			    lb_fingerprint(survey->inputs, LB_TABLE_CONTAINER, container));
}

/* Strata that share a slot take votes from each other, so a count is never too high. */
static void vote(struct lb_survey *survey, uint64_t stratum)
{
	uint32_t *slot = &survey->votes[stratum % VOTE_SLOTS], tag = (stratum >> 32) & ~MAX_VOTES;

	if (!(*slot & MAX_VOTES))
		*slot = tag + 1;
	else if ((*slot & ~MAX_VOTES) != tag)
		--*slot;
	else if ((*slot & MAX_VOTES) < MAX_VOTES)
		++*slot;
}

uint64_t lb_survey_stratum(struct lb_survey *survey, const struct lb_site *site,
			   const struct lb_event *event, double least)
{
	uint64_t shared = container_stratum(survey, site, event);

	if (lb_stream_schemas[event->stream].thinning != LB_THIN_SAMPLES)
		return shared;

	uint64_t own = lb_hash_pair(shared, lb_thin_inputs_function(survey->inputs, event));
	uint32_t slot = survey->votes[own % VOTE_SLOTS], tag = (own >> 32) & ~MAX_VOTES;

	return (slot & ~MAX_VOTES) == tag && (slot & MAX_VOTES) >= least ? own : shared;
}

static bool is_death_or_trigger(const struct lb_survey *survey, const struct lb_event *event)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[event->stream];

	if (schema->thinning != LB_THIN_SAMPLES || !schema->mixes_names)
		return event->at[LB_COL_MARK_KIND] == LB_MARK_TRIGGER;

	const char *name = lb_get_string(&survey->inputs->catalog, event->at[LB_COL_NAME]);

	return strcmp(name, LB_EVENT_CRASH) == 0 || strcmp(name, LB_EVENT_OOM) == 0;
}

static uint64_t length_of(const struct lb_survey *survey, const struct lb_event *event)
{
	enum lb_column column = survey->recipes[event->stream].length;

	return column && event->at[column] != LB_ABSENT ? event->at[column] : 0;
}

static void count_at_site(struct lb_site *site, const struct lb_event *event, uint64_t length)
{
	uint64_t end = lb_event_end(event), weight = lb_thin_weight(event);
	uint64_t count = LB_MIN(event->at[LB_COL_STANDS_FOR] ?: 1, UINT16_MAX);

	if (!site->events || end / LB_SECOND != site->latest / LB_SECOND)
		site->occasions += count;
	site->earliest = site->events ? LB_MIN(site->earliest, end) : end;
	site->least_weight = site->events++ ? LB_MIN(site->least_weight, weight) : weight;
	site->weight += weight;
	site->operations += event->at[LB_COL_OPERATIONS];
	site->latency += event->at[LB_COL_LATENCY];
	site->latest = LB_MAX(site->latest, end);
	if (length)
		site->lengths[63 - __builtin_clzll(length)] += count;
}

static size_t slot_at(const struct lb_survey *survey, uint64_t time)
{
	size_t slot = lb_sub_or_zero(time, survey->window.since) / survey->slot_length;

	return LB_MIN(slot, survey->slot_count - 1);
}

/* A sleep for anything but a lock may be idleness, which says nothing. */
static void count_waiting(const struct lb_survey *survey, float (*slots)[LB_SIGNALS],
			  const struct lb_event *event)
{
	if (event->at[LB_COL_STATE] == LB_WAIT_SLEEPING &&
	    event->at[LB_COL_TARGET_KIND] != LB_TARGET_LOCK)
		return;

	size_t first = slot_at(survey, event->at[LB_COL_TIME]);
	size_t last = slot_at(survey, lb_event_end(event));
	float each = (float)lb_thin_weight(event) / WAITING_PER_COUNT / (last - first + 1);

	for (size_t slot = first; slot <= last; slot++)
		slots[slot][event->stream] += each;
}

static void count_in_signals(struct lb_survey *survey, float (*slots)[LB_SIGNALS],
			     const struct lb_event *event)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[event->stream];
	float *signals = slots[slot_at(survey, event->at[LB_COL_TIME])];

	if (schema->thinning == LB_THIN_LASTING)
		count_waiting(survey, slots, event);
	else if (schema->thinning == LB_THIN_SAMPLES)
		signals[event->stream]++;
	else if (schema->thinning == LB_THIN_SUMS)
		signals[event->stream] += (float)lb_thin_weight(event) /
					  (schema->weighs == LB_WEIGHS_BYTES ? BYTES_PER_COUNT : 1);
	if (schema->weighs == LB_WEIGHS_CPU_TIME)
		signals[LB_STREAM_COUNT +
			lb_thin_inputs_function(survey->inputs, event) % LB_FUNCTION_SIGNALS]++;
}

static struct lb_error *survey_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_survey *survey = LB_CONTAINER_OF(sink, struct lb_survey, sink);
	uint64_t end = lb_event_end(event);

	if (!lb_range_holds(survey->ends, end))
		return NULL;

	struct lb_thin_tenant *tenant = tenant_of(survey, event->at[LB_COL_TASK]);
	struct lb_site *site = tenant ? site_of(survey, tenant, event, true) : NULL;

	if (!site)
		return lb_error_no_memory();
	tenant->events[event->stream]++;
	/* An empty census ends a process, whose last real one must stay too. */
	if (!lb_stream_schemas[event->stream].is_census || event->at[LB_COL_WEIGHT])
		count_at_site(site, event, length_of(survey, event));
	if (lb_stream_schemas[event->stream].thinning == LB_THIN_SAMPLES)
		vote(survey, lb_hash_pair(container_stratum(survey, site, event),
					  lb_thin_inputs_function(survey->inputs, event)));
	if (is_death_or_trigger(survey, event))
		lb_changes_mark(&tenant->changes, (struct lb_range){end, end}, LB_SCORE_OF_DEATH);
	if (!survey->slot_count)
		return NULL;
	if (!tenant->slots && !(tenant->slots = calloc(survey->slot_count, sizeof(*tenant->slots))))
		return lb_error_no_memory();
	count_in_signals(survey, tenant->slots, event);
	return NULL;
}

static struct lb_error *survey_window(struct lb_survey *survey)
{
	LB_TRY(lb_thin_inputs_scan(survey->inputs, LB_ALL_STREAMS, survey->ends, false,
				   &survey->sink));
	lb_vector_for_each(each, &survey->tenants) {
		struct lb_thin_tenant *tenant = *each;

		if (tenant->slots)
			lb_changes_watch(&tenant->changes,
					 (const float(*)[LB_SIGNALS])tenant->slots,
					 survey->slot_count, survey->window);
		free(LB_STEAL(tenant->slots));
	}
	return NULL;
}

static struct lb_error *recall_stretches(struct lb_survey *survey, const struct lb_meta *meta)
{
	const char *text = lb_meta_get(meta, LB_WHOLE_PROPERTY);

	for (struct lb_whole_stretch stretch; lb_whole_stretch_take(&text, &stretch);) {
		uint32_t place;
		struct lb_thin_tenant *tenant = tenant_with(survey, stretch.tenant, &place);

		if (!tenant)
			return lb_error_no_memory();
		lb_changes_add(&tenant->changes, (struct lb_stretch){stretch.range, stretch.score});
	}
	return NULL;
}

struct lb_error *lb_survey_describe(const struct lb_survey *survey, struct lb_meta *meta)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};

	lb_vector_for_each(tenant, &survey->tenants) {
		for (size_t i = 0; i < (*tenant)->changes.count; i++) {
			const struct lb_stretch *stretch = &(*tenant)->changes.stretches[i];

			lb_buffer_printf(&text, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %.0f;",
					 (*tenant)->key, stretch->range.since, stretch->range.until,
					 stretch->score);
		}
	}

	const char *all = lb_buffer_text(&text);

	if (text.failed)
		return lb_error_no_memory();
	return *all ? lb_meta_set(meta, LB_WHOLE_PROPERTY, "%s", all) : NULL;
}

struct visit {
	struct lb_survey *survey;
	uint64_t events[LB_STREAM_COUNT], bytes[LB_STREAM_COUNT];
};

/* Time is taken in windows, so that a long snapshot needs no more slots than a short one. */
static struct lb_error *survey_snapshot(void *context)
{
	struct visit *visit = context;
	struct lb_survey *survey = visit->survey;
	const struct lb_meta *meta = lb_snapshot_meta(survey->inputs->snapshot);
	uint64_t since = meta->covered.since, length = lb_range_length(meta->covered);
	size_t slots = LB_MIN(length / LB_SECOND + (length % LB_SECOND > LB_SECOND / 2), MAX_SLOTS);

	lb_snapshot_add_up_events(survey->inputs->snapshot, visit->events, visit->bytes);
	/* Thinned events no longer show what changed, so the file says. */
	if (!slots || lb_meta_get(meta, LB_THINNED_PROPERTY)) {
		survey->slot_count = 0;
		survey->ends = LB_ALL_TIME;
		LB_TRY(recall_stretches(survey, meta));
		return survey_window(survey);
	}
	for (size_t first = 0, end; first < slots; first = end) {
		end = LB_MIN(first + SLOTS_PER_WINDOW, slots);
		survey->slot_count = end - first;
		survey->slot_length = length / slots;
		survey->window = (struct lb_range){since + length / slots * first,
						   since + length / slots * end};
		survey->ends = (struct lb_range){first ? survey->window.since + 1 : 0,
						 end < slots ? survey->window.until : UINT64_MAX};
		LB_TRY(survey_window(survey));
	}
	return NULL;
}

static void settle_site(struct lb_site *site)
{
	double all = 0, shorter = 0;
	size_t bit = 0;

	for (size_t i = 0; i < LB_COUNT(site->lengths); i++)
		all += site->lengths[i];
	while (bit < 61 && (shorter += site->lengths[bit]) < USUAL_SHARE * all)
		bit++;
	/* From two to four times the length that nine in ten stay under. */
	site->usual_length = (uint64_t)4 << bit;
}

static double size_of_rows(const struct lb_survey *survey, const struct visit *visit)
{
	uint64_t bytes = lb_thin_inputs_size(survey->inputs), events = 1;

	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		bytes = lb_sub_or_zero(bytes, visit->bytes[stream]);
		events += lb_stream_has(stream, LB_COL_STACK) ? visit->events[stream] : 0;
	}
	return (double)bytes / events;
}

static void mark_triggers(struct lb_survey *survey, const struct lb_meta *meta)
{
	char *triggers = (char *)(lb_meta_get(meta, LB_TRIGGERS_PROPERTY) ?: "");

	for (uint64_t time; (time = strtoull(triggers, &triggers, 10));) {
		struct lb_range moment = {time, time};

		if (!lb_ranges_overlap(lb_changes_around(moment), survey->covered))
			continue;
		lb_vector_for_each(tenant, &survey->tenants)
			lb_changes_mark(&(*tenant)->changes, moment, LB_SCORE_OF_TRIGGER);
	}
}

static struct lb_error *mark_neighbours_triggers(void *context)
{
	struct lb_survey *survey = context;

	mark_triggers(survey, lb_snapshot_meta(survey->inputs->snapshot));
	return NULL;
}

struct lb_error *lb_survey_run(struct lb_survey *survey, const struct lb_meta *joined)
{
	struct visit visit = {survey};

	if (!(survey->votes = calloc(VOTE_SLOTS, sizeof(*survey->votes))))
		return lb_error_no_memory();
	survey->sink.accept = survey_event;
	survey->site_shares.bound = MAX_SITES;
	survey->covered = joined->covered;
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		make_recipe(&survey->recipes[stream], stream);
	LB_TRY(lb_thin_inputs_walk(survey->inputs, NULL, survey_snapshot, &visit));
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		survey->event_size[stream] =
			(double)visit.bytes[stream] / LB_MAX(visit.events[stream], 1);
	survey->row_size = size_of_rows(survey, &visit);
	lb_map_for_each(entry, &survey->sites)
		settle_site(entry->pointer);
	mark_triggers(survey, joined);
	return lb_thin_inputs_walk_neighbours(survey->inputs, mark_neighbours_triggers, survey);
}

static bool is_failure(uint64_t status_or_signal)
{
	return status_or_signal && status_or_signal != LB_ABSENT;
}

static bool has_failed(const struct lb_event *event)
{
	return is_failure(event->at[LB_COL_STATUS]) || is_failure(event->at[LB_COL_SIGNAL]);
}

static bool is_unusual(const struct lb_survey *survey, const struct lb_site *site,
		       const struct lb_event *event)
{
	if (lb_stream_schemas[event->stream].thinning == LB_THIN_CENSUSES)
		return event->at[LB_COL_TIME] >= site->latest ||
		       (lb_stream_schemas[event->stream].is_census && !event->at[LB_COL_WEIGHT]);
	if (event->at[LB_COL_STANDS_FOR] > 1 || lb_stream_schemas[event->stream].is_readings)
		return false;
	return (site->occasions <= FEW_OCCASIONS && survey->recipes[event->stream].count) ||
	       length_of(survey, event) > site->usual_length || has_failed(event);
}

struct lb_error *lb_survey_judge(struct lb_survey *survey, const struct lb_event *event,
				 struct lb_verdict *verdict)
{
	struct lb_thin_tenant *tenant = tenant_of(survey, event->at[LB_COL_TASK]);
	const struct lb_site *site = tenant ? site_of(survey, tenant, event, false) : NULL;
	uint64_t since = event->at[LB_COL_TIME], until = lb_event_end(event);

	if (!site)
		return lb_error_no_memory();
	*verdict = (struct lb_verdict){tenant, site, event->stream};
	if (lb_stream_schemas[event->stream].thinning == LB_THIN_LAST ||
	    is_death_or_trigger(survey, event))
		verdict->kind = LB_CLASS_VITAL;
	else if (has_failed(event) && site->events <= FEW_FAILURES)
		verdict->kind = LB_CLASS_FAILED;
	else if (is_unusual(survey, site, event))
		verdict->kind = LB_CLASS_UNUSUAL;
	else if (event->at[LB_COL_ONGOING] || (since < survey->covered.since && until > since))
		verdict->kind = LB_CLASS_AT_EDGE;
	else if (lb_changes_meet(&tenant->changes, until) ||
		 (until > since && lb_changes_meet(&tenant->changes, since)))
		verdict->kind = LB_CLASS_IN_STRETCH;
	return NULL;
}

void lb_survey_release(struct lb_survey *survey)
{
	lb_vector_for_each(tenant, &survey->tenants) {
		free((*tenant)->slots);
		free(*tenant);
	}
	lb_vector_release(&survey->tenants);
	lb_map_release(&survey->tenant_of_key);
	lb_map_release_all(&survey->sites);
	free(survey->votes);
	lb_shares_release(&survey->site_shares);
}
