#include "store/history/history.h"

#include "base/clock.h"
#include "base/units.h"
#include "store/codec/meta.h"
#include "store/history/eviction.h"
#include "store/history/file.h"

/* A segment repeats the names that the one before had, and keeps its oldest events alive. */
#define SEGMENTS_PER_SPAN 4
#define MIN_SEGMENT_AGE LB_SECOND
#define MAX_SEGMENT_AGE LB_MINUTE
/* A chunk each second may stay uncompressed if a span of them fills one such part of its ring. */
#define PLAIN_PARTS_PER_RING 8
#define LARGEST_PLAIN_CHUNK (8 * LB_KIB)
/* Eviction begins at seven, which leaves half a ring for what comes in until the next cut. */
#define UNSEALED_EIGHTHS 3

struct lb_history {
	struct lb_sink sink;
	const struct lb_catalog *catalog;
	struct lb_history_file file;
	struct lb_ring_writer writer;
	struct lb_stream_ring rings[LB_SHARE_COUNT];
	struct lb_evictions evictions;
	uint64_t span;
	uint64_t kept_since;
	struct lb_range covered;
	bool is_archived;
	struct lb_history_cut sealed, sealing;
	struct lb_buffer description; /* the last meta, encoded, without `covered` */
	struct lb_buffer next_description;
	bool description_stored;
	struct lb_error *failure; /* the first since the last flush */
};

static bool in_file(const struct lb_history *history)
{
	return history->file.fd >= 0;
}

static struct lb_stream_ring_state state_of(const struct lb_history *history, size_t share)
{
	return lb_stream_ring_state(&history->rings[share], &history->rings[LB_STREAM_GAP]);
}

static void commit(struct lb_history *history)
{
	struct lb_history_state state;

	if (!in_file(history) || !history->description.size)
		return;
	state.covered = history->covered;
	state.kept_since = history->kept_since;
	state.sealed = history->sealed;
	state.sealing = history->sealing;
	state.evicted = 0;
	for (size_t i = 0; i < LB_SHARE_COUNT; i++) {
		state.stream_rings[i] = state_of(history, i);
		state.evicted |= (uint64_t)history->rings[i].has_evicted << i;
	}
	lb_error_keep_first(&history->failure, lb_history_file_put_state(&history->file, &state));
}

/* The stored state must never name a record that is gone, or recovery would call that damage. */
static void before_overwriting(struct lb_ring_writer *writer)
{
	commit(LB_CONTAINER_OF(writer, struct lb_history, writer));
}

/* Never fails: what cannot be stored is a loss, and the next flush says why. */
static struct lb_error *accept_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_history *history = LB_CONTAINER_OF(sink, struct lb_history, sink);
	struct lb_stream_ring *ring = &history->rings[event->stream];

	lb_stream_ring_add(ring, event);
	if (lb_stream_ring_is_full(ring)) {
		lb_error_keep_first(&history->failure, lb_stream_ring_seal(ring));
		lb_error_keep_first(&history->failure, lb_evict(&history->evictions, ring));
	}
	return NULL;
}

struct lb_error *lb_history_new(int fd, uint64_t size, uint64_t span,
				const struct lb_catalog *catalog, struct lb_history **result)
{
	if (size < LB_HISTORY_MIN_SIZE || size > LB_HISTORY_MAX_SIZE)
		return lb_error_usage("the history's size must be from %s to %s",
				      lb_format_size(LB_HISTORY_MIN_SIZE).text,
				      lb_format_size(LB_HISTORY_MAX_SIZE).text);

	LB_OWNED(lb_history) history = calloc(1, sizeof(*history));

	if (!history)
		return lb_error_no_memory();
	history->sink.accept = accept_event;
	history->writer.before_overwriting = before_overwriting;
	pthread_mutex_init(&history->writer.lender.lock, NULL);
	history->catalog = catalog;
	lb_history_file_plan(&history->file, fd, size);
	if (in_file(history))
		LB_TRY(lb_history_file_create(&history->file));
	for (size_t i = 0; i < LB_SHARE_COUNT; i++) {
		struct lb_stream_ring *ring = &history->rings[i];

		lb_stream_ring_init(ring, &history->writer, history->file.shares[i].stream,
				    catalog);
		ring->tail = lb_history_file_ring(&history->file, i);
		if (!in_file(history) && !lb_tail_ring_map(&ring->tail))
			return lb_error_os(errno, "cannot set aside %s for the history",
					   lb_format_size(size).text);
	}
	lb_history_set_span(history, span);
	*result = LB_STEAL(history);
	return NULL;
}

struct lb_sink *lb_history_sink(struct lb_history *history)
{
	return &history->sink;
}

