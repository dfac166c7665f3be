/*
 * A snapshot may be all that is left of an incident, so damage must cost only what it touched. Each
 * block has its own checksum, a lost index is rebuilt by a walk from the front, and an event whose
 * rows are missing is left out and counted, never shown under another name. Rows are fetched as
 * events need them, so a short window of a long file reads little of it.
 */
#include <fcntl.h>
#include <inttypes.h>

#include "base/collections/search.h"
#include "base/units.h"
#include "store/codec/decoder.h"
#include "store/codec/meta.h"
#include "store/snapshot/container_uses.h"
#include "store/snapshot/file.h"
#include "store/snapshot/snapshot.h"

#define MANY_ROWS 400000
#define MANY_STRING_BYTES (256 * LB_KIB) /* as they are stored */
/* Stacks are cut where each event brings so many new rows, and all together more than a million. */
#define DISTINCT_ROWS_PER_EVENT 32
#define MAX_UNCUT_ROWS 1000000
#define MIN_CUT_DEPTH 8

struct row_block {
	const struct lb_block *block;
	/* When it was last fetched. */
	uint64_t forgettings; /* the dictionary's, plus one */
	uint64_t scan;
};

struct lb_snapshot {
	struct lb_block_reader file;
	struct lb_decoder decoder;
	struct lb_meta meta;
	/* Where the index says which rows each block has, they are fetched as needed. */
	LB_VECTOR(struct row_block) row_blocks[LB_TABLE_COUNT];
	size_t rows_loaded; /* otherwise, the blocks before this one have given theirs */
	uint64_t scans;
	lb_container_uses containers;
	struct lb_sink container_sink;
	bool damaged;
};

static struct lb_short_text time_into(const struct lb_snapshot *snapshot, uint64_t time)
{
	return lb_format_duration(lb_sub_or_zero(time, snapshot->meta.covered.since));
}

/* Turns a block's damage into a note. Any other failure passes through. */
static struct lb_error *tolerate(struct lb_snapshot *snapshot, const struct lb_block *block,
				 struct lb_error *error)
{
	if (!lb_is_damage(error))
		return error;
	snapshot->damaged = true;
	if (block->kind == LB_CHUNK_EVENTS)
		lb_note(snapshot->file.notes,
			"%s %s events are missing, from %s to %s into the recording: "
			"the block at offset %" PRIu64 " is damaged (%s)",
			lb_format_count(block->count).text, lb_stream_schemas[block->stream].name,
			time_into(snapshot, block->range.since).text,
			time_into(snapshot, block->range.until).text, block->offset,
			error->message);
	else if (block->kind == LB_CHUNK_CONTAINERS)
		lb_note(snapshot->file.notes,
			"the block at offset %" PRIu64 " is damaged (%s), but held only a summary",
			block->offset, error->message);
	else
		lb_note(snapshot->file.notes,
			"%s missing: the block at offset %" PRIu64 " is damaged (%s)",
			block->kind == LB_CHUNK_META ? "a description of the recording is"
						     : "some names, stacks or events are",
			block->offset, error->message);
	lb_error_free(error);
	return NULL;
}

static bool holds_events(const struct lb_block *block)
{
	return block->kind == LB_CHUNK_EVENTS && block->stream < LB_STREAM_COUNT;
}

static const struct lb_block *find_block(const struct lb_snapshot *snapshot,
					 enum lb_chunk_kind kind)
{
	lb_vector_for_each(block, &snapshot->file.blocks)
		if (block->kind == kind)
			return block;
	return NULL;
}

static struct lb_error *list_blocks(struct lb_snapshot *snapshot)
{
	struct lb_block_reader *file = &snapshot->file;
	LB_OWNED(lb_error) error = lb_blocks_read_index(file, &snapshot->decoder.unpacker);
	uint64_t end;
	bool complete;

