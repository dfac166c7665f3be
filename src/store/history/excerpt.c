#include "store/history/excerpt.h"

#include "store/codec/decoder.h"
#include "store/snapshot/snapshot.h"

/* A ring is read in pieces of the first size; of the second only where that holds no record. */
#define USUAL_PIECE_SIZE (256 * LB_KIB)
#define MAX_RECORD_SIZE (2 * LB_MIB)
#define LARGE_PIECE_SIZE (2 * MAX_RECORD_SIZE)

static struct lb_error *accept_added(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_excerpt *excerpt = LB_CONTAINER_OF(sink, struct lb_excerpt, sink);
	struct lb_event own = *event;

	lb_translate_event(&excerpt->translator, &own);
	LB_TRY(lb_catalog_check(&excerpt->catalog));
	return lb_vector_push(&excerpt->added, own) ? NULL : lb_error_no_memory();
}

struct lb_error *lb_excerpt_new(struct lb_range range, const struct lb_catalog *source,
				struct lb_excerpt **result)
{
	struct lb_excerpt *excerpt = calloc(1, sizeof(*excerpt));

	if (!excerpt)
		return lb_error_no_memory();
	excerpt->range = range;
	excerpt->fd = -1;
	excerpt->sink.accept = accept_added;
	lb_catalog_init(&excerpt->catalog);
	excerpt->translator.from = source ? source : &excerpt->catalog;
	excerpt->translator.to = &excerpt->catalog;
	*result = excerpt;
	return NULL;
}

struct lb_error *lb_excerpt_add_ring(struct lb_excerpt *excerpt, enum lb_stream stream,
				     const struct lb_tail_ring *ring, struct lb_lender *lender,
				     const struct lb_stream_ring_state *state, bool has_evicted,
				     uint64_t sealed_until)
{
	struct lb_excerpt_part *part = malloc(sizeof(*part));

	if (!part || !lb_vector_push(&excerpt->parts, part)) {
		free(part);
		return lb_error_no_memory();
	}
	*part = (struct lb_excerpt_part){stream, *state, has_evicted,
					 sealed_until != LB_NOTHING_SEALED};

	uint64_t start = state->start;

	if (part->skips_carried) {
		/* What the ring gave up beyond that position shows as missing records. */
		part->state.start = LB_MIN(sealed_until, state->end);
		part->state.whole_since = 0;
		start = LB_MAX(start, part->state.start);
	}
	if (ring)
		part->records = (struct lb_loan){*ring, lender, start, state->end};
	lb_loan_begin(&part->records);
	return NULL;
}

void lb_excerpt_note_unread(struct lb_excerpt *excerpt)
{
	if (!excerpt->is_incomplete)
		lb_note_error(&excerpt->meta.notes,
			      lb_error_os(EIO, "part of the history could not be read"));
	excerpt->is_incomplete = true;
}

uint64_t lb_excerpt_size(const struct lb_excerpt *excerpt)
{
	uint64_t size = 0;

	lb_vector_for_each(part, &excerpt->parts)
		size += (*part)->records.end - (*part)->records.start;
	return size;
}

void lb_excerpt_cover(struct lb_excerpt *excerpt, struct lb_range recorded)
{
	struct lb_range covered = lb_range_common(recorded, excerpt->range);

	excerpt->meta.covered =
		(struct lb_range){LB_MIN(covered.since, covered.until), covered.until};
}

void lb_excerpt_return_records(struct lb_excerpt *excerpt)
{
	lb_vector_for_each(part, &excerpt->parts) {
		lb_loan_end(&(*part)->records);
		free(*part);
	}
	lb_vector_release(&excerpt->parts);
	lb_close(&excerpt->fd);
}

void lb_excerpt_free(struct lb_excerpt *excerpt)
{
	if (!excerpt)
		return;
	lb_excerpt_return_records(excerpt);
	lb_meta_release(&excerpt->meta);
	lb_translator_release(&excerpt->translator);
	lb_catalog_release(&excerpt->catalog);
	lb_vector_release(&excerpt->added);
	free(excerpt);
}

/* The work of one lb_excerpt_save(). */
struct saving {
	struct lb_sink sink;
	struct lb_excerpt *excerpt;
	struct lb_snapshot_writer *writer;
	struct lb_excerpt_totals totals;
	/* The writer copies what it needs, so this one is cleared with each segment. */
	struct lb_catalog catalog;
	struct lb_decoder decoder;
	LB_VECTOR(struct lb_tail_record) records; /* of one piece, newest first */
	bool lacks_stacks;			  /* of the record in hand */
};

static void release_saving(struct saving *saving)
{
	lb_snapshot_writer_free(saving->writer);
	lb_decoder_release(&saving->decoder);
	lb_catalog_release(&saving->catalog);
	lb_vector_release(&saving->records);
}

