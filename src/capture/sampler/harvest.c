#include "capture/sampler/harvest.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/prefetch.h"
#include "capture/processes/processes.h"
#include "resolve/files/binary_cache.h"

/* The queue's last part is kept for process records, whose loss would cost more. */
#define QUEUE_RESERVE (8 * LB_MIB)
/* A twin follows within a microsecond, unless its CPU is virtual and has been put aside. */
#define LATEST_TWIN (100 * LB_MILLISECOND)
#define MAX_FORESEEN 256
#define MOST_PREFETCHED 512

/* What the queue has of a sample that is still in its ring. */
struct left_sample {
	uint64_t position;
	uint32_t cpu;
	pid_t tid;
	size_t size;
};

/* One ring being read. */
struct reading {
	struct lb_sampler *sampler;
	unsigned cpu;
	void *copy; /* the record that awaits its verdict; NULL if there was no room */
	size_t copy_size;
	bool left_out; /* by the slowdown */
	bool is_twin;
	uint64_t twin[LB_TWIN_SIZE / sizeof(uint64_t)];
	void *queued; /* the sample before, in the queue; or NULL */
	size_t queued_size;
	uint64_t horizon;
	uint64_t leave_until; /* samples up to this time stay in the ring */
	bool is_left;
	uint64_t left_time;
	uint64_t oldest_time;
	uint64_t waiting_time; /* of the record that was left for the next read */
	size_t waiting_size;
	uint64_t dropped;
};

static struct lb_error *report_loss(struct lb_sampler *sampler, unsigned cpu, struct lb_range range,
				    const char *reason, uint64_t count)
{
	if (sampler->spec.on_loss)
		sampler->spec.on_loss(sampler->spec.context, range);
	return lb_capture_gap(sampler->capture,
			      &(struct lb_gap){sampler->spec.stream, range, reason, count, cpu});
}

static struct lb_error *handle_record(struct lb_sampler *sampler, const struct lb_record *record)
{
	if (record->cpu >= sampler->rings.cpu_count)
		return NULL;

	uint64_t *throttled_at = &sampler->cpus[record->cpu].throttled_at;
	struct lb_range range = {*throttled_at, record->time};

	switch (record->type) {
	case PERF_RECORD_LOST:
		/* An overwrite ring drops records only while we pause it, which we report. */
		return NULL;
	case PERF_RECORD_THROTTLE:
		*throttled_at = record->time;
		return NULL;
	case PERF_RECORD_UNTHROTTLE:
		*throttled_at = 0;
		return range.since ? report_loss(sampler, record->cpu, range,
						 "throttled by the kernel", LB_ABSENT)
				   : NULL;
	default:
		return sampler->spec.on_record
			       ? sampler->spec.on_record(sampler->spec.context, record)
			       : NULL;
	}
}

static struct lb_error *handle(void *context, const void *bytes, size_t size)
{
	struct lb_sampler *sampler = context;
	struct lb_sample sample;
	struct lb_record record;

	if (lb_record_type(bytes) != PERF_RECORD_SAMPLE)
		return lb_record_parse(&sampler->rings.attr, bytes, size, &record)
			       ? handle_record(sampler, &record)
			       : NULL;
	if (!lb_sample_parse(&sampler->rings.attr, bytes, size, &sample))
		return NULL;
	if (sampler->bpf.control) {
		lb_processes_see_namespace(sampler->capture->processes, &sample,
					   lb_bpf_sample_namespace(&sample));
		if (!lb_bpf_sample_unpack(&sampler->bpf, &sample))
			return NULL;
	}
	if (sampler->slowdown.factor && sample.cpu < sampler->rings.cpu_count)
		sample.period = sampler->slowdown.usual_period *
				lb_slowdown_at(&sampler->slowdown, sample.cpu, sample.time);
	return sampler->spec.on_sample(sampler->spec.context, &sample);
}

static lb_queue_handler handle_left;

/* NULL where the entry is of another kind. */
static const struct left_sample *left_sample_of(const struct lb_queue *queue,
						const struct lb_queue_entry *entry)
{
	return entry->handler == handle_left ? (const void *)(queue->space + entry->offset) : NULL;
}

