#include "store/history/stream_ring.h"

#include "base/units.h"
#include "model/tenant.h"

/* These bound the heap that a stream ring takes in a storm. */
#define MAX_WAITING_BYTES (32 * LB_KIB)
#define USUAL_DICTIONARY_MEMORY (1536 * LB_KIB)
#define MAX_DICTIONARY_MEMORY (8 * LB_MIB)
#define USUAL_LARGEST_RING (20 * LB_MIB)
#define SMALL_DICTIONARY_MEMORY (128 * LB_KIB)
#define TYPICAL_VALUE_SIZE 2
/* The least number of each that a full ring holds. */
#define SEGMENTS_PER_RING 8
#define CHUNKS_PER_RING 16

void lb_stream_ring_init(struct lb_stream_ring *ring, struct lb_ring_writer *writer,
			 enum lb_stream stream, const struct lb_catalog *source)
{
	*ring = (struct lb_stream_ring){.writer = writer, .batch.stream = stream};
	lb_encoder_init(&ring->encoder, source);
}

void lb_stream_ring_release(struct lb_stream_ring *ring)
{
	lb_tail_ring_release(&ring->tail);
	lb_encoder_release(&ring->encoder);
	lb_batch_release(&ring->batch);
	lb_vector_for_each(segment, &ring->segments)
		lb_shares_release(&segment->parts);
	lb_vector_release(&ring->segments);
	lb_shares_release(&ring->waiting);
	lb_vector_release(&ring->tenants);
}

static void lose(struct lb_stream_ring *ring, struct lb_range range, uint64_t count)
{
	struct lb_loss *loss = &ring->state.loss;

	loss->range = loss->count ? lb_range_join(loss->range, range) : range;
	loss->count += count;
}

struct lb_gap lb_loss_gap(enum lb_stream stream, struct lb_loss loss)
{
	return (struct lb_gap){stream, loss.range, "history write failed", loss.count, LB_ABSENT};
}

/* Working it out takes four misses of the cache, one after another. */
static lb_tenant_id tenant_of(struct lb_stream_ring *ring, lb_id task)
{
	if (task < ring->tenants.count && ring->tenants.items[task])
		return ring->tenants.items[task];

	lb_tenant_id tenant = lb_task_tenant(&ring->encoder.dictionary, task);

	if (lb_vector_extend(&ring->tenants, (size_t)task + 1))
		ring->tenants.items[task] = tenant;
	return tenant;
}

/* The first to use a name pays for it. Without memory the shares are only less exact. */
static void add(struct lb_stream_ring *ring, struct lb_translator *translator,
		struct lb_event event)
{
	lb_translate_event(translator, &event);
	if (!lb_batch_add(&ring->batch, &event)) {
		lose(ring, lb_event_range(&event), 1);
		return;
	}

	size_t waiting =
		ring->batch.values.count * TYPICAL_VALUE_SIZE + lb_encoder_backlog(&ring->encoder);

	lb_shares_take(&ring->waiting, tenant_of(ring, event.at[LB_COL_TASK]),
		       lb_sub_or_zero(waiting, ring->counted));
	ring->counted = waiting;
}

void lb_stream_ring_add(struct lb_stream_ring *ring, const struct lb_event *event)
{
	add(ring, &ring->encoder.translator, *event);
}

void lb_stream_ring_carry(struct lb_stream_ring *ring, struct lb_translator *translator,
			  const struct lb_event *event)
{
	add(ring, translator, *event);
}

bool lb_stream_ring_is_full(const struct lb_stream_ring *ring)
{
	return ring->counted >= LB_MIN(MAX_WAITING_BYTES, ring->tail.capacity / CHUNKS_PER_RING);
}

static struct lb_segment *last_segment(const struct lb_stream_ring *ring)
{
	return &ring->segments.items[ring->segments.count - 1];
}

static uint64_t open_segment_size(const struct lb_stream_ring *ring)
{
	return ring->segment_open ? ring->tail.head - last_segment(ring)->start : 0;
}

static void end_segment(struct lb_stream_ring *ring)
{
	ring->segment_open = false;
	ring->segment_opened_at = 0;
	lb_batch_release(&ring->batch);
	lb_vector_release(&ring->tenants);
	lb_encoder_restart(&ring->encoder);
}