static struct lb_error *save_event(struct saving *saving, const struct lb_event *event)
{
	saving->totals.events[event->stream]++;
	return lb_sink_put(lb_snapshot_writer_sink(saving->writer), event);
}

/* Its stacks go from the segment's dictionary straight to the writer. */
static struct lb_error *save_decoded(struct lb_sink *sink, const struct lb_event *event)
{
	struct saving *saving = LB_CONTAINER_OF(sink, struct saving, sink);
	const struct lb_dictionary *dictionary = &saving->decoder.dictionary;
	struct lb_event plain = *event;

	plain.at[LB_COL_STACK] &= ~LB_DEFERRED_STACK;
	plain.at[LB_COL_OTHER_STACK] &= ~LB_DEFERRED_STACK;
	if (lb_dictionary_has(dictionary, LB_TABLE_STACK, plain.at[LB_COL_STACK]) &&
	    lb_dictionary_has(dictionary, LB_TABLE_STACK, plain.at[LB_COL_OTHER_STACK]))
		return save_event(saving, &plain);
	saving->lacks_stacks = true;
	return NULL;
}

static struct lb_error *save_gap(struct saving *saving, struct lb_gap gap)
{
	if (!lb_ranges_overlap(gap.range, saving->excerpt->range))
		return NULL;

	struct lb_event event = lb_gap_event(&saving->catalog, &gap);

	LB_TRY(lb_catalog_check(&saving->catalog));
	return save_event(saving, &event);
}

/* A gap of which only the bounds are known. It begins no earlier than the snapshot. */
static struct lb_error *save_hole(struct saving *saving, enum lb_stream stream,
				  struct lb_range range, const char *reason)
{
	const struct lb_excerpt *excerpt = saving->excerpt;

	range = lb_range_common(
		range, (struct lb_range){excerpt->meta.covered.since, excerpt->range.until});
	if (range.since > range.until)
		return NULL;
	return save_gap(saving, (struct lb_gap){stream, range, reason, LB_ABSENT, LB_ABSENT});
}

/* How far one ring's records have been followed, from the oldest. */
struct replay {
	enum lb_stream stream;
	struct lb_loan *loan;
	uint64_t position;    /* where the next record should start */
	uint64_t whole_until; /* the latest end of any event before a break */
	bool has_evicted;     /* a lost record may have held events of any age */
	bool skips_carried;
	bool broken; /* nothing can be decoded until a segment begins */
};

static struct lb_error *save_damage(struct saving *saving, const struct replay *replay,
				    uint64_t until)
{
	struct lb_range range = {replay->has_evicted ? 0 : LB_MIN(replay->whole_until, until),
				 until};

	bool was_overtaken = lb_loan_was_overtaken(replay->loan);
	bool was_given_up = replay->position < replay->loan->start;
	const char *reason = was_overtaken || was_given_up ? LB_OVERWRITTEN : "history damaged";

	lb_note(&saving->excerpt->meta.notes, "part of the history's %s stream was %s",
		lb_stream_schemas[replay->stream].name,
		was_given_up	? "overwritten before it could be archived"
		: was_overtaken ? "overwritten during the save, and could not be set aside"
				: "damaged");
	/* What those streams lost was told by gaps. */
	lb_vector_for_each(part, &saving->excerpt->parts)
		if (replay->stream == LB_STREAM_GAP && (*part)->stream != LB_STREAM_GAP &&
		    (*part)->has_evicted && !replay->skips_carried)
			LB_TRY(save_hole(saving, (*part)->stream, (struct lb_range){0, until},
					 reason));
	return save_hole(saving, replay->stream, range, reason);
}

static struct lb_error *replay_record(struct saving *saving, struct replay *replay,
				      struct lb_tail_record record)
{
	bool begins_segment = lb_cursor_u8(&record.contents);
	uint64_t latest_before = lb_cursor_u64(&record.contents);
	struct lb_label label = lb_label_read(&record.contents);
	uint64_t left_out;

	replay->broken |= record.start != replay->position || record.contents.failed;
	if (begins_segment && !record.contents.failed) {
		if (replay->broken)
			LB_TRY(save_damage(saving, replay, latest_before));
		replay->broken = false;
		lb_dictionary_release(&saving->decoder.dictionary);
		lb_catalog_clear(&saving->catalog);
		lb_snapshot_writer_take_stacks_from(saving->writer, &saving->decoder.dictionary);
	}
	replay->position = record.end;
	if (replay->broken)
		return NULL;

	LB_OWNED(lb_error) error = lb_decoder_load(&saving->decoder, record.contents);