/* As much of it as comes before the ring's end. The writer may be overwriting it. */
static struct lb_cursor view_of(const struct lb_sampler *sampler, const struct left_sample *left)
{
	const struct lb_kernel_ring *ring = &sampler->rings.cpus[left->cpu].ring;
	size_t offset = left->position & (ring->size - 1);

	return lb_cursor_over(ring->data + offset, LB_MIN(left->size, ring->size - offset));
}

static void prefetch_next(const struct lb_capture *capture)
{
	const struct lb_queue *queue = capture->queue;
	const struct lb_queue_entry *next = &queue->entries.items[queue->next];
	size_t ahead = LB_MIN(queue->entries.count - queue->next, LB_PREFETCHED_THREADS), count = 0;
	const struct left_sample *left;
	pid_t tids[LB_PREFETCHED_THREADS];

	for (size_t i = 0; i < ahead && queue->next % LB_PREFETCHED_THREADS == 0; i++)
		if ((left = left_sample_of(queue, &next[i])))
			tids[count++] = left->tid;
	lb_tasks_prefetch(capture->tasks, tids, count);
	if (ahead && (left = left_sample_of(queue, next))) {
		struct lb_cursor view = view_of(next->context, left);

		lb_prefetch(view.next, LB_MIN(lb_cursor_left(&view), MOST_PREFETCHED));
		__builtin_prefetch(
			((struct lb_sampler *)next->context)->rings.cpus[left->cpu].ring.head);
	}
}

static struct lb_error *handle_left(void *context, const void *item, size_t size)
{
	struct lb_sampler *sampler = context;
	const struct left_sample *left = item;
	_Alignas(LB_CACHE_LINE) uint8_t copy[LB_RING_MAX_RECORD];
	uint64_t time = sampler->capture->queue->position;

	if (lb_ring_copy_left_record(&sampler->rings.cpus[left->cpu].ring, left->position,
				     left->size, copy)) {
		prefetch_next(sampler->capture);
		return handle(sampler, copy, left->size);
	}
	if (!sampler->overwritten++)
		sampler->overwritten_in.since = time;
	sampler->overwritten_in.until = time;
	return NULL;
}

/* Only a guess: the process may yet map something else before the sample's turn. */
static void foresee_sample(const struct lb_sampler *sampler, const void *bytes, size_t size)
{
	struct lb_sample sample;

	if (lb_record_type(bytes) != PERF_RECORD_SAMPLE ||
	    !lb_sample_parse(&sampler->rings.attr, bytes, size, &sample) ||
	    (sampler->bpf.control && !lb_bpf_sample_unpack(&sampler->bpf, &sample)))
		return;

	const struct lb_process *process =
		lb_map_get_pointer(&sampler->capture->tasks->processes, sample.pid);
	const struct lb_mapping *mapping =
		process ? lb_mappings_find(process->code, sample.ip) : NULL;

	if (mapping)
		lb_file_expect(mapping->file, sample.ip - mapping->start + mapping->file_offset);
}

/* So that a parser is asked about many samples at once. */
static void foresee(void *context)
{
	const struct lb_queue *queue = context;
	size_t seen = 0;

	lb_vector_for_each(entry, &queue->entries) {
		const struct left_sample *left = left_sample_of(queue, entry);

		if ((!left && entry->handler != handle) || entry->time <= queue->position)
			continue;
		if (seen++ == MAX_FORESEEN)
			return;

		struct lb_cursor view =
			left ? view_of(entry->context, left)
			     : lb_cursor_over(queue->space + entry->offset, entry->size);

		foresee_sample(entry->context, view.next, lb_cursor_left(&view));
	}
}

/* See lb_header_is_wiped(). Without this, all that is older in the ring would be lost. */
static size_t measure_sample(struct lb_ring_reader *reader, const void *bytes, size_t available)
{
	const struct reading *reading = reader->context;
	const struct lb_sampler *sampler = reading->sampler;
	struct lb_sample sample;
	bool plausible = lb_sample_parse(&sampler->rings.attr, bytes, available, &sample) &&
			 lb_header_is_wiped(bytes) && sample.size % sizeof(uint64_t) == 0 &&
			 sample.cpu == reading->cpu &&
			 sample.time + LB_SECOND > sampler->cpus[reading->cpu].harvested_at &&
			 sample.time <= lb_now();

	return plausible ? sample.size : 0;
}

