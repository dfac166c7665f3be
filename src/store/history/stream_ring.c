#include "store/history/stream_ring.h"

#include "base/units.h"

/* These bound the heap that a stream ring takes in a storm. */
#define MAX_WAITING_BYTES (32 * LB_KIB)
#define MAX_DICTIONARY_MEMORY (1536 * LB_KIB)
#define SMALL_DICTIONARY_MEMORY (128 * LB_KIB)
#define TYPICAL_VALUE_SIZE 2
/* The least number of each that a full ring holds. */
#define SEGMENTS_PER_RING 8
#define CHUNKS_PER_RING 16

void lb_stream_ring_init(struct lb_stream_ring *stream_ring, struct lb_stream_ring_host *host,
			 enum lb_stream stream, const struct lb_catalog *source)
{
	*stream_ring = (struct lb_stream_ring){.host = host, .batch.stream = stream};
	lb_encoder_init(&stream_ring->encoder, source);
}

void lb_stream_ring_release(struct lb_stream_ring *stream_ring)
{
	lb_tail_ring_release(&stream_ring->ring);
	lb_encoder_release(&stream_ring->encoder);
	lb_batch_release(&stream_ring->batch);
	lb_vector_release(&stream_ring->segments);
}

static void lose(struct lb_stream_ring *stream_ring, struct lb_range range, uint64_t count)
{
	struct lb_loss *loss = &stream_ring->state.loss;

	loss->range = loss->count ? lb_range_join(loss->range, range) : range;
	loss->count += count;
}

struct lb_gap lb_loss_gap(enum lb_stream stream, struct lb_loss loss)
{
	return (struct lb_gap){stream, loss.range, "history write failed", loss.count, LB_ABSENT};
}

void lb_stream_ring_add(struct lb_stream_ring *stream_ring, const struct lb_event *event)
{
	struct lb_event own = *event;

	if (!lb_encoder_add(&stream_ring->encoder, &stream_ring->batch, &own))
		lose(stream_ring, (struct lb_range){event->at[LB_COL_TIME], lb_event_end(event)},
		     1);
}

bool lb_stream_ring_is_full(struct lb_stream_ring *stream_ring)
{
	return stream_ring->batch.values.count * TYPICAL_VALUE_SIZE +
		       lb_encoder_backlog(&stream_ring->encoder) >=
	       LB_MIN(MAX_WAITING_BYTES, stream_ring->ring.capacity / CHUNKS_PER_RING);
}

static struct lb_segment *last_segment(const struct lb_stream_ring *stream_ring)
{
	return &stream_ring->segments.items[stream_ring->segments.count - 1];
}

static uint64_t open_segment_size(const struct lb_stream_ring *stream_ring)
{
	return stream_ring->segment_open ? stream_ring->ring.head - last_segment(stream_ring)->start
					 : 0;
}

static void end_segment(struct lb_stream_ring *stream_ring)
{
	stream_ring->segment_open = false;
	stream_ring->segment_opened_at = 0;
	lb_batch_release(&stream_ring->batch);
	lb_encoder_restart(&stream_ring->encoder);
}

static void drop_segments(struct lb_stream_ring *stream_ring, size_t count)
{
	stream_ring->segments.count -= count;
	memmove(stream_ring->segments.items, stream_ring->segments.items + count,
		stream_ring->segments.count * sizeof(*stream_ring->segments.items));
	stream_ring->state.start = stream_ring->segments.count
					   ? stream_ring->segments.items[0].start
					   : stream_ring->ring.head;
}

static void make_room(struct lb_stream_ring *stream_ring, size_t size)
{
	uint64_t oldest_kept =
		lb_sub_or_zero(stream_ring->ring.head + size, stream_ring->ring.capacity);
	size_t count = 0;

	for (; count < stream_ring->segments.count &&
	       stream_ring->segments.items[count].start < oldest_kept;
	     count++) {
		uint64_t until =
			LB_MIN(stream_ring->segments.items[count].range.until, UINT64_MAX - 1);

		stream_ring->state.whole_since = LB_MAX(stream_ring->state.whole_since, until + 1);
	}
	if (!count)
		return;
	drop_segments(stream_ring, count);
	stream_ring->host->before_overwriting(stream_ring->host);
}