/* A loss is forgotten only when its gap is in the ring. Until then the state carries it. */
static struct lb_error *store_loss(struct lb_history *history, struct lb_stream_ring *ring)
{
	struct lb_stream_ring *gaps = &history->rings[LB_STREAM_GAP];
	struct lb_loss *loss = &ring->state.loss;
	struct lb_loss gaps_lost = gaps->state.loss;
	struct lb_gap gap = lb_loss_gap(ring->batch.stream, *loss);
	struct lb_event event = lb_gap_event(&gaps->encoder.dictionary, &gap);

	if (!lb_batch_add(&gaps->batch, &event))
		return lb_error_no_memory();

	struct lb_error *error = lb_stream_ring_seal(gaps);

	gaps->state.loss = gaps_lost;
	if (!error)
		*loss = (struct lb_loss){0};
	return error;
}

static struct lb_error *describe(struct lb_history *history, const struct lb_meta *meta)
{
	struct lb_buffer *last = &history->description, *next = &history->next_description;
	struct lb_meta timeless = *meta;

	timeless.covered = (struct lb_range){0};
	lb_buffer_clear(next);
	lb_meta_encode(&timeless, next);
	if (next->failed)
		return lb_error_no_memory();
	if (next->size != last->size || memcmp(next->bytes, last->bytes, next->size) != 0) {
		struct lb_buffer spare = *last;

		*last = *next;
		*next = spare;
		history->description_stored = false;
	}
	if (in_file(history) && !history->description_stored)
		LB_TRY(lb_history_file_put_meta(&history->file, &timeless));
	history->description_stored = true;
	return NULL;
}

static uint64_t sealed_until(const struct lb_history *history, size_t share)
{
	return history->sealed.time ? history->sealed.positions[share] : LB_NOTHING_SEALED;
}

static void forget_the_old(struct lb_history *history)
{
	uint64_t now = history->covered.until;
	uint64_t max_age = LB_MIN(history->span / SEGMENTS_PER_SPAN, MAX_SEGMENT_AGE);

	history->kept_since = LB_MAX(history->kept_since, lb_sub_or_zero(now, history->span));
	history->evictions.kept_since = history->kept_since;
	/* Once all that was archived is past the span, nothing is left to tell apart. */
	if (!history->is_archived &&
	    history->sealing.time + LB_ARCHIVE_LATENESS < history->kept_since)
		history->sealed.time = history->sealing.time = 0;
	for (size_t i = 0; i < LB_SHARE_COUNT; i++)
		lb_stream_ring_age(&history->rings[i], now, LB_MAX(max_age, MIN_SEGMENT_AGE),
				   history->kept_since, sealed_until(history, i));
}

static void seal_all(struct lb_history *history)
{
	struct lb_stream_ring *rings = history->rings;

	for (size_t i = 0; i < LB_SHARE_COUNT; i++)
		lb_error_keep_first(&history->failure, lb_evict(&history->evictions, &rings[i]));
	lb_error_keep_first(&history->failure,
			    lb_evictions_report(&history->evictions, &rings[LB_STREAM_GAP]));
	for (size_t i = 0; i < LB_SHARE_COUNT; i++)
		lb_error_keep_first(&history->failure, lb_stream_ring_seal(&rings[i]));
	for (size_t i = 0; i < LB_SHARE_COUNT; i++)
		lb_stream_ring_settle(&rings[i], !history->failure);
}

struct lb_error *lb_history_flush(struct lb_history *history, const struct lb_meta *meta)
{
	seal_all(history);
	/* One gap for a whole outage, once it is over. */
	for (size_t i = 0; i < LB_SHARE_COUNT && !history->failure; i++)
		if (history->rings[i].state.loss.count)
			lb_error_keep_first(&history->failure,
					    store_loss(history, &history->rings[i]));
	history->covered = meta->covered;
	forget_the_old(history);
	lb_error_keep_first(&history->failure, describe(history, meta));
	commit(history);
	if (in_file(history))
		lb_error_keep_first(&history->failure, lb_history_file_flush(&history->file));
	return LB_STEAL(history->failure);
}

void lb_history_wait(struct lb_history *history)
{
	if (in_file(history))
		lb_write_behind_wait(history->file.writer);
}

void lb_history_shrink(struct lb_history *history)
{
	for (size_t i = 0; i < LB_SHARE_COUNT; i++)
		lb_error_keep_first(&history->failure, lb_stream_ring_shrink(&history->rings[i]));
}

void lb_history_set_scratch_directory(struct lb_history *history, const char *directory)
{
	history->writer.lender.scratch_directory = directory;
}

void lb_history_set_span(struct lb_history *history, uint64_t span)
{
	history->span = span;
	/* Compressing a second's few events costs CPU to save space that nothing needs. */
	for (size_t i = 0; i < LB_SHARE_COUNT; i++)
		history->rings[i].plain_below =
			LB_MIN(history->file.shares[i].size / PLAIN_PARTS_PER_RING /
				       (span / LB_SECOND + 1),
			       LARGEST_PLAIN_CHUNK);
}