static bool is_twin(const struct lb_rings *rings, const void *bytes, size_t size)
{
	return size == LB_TWIN_SIZE && lb_has_twins(rings) &&
	       lb_record_type(bytes) == PERF_RECORD_SAMPLE;
}

static bool can_wait(struct lb_ring_reader *reader, const void *bytes, size_t size)
{
	struct reading *reading = reader->context;
	const struct lb_rings *rings = &reading->sampler->rings;

	if (lb_header_is_wiped(bytes) || is_twin(rings, bytes, size))
		return false;
	reading->waiting_size = size;
	reading->waiting_time = lb_record_time(&rings->attr, bytes, size);
	return reading->waiting_time > reading->horizon ||
	       (lb_has_twins(rings) && reader->at_newest &&
		reading->waiting_time + LATEST_TWIN > lb_now());
}

static bool is_left_out(struct reading *reading, const void *bytes, size_t size)
{
	struct lb_sampler *sampler = reading->sampler;

	if (!sampler->slowdown.by_subsampling)
		return false;

	bool wiped = lb_header_is_wiped(bytes);
	uint64_t time = wiped ? lb_now() : lb_record_time(&sampler->rings.attr, bytes, size);

	return (wiped || lb_record_type(bytes) == PERF_RECORD_SAMPLE) &&
	       !lb_slowdown_keeps(&sampler->slowdown, reading->cpu, time);
}

/* False where it must be copied now. */
static bool leave_record(struct lb_ring_reader *reader, const void *bytes, size_t size)
{
	struct reading *reading = reader->context;
	const struct perf_event_attr *attr = &reading->sampler->rings.attr;
	struct lb_cursor cursor = lb_cursor_over(bytes, size);

	if (!reading->leave_until || lb_record_type(bytes) != PERF_RECORD_SAMPLE)
		return false;
	reading->left_time = lb_record_time(attr, bytes, size);
	if (reading->left_time > reading->leave_until)
		return false;
	lb_cursor_take_array(&cursor,
			     1 + __builtin_popcountll(attr->sample_type &
						      (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)),
			     sizeof(uint64_t));
	*(struct left_sample *)reading->copy = (struct left_sample){
		reader->position, reading->cpu, (pid_t)(lb_cursor_u64(&cursor) >> 32), size};
	reading->copy_size = sizeof(struct left_sample);
	return true;
}

static void copy_record(struct lb_ring_reader *reader, const void *bytes, size_t size)
{
	struct reading *reading = reader->context;
	struct lb_sampler *sampler = reading->sampler;

	reading->is_twin = is_twin(&sampler->rings, bytes, size);
	if (reading->is_twin)
		memcpy(reading->twin, bytes, size);
	reading->left_out = reading->is_twin || is_left_out(reading, bytes, size);
	if (reading->left_out)
		return;
	reading->copy = lb_queue_reserve(sampler->capture->queue, size + QUEUE_RESERVE);
	reading->copy_size = size;
	if (!reading->copy || (reading->is_left = leave_record(reader, bytes, size)))
		return;
	if (!sampler->bpf.control &&
	    (lb_record_type(bytes) == PERF_RECORD_SAMPLE || lb_header_is_wiped(bytes)))
		reading->copy_size =
			lb_sample_compact(&sampler->rings.attr, bytes, size, reading->copy);
	else
		memcpy(reading->copy, bytes, size);
	if (reading->copy_size && lb_header_is_wiped(reading->copy))
		lb_sample_restore_header(&sampler->rings.attr, reading->copy, reading->copy_size);
}