/* Appends the packer's payload to the ring, opening a segment if need be. */
static struct lb_error *append_chunk(struct lb_stream_ring *stream_ring,
				     const struct lb_label *label)
{
	struct lb_record_prefix prefix = {!stream_ring->segment_open, stream_ring->state.latest};
	struct lb_buffer *record = &stream_ring->host->record;
	uint64_t start = stream_ring->ring.head;

	lb_tail_record_begin(record);
	lb_buffer_put(record, &prefix, sizeof(prefix));
	stream_ring->host->packer.plain_below = stream_ring->plain_below;
	LB_TRY(lb_packer_finish(&stream_ring->host->packer, label, record));
	if (open_segment_size(stream_ring) + lb_tail_record_size(record) >
	    stream_ring->ring.capacity)
		return lb_error_hint(
			lb_error_new("one event's names outgrow the %s that the history "
				     "has for its stream",
				     lb_format_size(stream_ring->ring.capacity).text),
			"raise --history-size");
	if (!lb_vector_reserve(&stream_ring->segments, stream_ring->segments.count + 1))
		return lb_error_no_memory();
	make_room(stream_ring, lb_tail_record_size(record));
	if (!lb_tail_ring_append(&stream_ring->ring, record))
		return lb_error_os(errno, "cannot write the history");
	if (!stream_ring->segment_open)
		stream_ring->segments.items[stream_ring->segments.count++] =
			(struct lb_segment){start, LB_NO_TIME};
	stream_ring->segment_open = true;
	stream_ring->state.end = stream_ring->ring.head;
	return NULL;
}

/* Rows share a chunk with the events that need them, unless there are too many. */
static struct lb_error *store_batch(struct lb_stream_ring *stream_ring)
{
	struct lb_packer *packer = &stream_ring->host->packer;
	struct lb_label label = lb_batch_label(&stream_ring->batch);

	LB_TRY(lb_catalog_check(&stream_ring->encoder.dictionary));
	lb_encoder_put_rows(&stream_ring->encoder, packer);
	while (lb_encoder_has_rows(&stream_ring->encoder)) {
		LB_TRY(append_chunk(stream_ring, &(struct lb_label){.kind = LB_CHUNK_ROWS}));
		lb_encoder_put_rows(&stream_ring->encoder, packer);
	}
	lb_encoder_put_events(&stream_ring->encoder, &stream_ring->batch, packer);
	LB_TRY(append_chunk(stream_ring, &label));
	last_segment(stream_ring)->range =
		lb_range_join(last_segment(stream_ring)->range, label.range);
	stream_ring->state.latest = LB_MAX(stream_ring->state.latest, label.range.until);
	return NULL;
}

struct lb_error *lb_stream_ring_seal(struct lb_stream_ring *stream_ring)
{
	if (!stream_ring->batch.count)
		return NULL;

	struct lb_error *error = store_batch(stream_ring);

	if (error)
		lose(stream_ring, stream_ring->batch.range, stream_ring->batch.count);
	lb_batch_clear(&stream_ring->batch);
	/* After a failure the ring lacks rows that the dictionary has. */
	if (error ||
	    open_segment_size(stream_ring) >= stream_ring->ring.capacity / SEGMENTS_PER_RING ||
	    lb_catalog_memory(&stream_ring->encoder.dictionary) >= MAX_DICTIONARY_MEMORY)
		end_segment(stream_ring);
	return error;
}

struct lb_error *lb_stream_ring_shrink(struct lb_stream_ring *stream_ring)
{
	if (lb_catalog_memory(&stream_ring->encoder.dictionary) <= SMALL_DICTIONARY_MEMORY)
		return NULL;
	LB_TRY(lb_stream_ring_seal(stream_ring));
	end_segment(stream_ring);
	return NULL;
}

void lb_stream_ring_age(struct lb_stream_ring *stream_ring, uint64_t now, uint64_t max_age,
			uint64_t keep_since)
{
	size_t count = 0;

	if (stream_ring->segment_open && !stream_ring->segment_opened_at)
		stream_ring->segment_opened_at = now;
	if (stream_ring->segment_open && now - stream_ring->segment_opened_at >= max_age)
		end_segment(stream_ring);
	while (count < stream_ring->segments.count - stream_ring->segment_open &&
	       stream_ring->segments.items[count].range.until < keep_since)
		count++;
	if (!count)
		return;
	drop_segments(stream_ring, count);
	lb_tail_ring_discard(&stream_ring->ring, stream_ring->state.start);
}

struct lb_stream_ring_state lb_stream_ring_select(const struct lb_stream_ring *stream_ring,
						  struct lb_range range)
{
	const struct lb_segment *segments = stream_ring->segments.items;
	struct lb_stream_ring_state state = stream_ring->state;
	size_t first = 0, end = stream_ring->segments.count;

	while (first < end && !lb_ranges_overlap(segments[first].range, range))
		first++;
	while (first < end && !lb_ranges_overlap(segments[end - 1].range, range))
		state.end = segments[--end].start;
	state.start = first < end ? segments[first].start : state.end;
	return state;
}
