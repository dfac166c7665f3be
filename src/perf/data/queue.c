#include "perf/data/queue.h"

#include "base/collections/search.h"
#include "perf/record.h"

#define FETCHED_SIZE 512

typedef struct lb_waiting_record waiting_record;

static const waiting_record *end_of_run(const waiting_record *start, const waiting_record *end)
{
	const waiting_record *next = start + (start < end);

	while (next < end && next[-1].time <= next->time)
		next++;
	return next;
}

static void merge(const waiting_record *left, const waiting_record *middle,
		  const waiting_record *end, waiting_record *out)
{
	const waiting_record *right = middle;

	while (left < middle && right < end)
		*out++ = right->time < left->time ? *right++ : *left++;
	memcpy(mempcpy(out, left, (middle - left) * sizeof(*out)), right,
	       (end - right) * sizeof(*out));
}

/*
 * Each CPU's records come in order already, so merging those runs takes a pass or two. Equal times
 * keep their order. `scratch` is only for its memory. False without memory.
 */
static bool sort_by_time(lb_waiting_records *records, lb_waiting_records *scratch)
{
	while (records->count > 1) {
		const waiting_record *first = records->items, *end = first + records->count;
		const waiting_record *start = first, *middle = end_of_run(first, end);

		if (middle == end)
			break;
		if (!lb_vector_reserve(scratch, records->count))
			return false;
		while (start < end) {
			const waiting_record *after = end_of_run(middle, end);

			merge(start, middle, after, scratch->items + (start - first));
			start = after;
			middle = end_of_run(start, end);
		}

		lb_waiting_records merged = {scratch->items, records->count, scratch->capacity};

		*scratch = *records;
		*records = merged;
	}
	return true;
}

/* A record has left the cache while it waited. A stack copy's length comes at its far end. */
static void prefetch(const uint8_t *bytes, size_t size)
{
	for (size_t done = 0; done < LB_MIN(size, FETCHED_SIZE); done += LB_CACHE_LINE)
		__builtin_prefetch(bytes + done);
	__builtin_prefetch(bytes + size - 1);
}

/* Hands over some of the `left` records, and says how many it has dealt with. */
static struct lb_error *hand_over(struct lb_data_queue *queue,
				  const struct lb_waiting_record *waiting, size_t left,
				  size_t *count)
{
	struct lb_perf_record batch[LB_PERF_BATCH];

	for (*count = 0; *count < LB_MIN(left, LB_PERF_BATCH); waiting++) {
		const struct lb_data_block *block = waiting->block;
		struct lb_perf_record *record = &batch[(*count)++];

		*record =
			(struct lb_perf_record){NULL, waiting->size, waiting->event, waiting->time,
						lb_data_block_offset(block, waiting->position)};
		if (block->bytes)
			record->bytes = block->bytes + waiting->position;
		else
			LB_TRY(lb_data_block_fetch(queue->blocks, block, waiting->position,
						   waiting->size, &record->bytes));
		record->is_sample = waiting->is_sample;
		/* The texts in other records must keep the ends that they are found to have. */
		if (block->bytes && block->viewed && !record->is_sample)
			record->bytes = memcpy(queue->blocks->fetched, record->bytes, record->size);
		/* There is room for one there, so it ends the batch. */
		if (record->bytes == queue->blocks->fetched)
			break;
		prefetch(record->bytes, record->size);
	}
	return queue->reader->take(queue->reader, batch, *count);
}

static struct lb_error *hand_over_until(struct lb_data_queue *queue, uint64_t time)
{
	lb_waiting_records *waiting = &queue->waiting;
	struct lb_error *error = NULL;
	size_t done = 0, count;

	if (!sort_by_time(waiting, &queue->scratch))
		return lb_error_no_memory();

	size_t due = LB_COUNT_BEFORE(waiting->count, i, waiting->items[i].time <= time);

	while (!error && done < due) {
		error = hand_over(queue, waiting->items + done, due - done, &count);
		while (count--)
			lb_data_block_drop(queue->blocks, waiting->items[done++].block);
	}
	waiting->count -= done;
	if (done)
		memmove(waiting->items, waiting->items + done,
			waiting->count * sizeof(*waiting->items));
	return error;
}

struct lb_error *lb_data_queue_end_round(struct lb_data_queue *queue)
{
	uint64_t safe_time = queue->safe_time;

	queue->safe_time = queue->newest_time;
	return queue->reader->header.context_comes_last ? NULL : hand_over_until(queue, safe_time);
}

/* A record without a time keeps its place in the input. */
static uint64_t time_of(struct lb_data_queue *queue, const struct perf_event_attr *attr,
			const uint8_t *bytes, struct perf_event_header header)
{
	/* Ids are never reused, and a sample on another CPU may need this one at once. */
	if (header.type == PERF_RECORD_CGROUP)
		return 0;
	if (!(attr->sample_type & PERF_SAMPLE_TIME) ||
	    (header.type != PERF_RECORD_SAMPLE && !attr->sample_id_all))
		return queue->last_time;

	uint64_t time = lb_record_time(attr, bytes, header.size);

	if (time == UINT64_MAX)
		return 0;
	queue->last_time = time;
	queue->newest_time = LB_MAX(queue->newest_time, time);
	return time;
}

bool lb_data_queue_add(struct lb_data_queue *queue, struct lb_data_block *block, size_t position,
		       struct perf_event_header header, size_t event)
{
	const struct perf_event_attr *attr = &queue->reader->header.events.items[event].attr;
	struct lb_waiting_record record = {
		.time = time_of(queue, attr, block->bytes + position, header),
		.block = block,
		.position = position,
		.is_sample = header.type == PERF_RECORD_SAMPLE,
		.size = header.size,
		.event = event,
	};

	if (!lb_vector_push(&queue->waiting, record))
		return false;
	block->users++;
	return true;
}

struct lb_error *lb_data_queue_finish(struct lb_data_queue *queue)
{
	return hand_over_until(queue, UINT64_MAX);
}

void lb_data_queue_release(struct lb_data_queue *queue)
{
	lb_vector_for_each(record, &queue->waiting)
		lb_data_block_drop(queue->blocks, record->block);
	lb_vector_release(&queue->waiting);
	lb_vector_release(&queue->scratch);
}
