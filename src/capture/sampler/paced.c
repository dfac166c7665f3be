#include "capture/sampler/paced.h"

#include "base/clock.h"
#include "capture/processes/set_id.h"

#define FEWEST_RECORDS 60
#define LARGEST_RING (32 * LB_MIB)
#define LONGEST_COPY (16 * LB_KIB)
#define SHORTEST_COPY 512
#define OTHER_FIELDS_SIZE 512

static struct lb_error *on_sample(void *context, const struct lb_sample *sample)
{
	struct lb_paced *paced = context;
	struct lb_capture *capture = paced->capture;
	struct lb_event event = {.stream = paced->stream};

	if (paced->is_limited &&
	    !lb_rate_spend(&paced->limit, paced->ticked, LB_SAMPLE_COST, LB_SAMPLE_BURST) &&
	    !paced->paused_since && !lb_capture_is_paused(capture)) {
		paced->paused_since = lb_now();
		lb_sampler_pause(paced->sampler, true);
		paced->counted_before = paced->period ? lb_sampler_count(paced->sampler) : 0;
	}
	event.at[LB_COL_CODE_PAGE_SIZE] = sample->code_page_size;
	event.at[LB_COL_NAME] = lb_add_string(capture->catalog, paced->name);
	if (paced->stream == LB_STREAM_EVENT)
		event.at[LB_COL_VALUE] = sample->period;
	LB_TRY(paced->stream == LB_STREAM_FAULT || sample->address
		       ? lb_resolve_access(capture->resolver, sample, &event, &capture->emitter)
		       : lb_resolve_sample(capture->resolver, sample, &event, &capture->emitter));
	return paced->emitted ? paced->emitted(paced, sample, &event) : NULL;
}

/* There are such records only where the source has asked for `attr.task`. */
static struct lb_error *on_record(void *context, const struct lb_record *record)
{
	const struct lb_paced *paced = context;

	if (record->type != PERF_RECORD_EXIT || record->pid != record->tid)
		return NULL;
	return lb_report_if_set_id(paced->capture, paced->stream, record->pid, record->time);
}

static uint32_t copy_size(const struct lb_capture *capture, size_t burst)
{
	size_t ring = LB_MIN(LARGEST_RING, capture->ring_memory / 2);
	uint32_t size = LONGEST_COPY;

	while (size > SHORTEST_COPY && burst * (size + OTHER_FIELDS_SIZE) > ring)
		size /= 2;
	return LB_MIN(size, capture->settings->stack_size);
}

struct lb_error *lb_paced_add(struct lb_paced_set *set, struct lb_paced wanted,
			      struct perf_event_attr attr, size_t burst)
{
	struct lb_paced *paced = &set->items[set->count];
	struct lb_capture *capture = wanted.capture;

	*paced = wanted;

	struct lb_sampler_spec spec = {
		.stream = paced->stream,
		.attr = attr,
		.by_bpf = paced->by_bpf,
		.ring_records = LB_MAX(burst, FEWEST_RECORDS),
		.context = paced,
		.on_sample = on_sample,
		.on_record = on_record,
		.opened = &paced->sampler,
	};
	bool by_bpf = paced->by_bpf && capture->bpf;

	if (by_bpf)
		spec.ring_bytes = LB_MAX(lb_bpf_ring_size(burst), paced->least_ring);
	else
		spec.stack_size = copy_size(capture, spec.ring_records);
	if (paced->has_address)
		spec.attr.sample_type |=
			PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE;
	paced->is_limited = !attr.freq && !by_bpf;
	paced->period = paced->stream == LB_STREAM_FAULT ? attr.sample_period : 0;
	paced->ticked = lb_now();
	LB_TRY(lb_sampler_open(capture, &spec));
	set->count++;
	capture->meta->streams |= LB_STREAM_BIT(paced->stream);
	return NULL;
}

/* A paused ring drops samples, and its event goes on counting. */
static uint64_t samples_missed(const struct lb_paced *paced)
{
	uint64_t count =
		paced->period && paced->paused_since ? lb_sampler_count(paced->sampler) : 0;

	/* It falls when the event of a cgroup that has gone is closed. */
	return count && count >= paced->counted_before
		       ? (count - paced->counted_before) / paced->period
		       : LB_ABSENT;
}

static struct lb_event pause_as_gap(const struct lb_paced *paced, uint64_t until, uint64_t missed)
{
	struct lb_gap gap = {paced->stream,
			     {LB_MIN(paced->paused_since, until), until},
			     "too many events",
			     missed,
			     LB_ABSENT};

	return lb_gap_event(paced->capture->catalog, &gap);
}

static struct lb_error *end_pause(struct lb_paced *paced, uint64_t missed)
{
	if (!paced->paused_since)
		return NULL;

	struct lb_event gap = pause_as_gap(paced, lb_now(), missed);

	paced->paused_since = 0;
	return lb_capture_emit(paced->capture, &gap);
}

struct lb_error *lb_paced_tick(void *set, uint64_t now)
{
	lb_vector_for_each(paced, (struct lb_paced_set *)set) {
		uint64_t missed = samples_missed(paced);

		paced->ticked = now;
		if (paced->paused_since)
			lb_sampler_pause(paced->sampler, false);
		LB_TRY(end_pause(paced, missed));
	}
	return NULL;
}

struct lb_error *lb_paced_ongoing(void *set, uint64_t now, uint64_t min_duration,
				  struct lb_sink *sink)
{
	lb_vector_for_each(paced, (struct lb_paced_set *)set) {
		if (min_duration || !paced->paused_since)
			continue;

		struct lb_event gap = pause_as_gap(paced, now, samples_missed(paced));

		LB_TRY(lb_sink_put(sink, &gap));
	}
	return NULL;
}

/* The capture has paused, resumed or closed the rings itself, which ends a pause of ours. */
void lb_paced_pause(void *set, bool paused)
{
	lb_vector_for_each(paced, (struct lb_paced_set *)set)
		lb_note_error(&paced->capture->meta->notes, end_pause(paced, LB_ABSENT));
}

void lb_paced_close(void *set)
{
	lb_paced_pause(set, true);
	free(set);
}