	if (!lb_is_damage(error))
		return LB_STEAL(error);
	snapshot->damaged = true;
	if (error->os_error == EIO)
		lb_note(file->notes, "%s", error->message);
	LB_TRY(lb_blocks_walk(file, &end, &complete));
	if (!complete && !find_block(snapshot, LB_CHUNK_EVENTS))
		return lb_error_new("the snapshot is cut short or damaged at offset %" PRIu64
				    ", before its first event",
				    end);
	if (complete && file->size > end + LB_SNAPSHOT_TRAILER_SIZE)
		lb_note(file->notes,
			"the snapshot ends at offset %" PRIu64 ", and the %s after that "
			"could not be read as another",
			end + LB_SNAPSHOT_TRAILER_SIZE,
			lb_format_size(file->size - end - LB_SNAPSHOT_TRAILER_SIZE).text);
	else
		lb_note(file->notes,
			"the snapshot is cut short or damaged at offset %" PRIu64 ": %s", end,
			complete ? "its trailer is missing, which costs no events"
				 : "any events that were stored after that are missing");
	return NULL;
}

static struct lb_error *unpack_block(struct lb_snapshot *snapshot, const struct lb_block *block,
				     struct lb_payload *payload)
{
	struct lb_cursor packed;

	LB_TRY(lb_blocks_get(&snapshot->file, block, &packed));
	return lb_unpack(&snapshot->decoder.unpacker, packed, payload);
}

static struct lb_error *load_meta(struct lb_snapshot *snapshot, const struct lb_block *block)
{
	struct lb_payload payload;

	LB_TRY(unpack_block(snapshot, block, &payload));
	return lb_meta_decode(payload.bytes, &snapshot->meta, snapshot->file.notes);
}

static void infer_meta(struct lb_snapshot *snapshot)
{
	struct lb_meta *meta = &snapshot->meta;

	lb_vector_for_each(block, &snapshot->file.blocks) {
		if (!holds_events(block))
			continue;
		meta->covered =
			meta->streams ? lb_range_join(meta->covered, block->range) : block->range;
		meta->streams |= LB_STREAM_BIT(block->stream);
	}
	snapshot->damaged = true;
	lb_note(snapshot->file.notes, "the snapshot's description is missing: its host, wall clock "
				      "and trigger are unknown");
}

/* The last description that is intact counts. */
static struct lb_error *read_meta(struct lb_snapshot *snapshot)
{
	bool described = false;

	lb_vector_for_each(block, &snapshot->file.blocks) {
		if (block->kind != LB_CHUNK_META)
			continue;

		struct lb_error *error = load_meta(snapshot, block);

		described |= !error;
		LB_TRY(tolerate(snapshot, block, error));
	}
	if (!described)
		infer_meta(snapshot);
	return NULL;
}

static struct lb_error *fetch_block(struct lb_snapshot *snapshot, const struct lb_block *block)
{
	struct lb_row_range rows = {block->table, block->range.since, block->range.until};
	struct lb_cursor packed;

	LB_TRY(lb_blocks_get(&snapshot->file, block, &packed));
	return lb_decoder_fetch(&snapshot->decoder, packed, &rows);
}

static struct lb_error *fetch_rows(struct lb_dictionary *dictionary, enum lb_table table, lb_id id)
{
	struct lb_snapshot *snapshot =
		LB_CONTAINER_OF(dictionary, struct lb_snapshot, decoder.dictionary);
	struct row_block *blocks = snapshot->row_blocks[table].items;
	size_t count = snapshot->row_blocks[table].count;
	size_t found = LB_COUNT_BEFORE(count, i, blocks[i].block->range.until < id);

	if (found == count || blocks[found].forgettings == dictionary->forgettings + 1)
		return NULL;

	struct row_block before = blocks[found];
	uint64_t held = dictionary->held;
	struct lb_error *error = fetch_block(snapshot, before.block);

	blocks[found] =
		(struct row_block){before.block, dictionary->forgettings + 1, snapshot->scans};
	if (before.forgettings && before.scan == snapshot->scans)
		dictionary->held_again += dictionary->held - held;
	return tolerate(snapshot, before.block, error);
}

/* Fills `last` with each table's last id. False unless the labels account for every row. */
static bool rows_are_labelled(const struct lb_snapshot *snapshot, uint64_t last[LB_TABLE_COUNT])
{
	lb_vector_for_each(block, &snapshot->file.blocks) {
		if (block->kind != LB_CHUNK_ROWS)
			continue;
		if (block->table == LB_TABLE_COUNT ||
		    block->range.since != last[block->table] + 1 ||
		    block->range.until > lb_dictionary_limit(&snapshot->decoder.dictionary))
			return false;
		last[block->table] = block->range.until;
	}
	return find_block(snapshot, LB_CHUNK_ROWS);
}