uint64_t lb_history_whole_since(const struct lb_history *history, enum lb_stream stream)
{
	const struct lb_stream_ring *ring = &history->rings[stream];

	return LB_MAX(ring->state.whole_since, ring->all_whole_since);
}

struct lb_history_use lb_history_use_of(const struct lb_history *history, enum lb_stream stream)
{
	const struct lb_tail_ring *ring = &history->rings[stream].tail;

	return (struct lb_history_use){ring->capacity, ring->head};
}

void lb_history_free(struct lb_history *history)
{
	if (!history)
		return;
	for (size_t i = 0; i < LB_SHARE_COUNT; i++)
		lb_stream_ring_release(&history->rings[i]);
	lb_tenant_losses_release(&history->evictions.losses);
	lb_history_file_release(&history->file);
	lb_packer_release(&history->writer.packer);
	lb_buffer_release(&history->writer.record);
	lb_buffer_release(&history->description);
	lb_buffer_release(&history->next_description);
	lb_error_free(history->failure);
	free(history);
}

static struct lb_error *make_excerpt(struct lb_history *history, struct lb_range range,
				     bool skips_sealed, struct lb_excerpt **result)
{
	LB_OWNED(lb_excerpt) excerpt = NULL;
	struct lb_range recorded = history->covered;

	if (skips_sealed)
		recorded.since = history->sealed.time;
	else
		range.since = LB_MAX(range.since, history->kept_since);
	LB_TRY(lb_excerpt_new(range, history->catalog, &excerpt));
	LB_TRY(lb_meta_decode(lb_cursor_over(history->description.bytes, history->description.size),
			      &excerpt->meta, NULL));
	lb_excerpt_cover(excerpt, recorded);
	excerpt->recorder = lb_history_file_recorder(&history->file);
	for (size_t i = 0; i < LB_SHARE_COUNT; i++) {
		const struct lb_stream_ring *ring = &history->rings[i];
		struct lb_stream_ring_state state =
			lb_stream_ring_select(ring, state_of(history, i), range);
		uint64_t left_out = skips_sealed ? sealed_until(history, i) : LB_NOTHING_SEALED;

		/* What the range passes over is not missing. */
		if (skips_sealed && ring->state.start <= left_out)
			left_out = LB_MAX(left_out, state.start);
		LB_TRY(lb_excerpt_add_ring(excerpt, ring->batch.stream, &ring->tail,
					   &history->writer.lender, &state, ring->has_evicted,
					   left_out));
	}
	*result = LB_STEAL(excerpt);
	return NULL;
}

struct lb_error *lb_history_excerpt(struct lb_history *history, struct lb_range range,
				    struct lb_excerpt **excerpt)
{
	return make_excerpt(history, range, false, excerpt);
}

void lb_history_set_archived(struct lb_history *history, bool is_archived)
{
	history->is_archived = is_archived;
}

bool lb_history_needs_sealing(const struct lb_history *history)
{
	for (size_t i = 0; i < LB_SHARE_COUNT; i++) {
		const struct lb_stream_ring *ring = &history->rings[i];

		if (ring->state.end - history->sealing.positions[i] >=
		    ring->tail.capacity / 8 * UNSEALED_EIGHTHS)
			return true;
	}
	return false;
}

struct lb_error *lb_history_unsealed(struct lb_history *history, struct lb_range range,
				     struct lb_excerpt **excerpt)
{
	return make_excerpt(history, range, history->sealed.time, excerpt);
}

/*
 * The cut need not reach the disk before the stretch's file does. A state without it has no record
 * beyond it either, and a file with a number that the state does not know says just that.
 */
struct lb_error *lb_history_begin_sealing(struct lb_history *history, uint64_t stretch,
					  struct lb_excerpt **excerpt)
{
	struct lb_history_cut cut = {stretch, history->covered.until};

	for (size_t i = 0; i < LB_SHARE_COUNT; i++) {
		LB_TRY(lb_stream_ring_cut(&history->rings[i]));
		cut.positions[i] = history->rings[i].state.end;
	}
	LB_TRY(lb_history_unsealed(history, LB_ALL_TIME, excerpt));
	/* These become stored gaps once the outage is over, and so reach a later stretch. */
	lb_vector_for_each(part, &(*excerpt)->parts)
		(*part)->state.loss = (struct lb_loss){0};
	(*excerpt)->stretch = stretch;
	history->sealing = cut;
	return NULL;
}

void lb_history_end_sealing(struct lb_history *history)
{
	history->sealed = history->sealing;
}
