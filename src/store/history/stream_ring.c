#include "store/history/stream_ring.h"

#include "base/units.h"

/* These bound the heap that a lane takes in a storm. */
#define MAX_WAITING_BYTES (32 * LB_KIB)
#define MAX_DICTIONARY_MEMORY (1536 * LB_KIB)
#define SMALL_DICTIONARY_MEMORY (128 * LB_KIB)
#define TYPICAL_VALUE_SIZE 2
/* The least number of each that a full ring holds. */
#define SEGMENTS_PER_RING 8
#define CHUNKS_PER_RING 16

void lb_lane_init(struct lb_lane *lane, struct lb_lane_host *host, enum lb_stream stream,
		  const struct lb_catalog *source)
{
	*lane = (struct lb_lane){.host = host, .batch.stream = stream};
	lb_encoder_init(&lane->encoder, source);
}

void lb_lane_release(struct lb_lane *lane)
{
	lb_tail_ring_release(&lane->ring);
	lb_encoder_release(&lane->encoder);
	lb_batch_release(&lane->batch);
	lb_vector_release(&lane->segments);
}

static void lose(struct lb_lane *lane, struct lb_range range, uint64_t count)
{
	struct lb_loss *loss = &lane->state.loss;

	loss->range = loss->count ? lb_range_join(loss->range, range) : range;
	loss->count += count;
}

struct lb_gap lb_loss_gap(enum lb_stream stream, struct lb_loss loss)
{
	return (struct lb_gap){stream, loss.range, "history write failed", loss.count, LB_ABSENT};
}

void lb_lane_add(struct lb_lane *lane, const struct lb_event *event)
{
	struct lb_event own = *event;

	if (!lb_encoder_add(&lane->encoder, &lane->batch, &own))
		lose(lane, (struct lb_range){event->at[LB_COL_TIME], lb_event_end(event)}, 1);
}

bool lb_lane_is_full(struct lb_lane *lane)
{
	return lane->batch.values.count * TYPICAL_VALUE_SIZE + lb_encoder_backlog(&lane->encoder) >=
	       LB_MIN(MAX_WAITING_BYTES, lane->ring.capacity / CHUNKS_PER_RING);
}

static struct lb_segment *last_segment(const struct lb_lane *lane)
{
	return &lane->segments.items[lane->segments.count - 1];
}

static uint64_t open_segment_size(const struct lb_lane *lane)
{
	return lane->segment_open ? lane->ring.head - last_segment(lane)->start : 0;
}

static void end_segment(struct lb_lane *lane)
{
	lane->segment_open = false;
	lane->segment_opened_at = 0;
	lb_batch_release(&lane->batch);
	lb_encoder_restart(&lane->encoder);
}

static void drop_segments(struct lb_lane *lane, size_t count)
{
	lane->segments.count -= count;
	memmove(lane->segments.items, lane->segments.items + count,
		lane->segments.count * sizeof(*lane->segments.items));
	lane->state.start = lane->segments.count ? lane->segments.items[0].start : lane->ring.head;
}

static void make_room(struct lb_lane *lane, size_t size)
{
	uint64_t oldest_kept = lb_sub_or_zero(lane->ring.head + size, lane->ring.capacity);
	size_t count = 0;

	for (; count < lane->segments.count && lane->segments.items[count].start < oldest_kept;
	     count++) {
		uint64_t until = LB_MIN(lane->segments.items[count].range.until, UINT64_MAX - 1);

		lane->state.whole_since = LB_MAX(lane->state.whole_since, until + 1);
	}
	if (!count)
		return;
	drop_segments(lane, count);
	lane->host->before_overwriting(lane->host);
}

/* Appends the packer's payload to the ring, opening a segment if need be. */
static struct lb_error *append_chunk(struct lb_lane *lane, const struct lb_label *label)
{
	struct lb_record_prefix prefix = {!lane->segment_open, lane->state.latest};
	struct lb_buffer *record = &lane->host->record;
	uint64_t start = lane->ring.head;