static struct lb_error *announce_rows(struct lb_snapshot *snapshot)
{
	uint64_t last[LB_TABLE_COUNT] = {0}, events = 0;

	if (!rows_are_labelled(snapshot, last))
		return NULL;
	lb_vector_for_each(block, &snapshot->file.blocks)
		if (block->kind == LB_CHUNK_ROWS &&
		    !lb_vector_push(&snapshot->row_blocks[block->table], (struct row_block){block}))
			return lb_error_no_memory();
	LB_TRY(lb_dictionary_announce(&snapshot->decoder.dictionary, last));
	lb_vector_for_each(block, &snapshot->file.blocks)
		if (holds_events(block) && lb_stream_has(block->stream, LB_COL_STACK))
			events += block->count;
	lb_dictionary_expect(&snapshot->decoder.dictionary, events);
	snapshot->decoder.dictionary.fetch = fetch_rows;
	snapshot->rows_loaded = snapshot->file.blocks.count;
	return NULL;
}

/* Takes the result of work that may have fetched rows. */
static struct lb_error *after_fetching(struct lb_snapshot *snapshot, struct lb_error *error)
{
	LB_OWNED(lb_error) failure = LB_STEAL(snapshot->decoder.dictionary.failure);

	if (error || !lb_is_damage(failure))
		return error ?: LB_STEAL(failure);
	snapshot->damaged = true;
	lb_note(snapshot->file.notes, "some names or stacks are refused: %s", failure->message);
	return NULL;
}

struct lb_error *lb_snapshot_open_part(int fd, uint64_t start, uint64_t size,
				       struct lb_catalog *catalog, struct lb_notes *notes,
				       struct lb_snapshot **result)
{
	LB_OWNED(lb_snapshot) snapshot = calloc(1, sizeof(*snapshot));

	if (!snapshot)
		return lb_error_no_memory();
	snapshot->file =
		(struct lb_block_reader){fcntl(fd, F_DUPFD_CLOEXEC, 0), size, notes, start};
	if (snapshot->file.fd < 0)
		return lb_error_os(errno, "cannot open the snapshot");
	snapshot->decoder = (struct lb_decoder){{catalog, size}, notes};
	LB_TRY(lb_blocks_check_header(&snapshot->file, &snapshot->damaged));
	LB_TRY(list_blocks(snapshot));
	LB_TRY(read_meta(snapshot));
	LB_TRY(announce_rows(snapshot));
	*result = LB_STEAL(snapshot);
	return NULL;
}

const struct lb_meta *lb_snapshot_meta(const struct lb_snapshot *snapshot)
{
	return &snapshot->meta;
}

struct lb_range lb_snapshot_extent(const struct lb_snapshot *snapshot)
{
	struct lb_range extent = snapshot->meta.covered;

	lb_vector_for_each(block, &snapshot->file.blocks)
		if (holds_events(block))
			extent = lb_range_join(extent, block->range);
	return extent;
}

bool lb_snapshot_damaged(const struct lb_snapshot *snapshot)
{
	return snapshot->damaged;
}

static struct lb_error *load_block(struct lb_snapshot *snapshot, const struct lb_block *block)
{
	struct lb_decoder *decoder = &snapshot->decoder;
	struct lb_cursor packed;

	LB_TRY(lb_blocks_get(&snapshot->file, block, &packed));
	decoder->refuses_rows = block->kind == LB_CHUNK_EVENTS;

	struct lb_error *error = lb_decoder_load(decoder, packed);

	decoder->refuses_rows = false;
	LB_TRY(error);
	if (decoder->event_count != block->count ||
	    (block->count && decoder->stream != block->stream))
		return lb_error_new("it is not what the index says");
	return NULL;
}

/* All at once, so that what a scan gives never depends on the scans before it. */
static struct lb_error *load_rows(struct lb_snapshot *snapshot)
{
	for (; snapshot->rows_loaded < snapshot->file.blocks.count; snapshot->rows_loaded++) {
		const struct lb_block *block = &snapshot->file.blocks.items[snapshot->rows_loaded];

		if (block->kind == LB_CHUNK_ROWS)
			LB_TRY(tolerate(snapshot, block, load_block(snapshot, block)));
	}
	return NULL;
}