static void drop_segments(struct lb_stream_ring *ring, size_t count)
{
	for (size_t i = 0; i < count; i++)
		lb_shares_release(&ring->segments.items[i].parts);
	ring->segments.count -= count;
	memmove(ring->segments.items, ring->segments.items + count,
		ring->segments.count * sizeof(*ring->segments.items));
	ring->state.start = ring->segments.count ? ring->segments.items[0].start : ring->tail.head;
}

static void move_past(uint64_t *time, const struct lb_segment *segment)
{
	*time = LB_MAX(*time, LB_MIN(segment->range.until, UINT64_MAX - 1) + 1);
}

uint64_t lb_segment_end(const struct lb_stream_ring *ring, size_t index)
{
	return index + 1 < ring->segments.count ? ring->segments.items[index + 1].start
						: ring->tail.head;
}

void lb_stream_ring_give_up_oldest(struct lb_stream_ring *ring)
{
	ring->has_evicted = true;
	move_past(&ring->unsettled_since, ring->segments.items);
	drop_segments(ring, 1);
	ring->writer->before_overwriting(ring->writer);
}

void lb_stream_ring_settle(struct lb_stream_ring *ring, bool accounted_for)
{
	if (!accounted_for)
		ring->state.whole_since = LB_MAX(ring->state.whole_since, ring->unsettled_since);
	ring->unsettled_since = 0;
}

static void make_room(struct lb_stream_ring *ring, size_t size)
{
	uint64_t oldest_kept = lb_sub_or_zero(ring->tail.head + size, ring->tail.capacity);
	size_t count = 0;

	for (; count < ring->segments.count && ring->segments.items[count].start < oldest_kept;
	     count++)
		move_past(&ring->state.whole_since, &ring->segments.items[count]);
	if (!count)
		return;
	drop_segments(ring, count);
	ring->writer->before_overwriting(ring->writer);
}

/* Appends the packer's payload to the ring, opening a segment if need be. */
static struct lb_error *append_chunk(struct lb_stream_ring *ring, const struct lb_label *label)
{
	struct lb_record_prefix prefix = {!ring->segment_open, ring->state.latest};
	struct lb_buffer *record = &ring->writer->record;
	uint64_t start = ring->tail.head;

	lb_tail_record_begin(record);
	lb_buffer_put(record, &prefix, sizeof(prefix));
	ring->writer->packer.plain_below = ring->plain_below;
	LB_TRY(lb_packer_finish(&ring->writer->packer, label, record));
	if (open_segment_size(ring) + lb_tail_record_size(record) > ring->tail.capacity)
		return lb_error_hint(
			lb_error_new("one event's names outgrow the %s that the history "
				     "has for its stream",
				     lb_format_size(ring->tail.capacity).text),
			"raise --history-size");
	if (!lb_vector_reserve(&ring->segments, ring->segments.count + 1))
		return lb_error_no_memory();
	make_room(ring, lb_tail_record_size(record));
	lb_lender_make_room(&ring->writer->lender, &ring->tail, lb_tail_record_size(record));
	if (!lb_tail_ring_append(&ring->tail, record))
		return lb_error_os(errno, "cannot write the history");
	if (!ring->segment_open)
		ring->segments.items[ring->segments.count++] =
			(struct lb_segment){start, LB_NO_TIME};
	ring->segment_open = true;
	ring->state.end = ring->tail.head;
	return NULL;
}

/* Rows share a chunk with the events that need them, unless there are too many. */
static struct lb_error *store_batch(struct lb_stream_ring *ring)
{
	struct lb_packer *packer = &ring->writer->packer;
	struct lb_label label = lb_batch_label(&ring->batch);

	if (ring->is_carrying)
		label.kind = LB_CHUNK_CARRIED;
	LB_TRY(lb_catalog_check(&ring->encoder.dictionary));
	lb_encoder_put_rows(&ring->encoder, packer);
	while (lb_encoder_has_rows(&ring->encoder)) {
		LB_TRY(append_chunk(ring, &(struct lb_label){.kind = LB_CHUNK_ROWS}));
		lb_encoder_put_rows(&ring->encoder, packer);
	}
	lb_batch_put(&ring->batch, packer, &ring->encoder.column);
	LB_TRY(append_chunk(ring, &label));
	last_segment(ring)->range = lb_range_join(last_segment(ring)->range, label.range);
	ring->state.latest = LB_MAX(ring->state.latest, label.range.until);
	lb_map_for_each(part, &ring->waiting.held)
		lb_shares_take(&last_segment(ring)->parts, part->key, part->value);
	return NULL;
}