static void queue_record(struct lb_ring_reader *reader, bool whole)
{
	struct reading *reading = reader->context;
	struct lb_sampler *sampler = reading->sampler;
	void *before = LB_STEAL(reading->queued);

	if (whole && reading->is_twin && before)
		lb_bpf_join_twin(&sampler->rings, reading->twin, before, reading->queued_size);
	if (!whole || reading->left_out)
		return;
	if (!reading->copy || !reading->copy_size) {
		reading->dropped++;
		return;
	}

	uint64_t time = reading->is_left ? reading->left_time
					 : lb_record_time(&sampler->rings.attr, reading->copy,
							  reading->copy_size);

	reading->oldest_time = LB_MIN(reading->oldest_time, time);
	lb_queue_commit(sampler->capture->queue, time, reading->copy_size,
			reading->is_left ? handle_left : handle, sampler);
	reading->queued = reading->copy;
	reading->queued_size = reading->copy_size;
}

/* Sets *lapped if the writer overtook us so often that nothing could be read. */
static struct lb_error *read_ring(struct lb_sampler *sampler, unsigned cpu, uint64_t horizon,
				  uint64_t leave_until, bool *lapped)
{
	struct lb_ring_reader *reader = &sampler->capture->reader;
	struct reading reading = {.sampler = sampler,
				  .cpu = cpu,
				  .horizon = horizon,
				  .leave_until = leave_until,
				  .oldest_time = UINT64_MAX};
	uint64_t since = sampler->cpus[cpu].harvested_at;

	reader->context = &reading;
	reader->record = copy_record;
	reader->verdict = queue_record;
	reader->measure = measure_sample;
	reader->can_wait = horizon != LB_FOREVER || lb_has_twins(&sampler->rings) ? can_wait : NULL;

	struct lb_ring_harvest got = lb_ring_read_backward(&sampler->rings.cpus[cpu].ring, reader);

	reader->context = NULL;
	*lapped = got.lost_bytes && !got.records && !got.stopped;
	if (got.records || got.stopped)
		sampler->record_size = got.records ? got.bytes / got.records : reading.waiting_size;
	if (got.stopped)
		reading.oldest_time = LB_MIN(reading.oldest_time, reading.waiting_time);
	if (reading.dropped)
		LB_TRY(report_loss(sampler, cpu, (struct lb_range){since, lb_now()},
				   "recorder overloaded", reading.dropped));
	if (!got.lost_bytes)
		return NULL;

	uint64_t typical = LB_MAX(sampler->record_size, sampler->rings.attr.sample_stack_user);
	uint64_t count = typical ? LB_MAX((got.lost_bytes + typical / 2) / typical, 1) : LB_ABSENT;
	uint64_t until = reading.oldest_time == UINT64_MAX ? lb_now() : reading.oldest_time;

	return report_loss(sampler, cpu, (struct lb_range){since, until}, "ring overrun", count);
}

static struct lb_error *read_paused(struct lb_sampler *sampler, unsigned cpu)
{
	struct lb_cpu_ring *ring = &sampler->rings.cpus[cpu];
	uint64_t start = lb_now();
	bool lapped;

	lb_cpu_ring_pause(ring, true);

	struct lb_error *error = read_ring(sampler, cpu, LB_FOREVER, 0, &lapped);

	lb_cpu_ring_pause(ring, sampler->rings.paused);
	return error ? error
		     : report_loss(sampler, cpu, (struct lb_range){start, lb_now()},
				   "paused to be read", LB_ABSENT);
}

uint64_t lb_sampler_look(struct lb_sampler *sampler)
{
	uint64_t bytes = 0;

	for (size_t cpu = 0; cpu < sampler->rings.cpu_count; cpu++)
		__builtin_prefetch(sampler->rings.cpus[cpu].ring.head);
	for (size_t cpu = 0; cpu < sampler->rings.cpu_count; cpu++) {
		const struct lb_kernel_ring *ring = &sampler->rings.cpus[cpu].ring;
		uint64_t unread = ring->data ? lb_ring_unread_backward(ring) : 0;

		sampler->cpus[cpu].has_news = unread;
		bytes += LB_MIN(unread, ring->size);
	}
	return bytes;
}

struct preview {
	struct reading reading;
	lb_record_weigher *weigh;
	void *context;
};

static void preview_record(struct lb_ring_reader *reader, const void *bytes, size_t size)
{
	const struct preview *preview = LB_CONTAINER_OF(reader->context, struct preview, reading);

	preview->weigh(preview->context,
		       lb_record_time(&preview->reading.sampler->rings.attr, bytes, size), size);
}