static struct lb_error *scan_block(struct lb_snapshot *snapshot, const struct lb_block *block,
				   struct lb_range range, struct lb_sink *sink, uint64_t *left_out)
{
	struct lb_error *error = load_block(snapshot, block);

	if (error)
		return tolerate(snapshot, block, error);
	snapshot->decoder.stack_depth = block->stack_depth;
	return after_fetching(snapshot, lb_decoder_emit(&snapshot->decoder, range, sink, left_out));
}

struct lb_error *lb_snapshot_scan(struct lb_snapshot *snapshot, uint32_t streams,
				  struct lb_range range, struct lb_sink *sink)
{
	uint64_t missing[LB_STREAM_COUNT] = {0};

	snapshot->scans++;
	LB_TRY(load_rows(snapshot));
	lb_vector_for_each(block, &snapshot->file.blocks) {
		uint64_t left_out = 0;

		if (!holds_events(block) || !(streams & LB_STREAM_BIT(block->stream)) ||
		    !lb_ranges_overlap(block->range, range))
			continue;
		LB_TRY(scan_block(snapshot, block, range, sink, &left_out));
		missing[block->stream] += left_out;
	}
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		if (!missing[stream])
			continue;
		snapshot->damaged = true;
		lb_note(snapshot->file.notes,
			"%s %s events are left out: the snapshot is damaged, and lacks their names "
			"or stacks",
			lb_format_count(missing[stream]).text, lb_stream_schemas[stream].name);
	}
	return NULL;
}

void lb_snapshot_skip_stacks(struct lb_snapshot *snapshot, uint32_t streams)
{
	snapshot->decoder.stackless = streams;
}

void lb_snapshot_defer_stacks(struct lb_snapshot *snapshot, bool defers)
{
	snapshot->decoder.defers_stacks = defers;
}

bool lb_snapshot_resolve_stack(struct lb_snapshot *snapshot, uint64_t *stack)
{
	lb_id id =
		lb_dictionary_resolve(&snapshot->decoder.dictionary, LB_TABLE_STACK, (lb_id)*stack);

	snapshot->damaged |= id == LB_ROW_MISSING;
	*stack = id == LB_ROW_MISSING ? 0 : id;
	return id != LB_ROW_MISSING;
}

const char *lb_snapshot_peek_function(struct lb_snapshot *snapshot, uint64_t stack)
{
	return lb_dictionary_peek_function(&snapshot->decoder.dictionary, (lb_id)stack);
}

void lb_snapshot_drop_offsets(struct lb_snapshot *snapshot)
{
	snapshot->decoder.dictionary.drops_offsets = true;
}

void lb_snapshot_reduce_stacks(struct lb_snapshot *snapshot, bool reduces)
{
	lb_dictionary_reduce_stacks(&snapshot->decoder.dictionary, reduces);
}

static uint64_t rows_in(const struct lb_block *block)
{
	return block->range.until - block->range.since + 1;
}

/* Marks the blocks in `range` that follow many stack rows for their events. Gives those events. */
static uint64_t mark_distinct(struct lb_snapshot *snapshot, struct lb_range range, uint64_t *rows)
{
	uint64_t events = 0, new_rows = 0;
	bool follows_events = false;

	lb_vector_for_each(block, &snapshot->file.blocks) {
		if (block->kind == LB_CHUNK_ROWS && follows_events)
			new_rows = 0;
		if (block->table == LB_TABLE_STACK)
			new_rows += rows_in(block);
		follows_events = block->kind == LB_CHUNK_EVENTS;
		if (!holds_events(block) || !lb_stream_has(block->stream, LB_COL_STACK) ||
		    !lb_ranges_overlap(block->range, range))
			continue;
		block->stack_depth = new_rows / DISTINCT_ROWS_PER_EVENT > block->count;
		if (block->stack_depth) {
			events += block->count;
			*rows += new_rows;
		}
	}
	return events;
}