/*
 * A host with many CPUs has more stacks, and larger rings. With the usual dictionary it would store
 * the same rows anew every second, and each save would have to decode them as often.
 */
static size_t dictionary_limit(const struct lb_stream_ring *ring)
{
	return LB_MIN(USUAL_DICTIONARY_MEMORY +
			      lb_sub_or_zero(ring->tail.capacity, USUAL_LARGEST_RING) / 4,
		      MAX_DICTIONARY_MEMORY);
}

struct lb_error *lb_stream_ring_seal(struct lb_stream_ring *ring)
{
	if (!ring->batch.count)
		return NULL;

	struct lb_error *error = store_batch(ring);

	if (error)
		lose(ring, ring->batch.range, ring->batch.count);
	lb_batch_clear(&ring->batch);
	lb_shares_clear(&ring->waiting);
	ring->counted = 0;
	/* After a failure the ring lacks rows that the dictionary has. */
	if (error || open_segment_size(ring) >= ring->tail.capacity / SEGMENTS_PER_RING ||
	    lb_catalog_memory(&ring->encoder.dictionary) >= dictionary_limit(ring))
		end_segment(ring);
	return error;
}

struct lb_error *lb_stream_ring_set_carrying(struct lb_stream_ring *ring, bool is_carrying)
{
	struct lb_error *error = lb_stream_ring_seal(ring);

	ring->is_carrying = is_carrying;
	return error;
}

struct lb_error *lb_stream_ring_cut(struct lb_stream_ring *ring)
{
	LB_TRY(lb_stream_ring_seal(ring));
	end_segment(ring);
	return NULL;
}

struct lb_error *lb_stream_ring_shrink(struct lb_stream_ring *ring)
{
	if (lb_catalog_memory(&ring->encoder.dictionary) <= SMALL_DICTIONARY_MEMORY)
		return NULL;
	return lb_stream_ring_cut(ring);
}

void lb_stream_ring_age(struct lb_stream_ring *ring, uint64_t now, uint64_t max_age,
			uint64_t keep_since, uint64_t keep_from)
{
	size_t count = 0;

	if (ring->segment_open && !ring->segment_opened_at)
		ring->segment_opened_at = now;
	if (ring->segment_open && now - ring->segment_opened_at >= max_age)
		end_segment(ring);
	while (count < ring->segments.count - ring->segment_open &&
	       ring->segments.items[count].range.until < keep_since &&
	       ring->segments.items[count].start < keep_from)
		count++;
	if (!count)
		return;
	drop_segments(ring, count);

	uint64_t lent_from = lb_lender_needs_from(&ring->writer->lender, &ring->tail);

	lb_tail_ring_discard(&ring->tail, LB_MIN(ring->state.start, lent_from));
}

struct lb_stream_ring_state lb_stream_ring_state(const struct lb_stream_ring *ring,
						 const struct lb_stream_ring *gaps)
{
	struct lb_stream_ring_state state = ring->state;
	/* Where the gaps that told who lost what are gone themselves, the loss is anybody's. */
	uint64_t gaps_whole_since = LB_MAX(gaps->state.whole_since, gaps->unsettled_since);
	uint64_t untold_since = LB_MIN(ring->all_whole_since, gaps_whole_since);

	state.whole_since = LB_MAX(state.whole_since, LB_MAX(ring->unsettled_since, untold_since));
	return state;
}

struct lb_stream_ring_state lb_stream_ring_select(const struct lb_stream_ring *ring,
						  struct lb_stream_ring_state state,
						  struct lb_range range)
{
	const struct lb_segment *segments = ring->segments.items;
	size_t first = 0, end = ring->segments.count;

	while (first < end && !lb_ranges_overlap(segments[first].range, range))
		first++;
	while (first < end && !lb_ranges_overlap(segments[end - 1].range, range))
		state.end = segments[--end].start;
	state.start = first < end ? segments[first].start : state.end;
	return state;
}
