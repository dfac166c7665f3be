#include "resolve/perf_data_gaps.h"

#define MAX_CPUS 65536
/* These were left out on purpose, by perf record --filter. */
#define MISC_LOST_TO_BPF (1 << 15)

static struct lb_error *emit(struct lb_perf_gaps *gaps, const struct lb_gap *gap)
{
	struct lb_event event = lb_gap_event(gaps->catalog, gap);

	return lb_sink_put(gaps->sink, &event);
}

void lb_perf_gaps_see_sample(struct lb_perf_gaps *gaps, const struct lb_sample *sample)
{
	gaps->last_sample = sample->time;
	if (sample->cpu < MAX_CPUS && lb_vector_extend(&gaps->last_on_cpu, sample->cpu + 1))
		gaps->last_on_cpu.items[sample->cpu] = sample->time;
}

/* The record comes once there is room again, so the loss lies between the last sample and it. */
static struct lb_error *add_loss(struct lb_perf_gaps *gaps, uint64_t count, struct lb_gap gap)
{
	uint64_t since = gap.cpu < gaps->last_on_cpu.count ? gaps->last_on_cpu.items[gap.cpu] : 0;

	gap.range.since = LB_MIN(since ?: gaps->last_sample ?: UINT64_MAX, gap.range.until);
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
				  enum lb_stream stream)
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
		return add_loss(gaps, record->lost, gap);
	}
	if (record->misc & MISC_LOST_TO_BPF)
		return NULL;
	if (!record->time) {
		gaps->total += record->lost;
		return NULL;
	}
	gap.reason = "samples lost";
	return add_loss(gaps, record->lost, gap);
}

struct lb_error *lb_perf_gaps_finish(struct lb_perf_gaps *gaps, struct lb_range covered)
{
	lb_map_for_each(entry, &gaps->throttled)
		LB_TRY(emit(gaps, entry->pointer));
	if (gaps->total <= gaps->counted)
		return NULL;
	/* No record tells of a loss that lasted to the end. */
	return emit(gaps, &(struct lb_gap){LB_STREAM_COUNT,
					   {covered.until, covered.until},
					   "samples lost",
					   gaps->total - gaps->counted,
					   LB_ABSENT});
}

void lb_perf_gaps_release(struct lb_perf_gaps *gaps)
{
	lb_map_for_each(entry, &gaps->throttled)
		free(entry->pointer);
	lb_map_release(&gaps->throttled);
	lb_vector_release(&gaps->last_on_cpu);
}
