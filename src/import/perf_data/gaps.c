#include "import/perf_data/gaps.h"

#include "base/clock.h"

#define MAX_CPUS 65536
/* These were left out on purpose, by perf record --filter. */
#define MISC_LOST_TO_BPF (1 << 15)

static struct lb_error *emit(struct lb_perf_gaps *gaps, const struct lb_gap *gap)
{
	struct lb_event event = lb_gap_event(gaps->catalog, gap);

	return lb_sink_put(gaps->sink, &event);
}

void lb_perf_gaps_see_sample(struct lb_perf_gaps *gaps, const struct perf_event_attr *attr,
			     const struct lb_sample *sample)
{
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK)
		gaps->sample_interval = sample->period;
	else if (attr->freq && attr->sample_freq && !gaps->sample_interval)
		gaps->sample_interval = LB_SECOND / attr->sample_freq;
	gaps->last_sample = sample->time;
	if (sample->cpu < MAX_CPUS && lb_vector_extend(&gaps->last_on_cpu, sample->cpu + 1))
		gaps->last_on_cpu.items[sample->cpu] = sample->time;
}

/* The record comes once there is room again, so the loss lies between the last sample and it. */
static uint64_t start_of_loss(const struct lb_perf_gaps *gaps, const struct lb_gap *gap)
{
	uint64_t since = gap->cpu < gaps->last_on_cpu.count ? gaps->last_on_cpu.items[gap->cpu] : 0;

	return LB_MIN(since ?: gaps->last_sample ?: UINT64_MAX, gap->range.until);
}

static bool is_tracking(const struct perf_event_attr *attr)
{
	return attr->mmap || attr->mmap2 || attr->mmap_data || attr->comm || attr->task ||
	       attr->ksymbol;
}

static struct lb_error *note_lost_records(struct lb_perf_gaps *gaps, uint64_t count,
					  const struct lb_gap *gap)
{
	struct lb_range range = {start_of_loss(gaps, gap), gap->range.until};
	bool any_tracking = false;
	uint64_t busy;

	lb_vector_for_each(event, &gaps->header->events)
		any_tracking |= is_tracking(&event->attr);
	if (!count || !any_tracking || !gaps->losses)
		return NULL;
	/* The last sample may be of another ring. Then only the count tells how long it took. */
	if (gap->cpu == LB_ABSENT && !__builtin_mul_overflow(count, gaps->sample_interval, &busy))
		range.since = LB_MIN(range.since, lb_sub_or_zero(range.until, busy));
	return lb_vector_push(gaps->losses, range) ? NULL : lb_error_no_memory();
}

static struct lb_error *add_loss(struct lb_perf_gaps *gaps, uint64_t count, struct lb_gap gap)
{
	gap.range.since = start_of_loss(gaps, &gap);
	gap.count = count;
	gaps->counted += count;
	return count ? emit(gaps, &gap) : NULL;
}

static struct lb_error *end_throttling(struct lb_perf_gaps *gaps, uint64_t counter, uint64_t time)
{
	LB_AUTOFREE struct lb_gap *gap = lb_map_get_pointer(&gaps->throttled, counter);

	if (!gap)
		return NULL;
	lb_map_remove(&gaps->throttled, counter);
	gap->range.until = LB_MAX(gap->range.until, time);
	return emit(gaps, gap);
}

static struct lb_error *begin_throttling(struct lb_perf_gaps *gaps, uint64_t counter,
					 struct lb_gap gap)
{
	LB_TRY(end_throttling(gaps, counter, 0));

	struct lb_gap *kept = malloc(sizeof(*kept));

	if (!kept || !lb_map_put_pointer(&gaps->throttled, counter, kept)) {
		free(kept);
		return lb_error_no_memory();
	}
	*kept = gap;
	return NULL;
}

struct lb_error *lb_perf_gaps_add(struct lb_perf_gaps *gaps, const struct lb_record *record,
				  const struct perf_event_attr *attr, enum lb_stream stream)
{
	uint64_t time = record->time ?: gaps->last_sample;
	struct lb_gap gap = {stream,
			     {time, time},
			     "throttled by the kernel",
			     LB_ABSENT,
			     record->cpu == LB_NO_CPU ? LB_ABSENT : record->cpu};

	if (record->type == PERF_RECORD_THROTTLE)
		return begin_throttling(gaps, record->throttled_counter, gap);
	if (record->type == PERF_RECORD_UNTHROTTLE)
		return end_throttling(gaps, record->throttled_counter, time);
	if (record->type == PERF_RECORD_LOST) {
		/* All events share one ring. */
		gap.stream = LB_STREAM_COUNT;
		gap.reason = "ring full";
		gaps->ring_full += record->lost;
		LB_TRY(note_lost_records(gaps, record->lost, &gap));
		return add_loss(gaps, record->lost, gap);
	}
	if (record->misc & MISC_LOST_TO_BPF)
		return NULL;
	if (!record->time) {
		gaps->total += record->lost;
		gaps->total_of_tracking += is_tracking(attr) ? record->lost : 0;
		return NULL;
	}
	gap.reason = "samples lost";
	return add_loss(gaps, record->lost, gap);
}

static int compare_beginnings(const void *left, const void *right)
{
	const struct lb_range *a = left, *b = right;

	return LB_COMPARE(a->since, b->since);
}

struct lb_error *lb_perf_gaps_finish(struct lb_perf_gaps *gaps, struct lb_range covered)
{
	/* No record tells of a loss that lasted to the end. */
	struct lb_gap last = {LB_STREAM_COUNT,
			      {covered.until, covered.until},
			      "samples lost",
			      lb_sub_or_zero(gaps->total, gaps->counted),
			      LB_ABSENT};

	lb_map_for_each(entry, &gaps->throttled)
		LB_TRY(emit(gaps, entry->pointer));
	if (last.count)
		LB_TRY(emit(gaps, &last));
	if (!gaps->losses)
		return NULL;
	/* The kernel counts every lost record, of whatever type, against the event that made it. */
	if (!gaps->total_of_tracking && gaps->total >= gaps->ring_full) {
		gaps->losses->count = 0;
		return NULL;
	}
	last.range.until += last.range.until < UINT64_MAX;
	LB_TRY(note_lost_records(gaps, last.count, &last));
	lb_vector_sort(gaps->losses, compare_beginnings);
	return NULL;
}

void lb_perf_gaps_release(struct lb_perf_gaps *gaps)
{
	lb_map_for_each(entry, &gaps->throttled)
		free(entry->pointer);
	lb_map_release(&gaps->throttled);
	lb_vector_release(&gaps->last_on_cpu);
}