	lb_tail_record_begin(record);
	lb_buffer_put(record, &prefix, sizeof(prefix));
	lane->host->packer.plain_below = lane->plain_below;
	LB_TRY(lb_packer_finish(&lane->host->packer, label, record));
	if (open_segment_size(lane) + lb_tail_record_size(record) > lane->ring.capacity)
		return lb_error_hint(
			lb_error_new("one event's names outgrow the %s that the history "
				     "has for its stream",
				     lb_format_size(lane->ring.capacity).text),
			"raise --history-size");
	if (!lb_vector_reserve(&lane->segments, lane->segments.count + 1))
		return lb_error_no_memory();
	make_room(lane, lb_tail_record_size(record));
	if (!lb_tail_ring_append(&lane->ring, record))
		return lb_error_os(errno, "cannot write the history");
	if (!lane->segment_open)
		lane->segments.items[lane->segments.count++] =
			(struct lb_segment){start, LB_NO_TIME};
	lane->segment_open = true;
	lane->state.end = lane->ring.head;
	return NULL;
}

/* Rows share a chunk with the events that need them, unless there are too many. */
static struct lb_error *store_batch(struct lb_lane *lane)
{
	struct lb_packer *packer = &lane->host->packer;
	struct lb_label label = lb_batch_label(&lane->batch);

	LB_TRY(lb_catalog_check(&lane->encoder.dictionary));
	lb_encoder_put_rows(&lane->encoder, packer);
	while (lb_encoder_has_rows(&lane->encoder)) {
		LB_TRY(append_chunk(lane, &(struct lb_label){.kind = LB_CHUNK_ROWS}));
		lb_encoder_put_rows(&lane->encoder, packer);
	}
	lb_encoder_put_events(&lane->encoder, &lane->batch, packer);
	LB_TRY(append_chunk(lane, &label));
	last_segment(lane)->range = lb_range_join(last_segment(lane)->range, label.range);
	lane->state.latest = LB_MAX(lane->state.latest, label.range.until);
	return NULL;
}

struct lb_error *lb_lane_seal(struct lb_lane *lane)
{
	if (!lane->batch.count)
		return NULL;

	struct lb_error *error = store_batch(lane);

	if (error)
		lose(lane, lane->batch.range, lane->batch.count);
	lb_batch_clear(&lane->batch);
	/* After a failure the ring lacks rows that the dictionary has. */
	if (error || open_segment_size(lane) >= lane->ring.capacity / SEGMENTS_PER_RING ||
	    lb_catalog_memory(&lane->encoder.dictionary) >= MAX_DICTIONARY_MEMORY)
		end_segment(lane);
	return error;
}

struct lb_error *lb_lane_shrink(struct lb_lane *lane)
{
	if (lb_catalog_memory(&lane->encoder.dictionary) <= SMALL_DICTIONARY_MEMORY)
		return NULL;
	LB_TRY(lb_lane_seal(lane));
	end_segment(lane);
	return NULL;
}

void lb_lane_age(struct lb_lane *lane, uint64_t now, uint64_t max_age, uint64_t keep_since)
{
	size_t count = 0;

	if (lane->segment_open && !lane->segment_opened_at)
		lane->segment_opened_at = now;
	if (lane->segment_open && now - lane->segment_opened_at >= max_age)
		end_segment(lane);
	while (count < lane->segments.count - lane->segment_open &&
	       lane->segments.items[count].range.until < keep_since)
		count++;
	if (!count)
		return;
	drop_segments(lane, count);
	lb_tail_ring_discard(&lane->ring, lane->state.start);
}

struct lb_lane_state lb_lane_select(const struct lb_lane *lane, struct lb_range range)
{
	const struct lb_segment *segments = lane->segments.items;
	struct lb_lane_state state = lane->state;
	size_t first = 0, end = lane->segments.count;

	while (first < end && !lb_ranges_overlap(segments[first].range, range))
		first++;
	while (first < end && !lb_ranges_overlap(segments[end - 1].range, range))
		state.end = segments[--end].start;
	state.start = first < end ? segments[first].start : state.end;
	return state;
}
