#include "store/history/eviction.h"

#include "store/codec/decoder.h"

/* One such part of a ring is kept free, for what comes in while a run of segments is carried. */
#define SPARE_PARTS 8
/* Of a ring, what may be carried round it. The more, the less each lap frees for its work. */
#define FAIR_EIGHTHS 5
/* Bounds the time for which one call keeps the recorder's loop. */
#define MAX_DECODED_AT_ONCE LB_MIB

static const char overwritten[] = LB_OVERWRITTEN;

/* Takes events in the ids of a catalog of its own into a ring. */
struct carrier {
	struct lb_sink sink;
	struct lb_stream_ring *ring;
	struct lb_catalog catalog;
	struct lb_translator translator;
};

static struct lb_error *carry(struct lb_sink *sink, const struct lb_event *event)
{
	struct carrier *carrier = LB_CONTAINER_OF(sink, struct carrier, sink);

	LB_TRY(lb_catalog_check(&carrier->catalog));
	lb_stream_ring_carry(carrier->ring, &carrier->translator, event);
	return lb_stream_ring_is_full(carrier->ring) ? lb_stream_ring_seal(carrier->ring) : NULL;
}

static void start_carrier(struct carrier *carrier, struct lb_stream_ring *ring)
{
	*carrier = (struct carrier){
		{carry}, ring, .translator = {&carrier->catalog, &ring->encoder.dictionary}};
	lb_catalog_init(&carrier->catalog);
}

static void release_carrier(struct carrier *carrier)
{
	lb_translator_release(&carrier->translator);
	lb_catalog_release(&carrier->catalog);
}

/* The work on one segment. */
struct sorting {
	struct lb_sink sink;
	struct lb_evictions *evictions;
	struct lb_shares holdings;
	uint64_t level;
	struct carrier carrier;
	struct lb_tail_copy copy;
	LB_VECTOR(struct lb_cursor) chunks; /* newest first */
	struct lb_decoder decoder;
};

static void release_sorting(struct sorting *sorting)
{
	lb_decoder_release(&sorting->decoder);
	lb_vector_release(&sorting->chunks);
	lb_tail_copy_release(&sorting->copy);
	release_carrier(&sorting->carrier);
	lb_shares_release(&sorting->holdings);
}

/* A segment knows its own size, but only estimates of its tenants' parts. */
static bool count_holdings(const struct lb_stream_ring *ring, struct lb_shares *holdings)
{
	for (size_t i = 0; i < ring->segments.count; i++) {
		const struct lb_shares *parts = &ring->segments.items[i].parts;
		double size = lb_segment_end(ring, i) - ring->segments.items[i].start;

		lb_map_for_each(part, &parts->held)
			if (!lb_shares_take(holdings, part->key,
					    size * part->value / parts->total + 1))
				return false;
	}
	return true;
}

static struct lb_error *sort_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct sorting *sorting = LB_CONTAINER_OF(sink, struct sorting, sink);
	const struct lb_catalog *catalog = &sorting->carrier.catalog;
	struct lb_stream_ring *ring = sorting->carrier.ring;
	lb_id task = event->at[LB_COL_TASK];
	struct lb_gap gap = {event->stream, lb_event_range(event), overwritten, 1, 0, task};

	if (lb_shares_held(&sorting->holdings, lb_task_tenant(catalog, task)) <= sorting->level)
		return lb_sink_put(&sorting->carrier.sink, event);
	ring->all_whole_since =
		LB_MAX(ring->all_whole_since, LB_MIN(gap.range.until, UINT64_MAX - 1) + 1);
	/* Our own gaps are merged, since nothing else tells of those losses. */
	if (event->stream == LB_STREAM_GAP &&
	    strcmp(lb_get_string(catalog, event->at[LB_COL_REASON]), overwritten) == 0) {
		gap.stream = lb_stream_named(lb_get_string(catalog, event->at[LB_COL_LOST_STREAM]));
		gap.count = event->at[LB_COL_LOST_COUNT];
	}
	if (!lb_tenant_losses_add(&sorting->evictions->losses, catalog, &gap))
		return lb_error_no_memory();
	return NULL;
}

static struct lb_error *unreadable(void)
{
	return lb_error_new("cannot read back the oldest part of the history");
}