static unsigned cut_within(struct lb_snapshot *snapshot, struct lb_range range)
{
	uint64_t rows = 0, events = mark_distinct(snapshot, range, &rows);
	uint64_t depth = rows > MAX_UNCUT_ROWS && events
				 ? LB_MAX(MAX_UNCUT_ROWS / events, MIN_CUT_DEPTH)
				 : 0;

	if (depth >= LB_MAX_STACK_DEPTH)
		depth = 0;
	lb_vector_for_each(block, &snapshot->file.blocks)
		if (block->stack_depth && lb_ranges_overlap(block->range, range))
			block->stack_depth = depth;
	return depth;
}

unsigned lb_snapshot_cut_stacks(struct lb_snapshot *snapshot, struct lb_range range)
{
	/* What is usual is learnt from outside the range too. */
	cut_within(snapshot, LB_ALL_TIME);
	return cut_within(snapshot, range);
}

bool lb_snapshot_has_many_rows(const struct lb_snapshot *snapshot)
{
	uint64_t rows = 0, string_bytes = 0;

	lb_vector_for_each(block, &snapshot->file.blocks) {
		rows += block->table < LB_TABLE_COUNT ? rows_in(block) : 0;
		string_bytes += block->table == LB_TABLE_STRING ? block->size : 0;
	}
	return rows > MANY_ROWS || string_bytes > MANY_STRING_BYTES;
}

void lb_snapshot_add_up_events(const struct lb_snapshot *snapshot, uint64_t events[LB_STREAM_COUNT],
			       uint64_t bytes[LB_STREAM_COUNT])
{
	lb_vector_for_each(block, &snapshot->file.blocks) {
		if (!holds_events(block))
			continue;
		events[block->stream] += block->count;
		bytes[block->stream] += block->size;
	}
}

uint64_t lb_snapshot_rows_held(const struct lb_snapshot *snapshot)
{
	return snapshot->decoder.dictionary.held;
}

static struct lb_error *load_containers(struct lb_snapshot *snapshot, const struct lb_block *block)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer copy = {0};
	struct lb_payload payload;

	LB_TRY(load_rows(snapshot));
	LB_TRY(unpack_block(snapshot, block, &payload));
	/* Fetching a row reuses the payload's memory. */
	lb_buffer_put(&copy, payload.bytes.next, lb_cursor_left(&payload.bytes));
	if (copy.failed)
		return lb_error_no_memory();
	return after_fetching(snapshot,
			      lb_container_uses_decode(lb_cursor_over(copy.bytes, copy.size),
						       &snapshot->decoder.dictionary,
						       &snapshot->containers));
}

static struct lb_error *see_containers(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_snapshot *snapshot = LB_CONTAINER_OF(sink, struct lb_snapshot, container_sink);

	if (!lb_container_uses_add(&snapshot->containers, snapshot->decoder.dictionary.catalog,
				   event))
		return lb_error_no_memory();
	return NULL;
}

static struct lb_error *find_containers(struct lb_snapshot *snapshot)
{
	const struct lb_block *block = find_block(snapshot, LB_CHUNK_CONTAINERS);

	if (block) {
		struct lb_error *error = load_containers(snapshot, block);

		if (!error)
			return NULL;
		LB_TRY(tolerate(snapshot, block, error));
	}
	snapshot->container_sink.accept = see_containers;
	return lb_snapshot_scan(snapshot, LB_ALL_STREAMS, LB_ALL_TIME, &snapshot->container_sink);
}

struct lb_error *lb_snapshot_containers(struct lb_snapshot *snapshot,
					const struct lb_container_use **uses, size_t *count)
{
	snapshot->containers.count = 0;
	LB_TRY(find_containers(snapshot));
	lb_container_uses_compact(&snapshot->containers);
	*uses = snapshot->containers.items;
	*count = snapshot->containers.count;
	return NULL;
}

void lb_snapshot_free(struct lb_snapshot *snapshot)
{
	if (!snapshot)
		return;
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		lb_vector_release(&snapshot->row_blocks[table]);
	lb_block_reader_release(&snapshot->file);
	lb_decoder_release(&snapshot->decoder);
	lb_meta_release(&snapshot->meta);
	lb_vector_release(&snapshot->containers);
	free(snapshot);
}