static void ignore_verdict(struct lb_ring_reader *reader, bool whole)
{
}

void lb_sampler_preview(struct lb_sampler *sampler, lb_record_weigher *weigh, void *context)
{
	struct lb_ring_reader *reader = &sampler->capture->reader;
	struct preview preview = {{sampler}, weigh, context};

	reader->context = &preview.reading;
	reader->record = preview_record;
	reader->verdict = ignore_verdict;
	reader->measure = measure_sample;
	reader->can_wait = NULL;
	for (unsigned cpu = 0; cpu < sampler->rings.cpu_count; cpu++) {
		struct lb_kernel_ring copy = sampler->rings.cpus[cpu].ring;

		preview.reading.cpu = cpu;
		if (sampler->cpus[cpu].has_news)
			lb_ring_read_backward(&copy, reader);
	}
	reader->context = NULL;
}

static void prefetch_rings(const struct lb_sampler *sampler, size_t first)
{
	const struct lb_kernel_ring *rings[LB_PREFETCHED_RINGS];
	size_t count = 0;

	for (size_t cpu = first; cpu < LB_MIN(first + LB_COUNT(rings), sampler->rings.cpu_count);
	     cpu++)
		if (sampler->cpus[cpu].has_news)
			rings[count++] = &sampler->rings.cpus[cpu].ring;
	lb_rings_prefetch_backward(rings, count);
}

static void set_left_bytes(struct lb_sampler *sampler, uint32_t bytes)
{
	sampler->bpf.control->cut_at += sampler->left_bytes - bytes;
	sampler->bpf.control->full_at += sampler->left_bytes - bytes;
	sampler->left_bytes = bytes;
}

/* False where the ring's samples cannot stay in it. */
static bool keep_room(struct lb_sampler *sampler, unsigned cpu)
{
	uint64_t unread = lb_ring_unread_backward(&sampler->rings.cpus[cpu].ring);

	if (!sampler->bpf.control || lb_has_twins(&sampler->rings) ||
	    unread >= sampler->bpf.control->wake_at)
		return false;
	if (unread > sampler->left_bytes)
		set_left_bytes(sampler, unread);
	return true;
}

struct lb_error *lb_sampler_end_harvest(struct lb_sampler *sampler)
{
	struct lb_gap gap = {sampler->spec.stream, sampler->overwritten_in, "ring overrun",
			     sampler->overwritten, LB_ABSENT};

	if (sampler->left_bytes)
		set_left_bytes(sampler, 0);
	if (!gap.count)
		return NULL;
	sampler->overwritten = 0;
	if (sampler->spec.on_loss)
		sampler->spec.on_loss(sampler->spec.context, gap.range);
	return lb_capture_gap(sampler->capture, &gap);
}

struct lb_error *lb_sampler_harvest(struct lb_sampler *sampler, uint64_t now, uint64_t horizon,
				    bool may_leave)
{
	struct lb_files *files = lb_resolver_files(sampler->capture->resolver);

	files->parsers.foresee = foresee;
	files->parsers.context = sampler->capture->queue;
	if (sampler->rings.wakeup == LB_WAKE_NEVER)
		lb_capture_harvest_by(sampler->capture,
				      now + lb_clock_safe_interval(&sampler->rings));
	/* Before the reading, so that the programs never take a ring for emptier than it is. */
	if (sampler->bpf.control && horizon >= now) {
		sampler->bpf.control->has_woken = false;
		sampler->bpf.control->harvests++;
	}
	for (unsigned cpu = 0; cpu < sampler->rings.cpu_count; cpu++) {
		bool lapped = false;

		if (cpu % LB_PREFETCHED_RINGS == 0)
			prefetch_rings(sampler, cpu);
		if (sampler->cpus[cpu].has_news)
			LB_TRY(read_ring(sampler, cpu, horizon,
					 may_leave && keep_room(sampler, cpu) ? now : 0, &lapped));
		if (lapped)
			LB_TRY(read_paused(sampler, cpu));
		sampler->cpus[cpu].harvested_at = LB_MIN(now, horizon);
	}
	return NULL;
}