static struct lb_error *find_chunks(struct sorting *sorting)
{
	struct lb_tail_walk walk = lb_tail_walk_from_newest(&sorting->copy);
	struct lb_tail_record record;

	for (uint64_t end = sorting->copy.end; end > sorting->copy.start; end = record.start) {
		if (!lb_tail_walk_back(&walk, &record) || record.end != end)
			return unreadable();
		lb_cursor_u8(&record.contents);
		lb_cursor_u64(&record.contents);
		lb_label_read(&record.contents);
		if (!lb_vector_push(&sorting->chunks, record.contents))
			return lb_error_no_memory();
	}
	return NULL;
}

static struct lb_error *sort_events(struct sorting *sorting)
{
	struct lb_range wanted = {sorting->evictions->kept_since, UINT64_MAX};
	uint64_t left_out = 0;

	sorting->decoder.dictionary = (struct lb_dictionary){
		&sorting->carrier.catalog, sorting->copy.end - sorting->copy.start};
	LB_TRY(find_chunks(sorting));
	while (sorting->chunks.count && !left_out) {
		LB_TRY(lb_decoder_load(&sorting->decoder,
				       sorting->chunks.items[--sorting->chunks.count]));
		LB_TRY(lb_decoder_emit(&sorting->decoder, wanted, &sorting->sink, &left_out));
	}
	return left_out ? unreadable() : lb_catalog_check(&sorting->carrier.catalog);
}

static struct lb_error *evict_oldest(struct lb_evictions *evictions, struct lb_stream_ring *ring)
{
	LB_CLEANUP(release_sorting)
	struct sorting sorting = {
		{sort_event}, evictions, {ring->tail.capacity / 8 * FAIR_EIGHTHS}};

	start_carrier(&sorting.carrier, ring);
	if (!count_holdings(ring, &sorting.holdings) ||
	    !lb_tail_ring_copy(&ring->tail, ring->state.start, lb_segment_end(ring, 0),
			       &sorting.copy))
		return lb_error_no_memory();
	sorting.level = lb_fair_level(&sorting.holdings);
	lb_stream_ring_give_up_oldest(ring);

	struct lb_error *error = sort_events(&sorting);

	if (error)
		lb_stream_ring_settle(ring, false);
	return error;
}

/* Where there are no containers, there is nobody to tell apart. */
static bool is_the_hosts_alone(const struct lb_stream_ring *ring)
{
	lb_vector_for_each(segment, &ring->segments)
		if (lb_shares_held(&segment->parts, LB_HOST_TENANT) != segment->parts.total)
			return false;
	return true;
}

static bool is_nearly_full(const struct lb_stream_ring *ring)
{
	uint64_t capacity = ring->tail.capacity;

	return ring->segments.count > 1 &&
	       ring->tail.head - ring->state.start > capacity - capacity / SPARE_PARTS;
}

static bool needs_room(const struct lb_stream_ring *ring)
{
	return is_nearly_full(ring) && !is_the_hosts_alone(ring);
}

struct lb_error *lb_evict(struct lb_evictions *evictions, struct lb_stream_ring *ring)
{
	if (!needs_room(ring))
		return NULL;

	struct lb_error *error = lb_stream_ring_set_carrying(ring, true);
	uint64_t end = LB_MIN(ring->state.start + MAX_DECODED_AT_ONCE, ring->tail.head);

	while (!error && ring->state.start < end && needs_room(ring))
		error = evict_oldest(evictions, ring);
	lb_error_keep_first(&error, lb_stream_ring_set_carrying(ring, false));
	return error;
}

struct lb_error *lb_evictions_report(struct lb_evictions *evictions, struct lb_stream_ring *gaps)
{
	if (!evictions->losses.tallies.count)
		return NULL;

	LB_CLEANUP(release_carrier) struct carrier carrier;

	start_carrier(&carrier, gaps);

	struct lb_error *error = lb_stream_ring_set_carrying(gaps, true);

	lb_error_keep_first(&error, lb_tenant_losses_flush(&evictions->losses, &carrier.catalog,
							   &carrier.sink));
	lb_error_keep_first(&error, lb_stream_ring_set_carrying(gaps, false));
	return error;
}