	if (error) {
		replay->broken = true;
		return lb_is_damage(error) ? NULL : LB_STEAL(error);
	}
	if (replay->skips_carried && label.kind == LB_CHUNK_CARRIED)
		return NULL;
	saving->lacks_stacks = false;
	LB_TRY(lb_decoder_emit(&saving->decoder, saving->excerpt->range, &saving->sink, &left_out));
	replay->broken = left_out > 0 || saving->lacks_stacks;
	if (!replay->broken)
		replay->whole_until = LB_MAX(latest_before, label.range.until);
	return NULL;
}

/* Replays the whole records among `size` bytes, and moves *start past the last of them. */
static struct lb_error *replay_piece(struct saving *saving, struct replay *replay, uint64_t *start,
				     uint64_t size)
{
	LB_CLEANUP(lb_tail_copy_release) struct lb_tail_copy piece = {0};
	uint64_t end = *start + LB_MIN(size, replay->loan->end - *start);
	struct lb_tail_record record;

	errno = 0;
	if (!lb_loan_read(replay->loan, *start, end, &piece))
		return lb_error_no_memory();
	/* What cannot be read is left as zeroes, and found to be damage. */
	if (errno == EIO)
		lb_excerpt_note_unread(saving->excerpt);
	for (struct lb_tail_walk walk = lb_tail_walk_from_newest(&piece);
	     lb_tail_walk_back(&walk, &record);)
		if (!lb_vector_push(&saving->records, record))
			return lb_error_no_memory();
	while (saving->records.count) {
		record = saving->records.items[--saving->records.count];
		LB_TRY(replay_record(saving, replay, record));
		*start = record.end;
	}
	return NULL;
}

static struct lb_error *save_records(struct saving *saving, struct lb_excerpt_part *part)
{
	struct lb_loan *loan = &part->records;
	struct replay replay = {part->stream,	   loan,
				part->state.start, part->state.whole_since,
				part->has_evicted, part->skips_carried};

	saving->decoder.dictionary.stored_size = loan->end - loan->start;
	for (uint64_t position = loan->start; position < loan->end;) {
		uint64_t before = position;

		LB_TRY(replay_piece(saving, &replay, &position, USUAL_PIECE_SIZE));
		if (position == before)
			LB_TRY(replay_piece(saving, &replay, &position, LARGE_PIECE_SIZE));
		if (position == before)
			position += LB_MIN(MAX_RECORD_SIZE, loan->end - position);
	}
	if (replay.broken || replay.position != part->state.end)
		return save_damage(saving, &replay, part->state.latest);
	return NULL;
}

static struct lb_error *save_part(struct saving *saving, struct lb_excerpt_part *part)
{
	const struct lb_stream_ring_state *state = &part->state;

	if (state->whole_since)
		LB_TRY(save_hole(saving, part->stream, (struct lb_range){0, state->whole_since - 1},
				 LB_OVERWRITTEN));
	if (state->loss.count)
		LB_TRY(save_gap(saving, lb_loss_gap(part->stream, state->loss)));
	return save_records(saving, part);
}

static struct lb_error *save_added(struct saving *saving)
{
	LB_CLEANUP(lb_translator_release)
	struct lb_translator translator = {&saving->excerpt->catalog, &saving->catalog};

	lb_snapshot_writer_take_stacks_from(saving->writer, NULL);
	lb_vector_for_each(added, &saving->excerpt->added) {
		struct lb_event event = *added;

		lb_translate_event(&translator, &event);
		LB_TRY(save_event(saving, &event));
	}
	return lb_catalog_check(&saving->catalog);
}

struct lb_error *lb_excerpt_save(struct lb_excerpt *excerpt, int fd,
				 struct lb_excerpt_totals *totals)
{
	LB_CLEANUP(release_saving) struct saving saving = {{save_decoded}, excerpt};

	lb_catalog_init(&saving.catalog);
	saving.decoder =
		(struct lb_decoder){{&saving.catalog}, &excerpt->meta.notes, .defers_stacks = true};
	lb_excerpt_cover(excerpt, excerpt->meta.covered);
	LB_TRY(lb_snapshot_writer_new(fd, &saving.catalog, &saving.writer));
	lb_snapshot_writer_take_stacks_from(saving.writer, &saving.decoder.dictionary);
	LB_TRY(lb_snapshot_writer_describe(saving.writer, &excerpt->meta));
	lb_vector_for_each(part, &excerpt->parts)
		LB_TRY(save_part(&saving, *part));
	LB_TRY(save_added(&saving));
	LB_TRY(lb_snapshot_writer_finish(saving.writer, &excerpt->meta));
	saving.totals.containers = lb_snapshot_writer_containers(saving.writer);
	saving.totals.bytes = lb_snapshot_writer_size(saving.writer);
	if (totals)
		*totals = saving.totals;
	return NULL;
}
