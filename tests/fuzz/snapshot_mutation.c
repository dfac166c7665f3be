/* Changes a snapshot at one of three levels: its bytes, one of its chunks, or its events. */
#include <xxhash.h>

#include "fuzz.h"
#include "mutation.h"
#include "store/snapshot/file.h"
#include "store/snapshot/snapshot.h"

#define MAX_CHUNKS 64

struct chunks {
	struct lb_cursor items[MAX_CHUNKS];
	size_t count;
};

/* All but the index, intact or not. */
static void list_chunks(struct lb_cursor file, struct chunks *chunks)
{
	lb_cursor_take(&file, LB_SNAPSHOT_HEADER_SIZE);
	for (chunks->count = 0; chunks->count < MAX_CHUNKS; chunks->count++) {
		lb_cursor_u64(&file);

		struct lb_cursor chunk = lb_cursor_split(&file, lb_cursor_u32(&file));

		if (!lb_cursor_left(&chunk) || *chunk.next == LB_CHUNK_INDEX)
			break;
		chunks->items[chunks->count] = chunk;
	}
}

static void put_block(struct lb_buffer *file, struct lb_cursor chunk)
{
	size_t offset = file->size;
	uint64_t checksum = 0;
	uint32_t size = lb_cursor_left(&chunk);

	lb_buffer_put(file, &checksum, sizeof(checksum));
	lb_buffer_put(file, &size, sizeof(size));
	lb_buffer_put(file, chunk.next, size);
	checksum = XXH3_64bits_withSeed(file->bytes + offset + sizeof(checksum),
					sizeof(size) + size, offset);
	memcpy(file->bytes + offset, &checksum, sizeof(checksum));
}

static void put_index(struct lb_buffer *file, const struct chunks *chunks, unsigned *seed)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer entries = {0}, index = {0};
	uint64_t trailer[2] = {file->size};

	for (size_t i = 0; i < chunks->count; i++) {
		struct lb_cursor chunk = chunks->items[i];

		lb_buffer_put_varint(&entries, lb_cursor_left(&chunk));

		struct lb_label label = lb_label_read(&chunk);

		lb_label_put(&entries, &label);
	}
	if (one_in(seed, 16))
		mutate_buffer(&entries, seed);
	lb_label_put(&index, &(struct lb_label){.kind = LB_CHUNK_INDEX});
	lb_buffer_put(&index, &(uint8_t){0}, 1);
	lb_buffer_put_varint(&index, entries.size);
	lb_buffer_put(&index, entries.bytes, entries.size);
	put_block(file, lb_cursor_over(index.bytes, index.size));
	trailer[1] = XXH3_64bits_withSeed(trailer, sizeof(trailer[0]), file->size);
	lb_buffer_put(file, trailer, sizeof(trailer));
}

static void change_a_chunk(struct lb_cursor old, struct lb_buffer *file, unsigned *seed)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer changed = {0};
	struct chunks chunks;

	list_chunks(old, &chunks);
	if (!chunks.count)
		return;

	struct lb_cursor *chosen = &chunks.items[pick(seed, chunks.count)];

	if (one_in(seed, 32)) {
		*chosen = chunks.items[--chunks.count];
	} else if (one_in(seed, 32) && chunks.count < MAX_CHUNKS) {
		chunks.items[chunks.count++] = *chosen;
	} else {
		put_mutated_chunk(&changed, *chosen, seed);
		*chosen = lb_cursor_over(changed.bytes, changed.size);
	}
	lb_buffer_put(file, LB_SNAPSHOT_MAGIC, LB_SNAPSHOT_MAGIC_SIZE);
	lb_buffer_put(file, &(uint32_t){LB_SNAPSHOT_VERSION}, sizeof(uint32_t));
	for (size_t i = 0; i < chunks.count; i++)
		put_block(file, chunks.items[i]);
	put_index(file, &chunks, seed);
}

/* Passes events on, with one column changed in some of them. */
struct meddler {
	struct lb_sink sink;
	struct lb_sink *next;
	const struct lb_catalog *catalog;
	unsigned *seed;
	enum lb_column column;
	size_t rarity;
};

static struct lb_error *meddle(struct lb_sink *sink, const struct lb_event *original)
{
	struct meddler *meddler = LB_CONTAINER_OF(sink, struct meddler, sink);
	const struct lb_column_schema *schema = &lb_column_schemas[meddler->column];
	struct lb_event event = *original;
	uint64_t *value = &event.at[meddler->column];

	if (!lb_stream_has(event.stream, meddler->column) ||
	    !one_in(meddler->seed, meddler->rarity))
		return lb_sink_put(meddler->next, &event);
	if (schema->type == LB_TYPE_REFERENCE)
		*value = pick(meddler->seed, lb_catalog_count(meddler->catalog, schema->target));
	else
		*value = awkward_number(meddler->seed, *value);
	return lb_sink_put(meddler->next, &event);
}

static void meddle_with_times(struct lb_meta *meta, unsigned *seed)
{
	uint64_t *times[] = {&meta->covered.since, &meta->covered.until, &meta->trigger.time,
			     meta->clock.count ? &meta->clock.items[0].wall : NULL};
	uint64_t *time = times[pick(seed, LB_COUNT(times))];

	if (time)
		*time = awkward_number(seed, *time);
}

static void change_events(struct lb_cursor old, struct lb_buffer *file, unsigned *seed)
{
	LB_AUTOCLOSE int from = fuzz_file(old.next, lb_cursor_left(&old));
	LB_AUTOCLOSE int to = fuzz_file(NULL, 0);
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {0};
	LB_OWNED(lb_snapshot) snapshot = NULL;
	LB_OWNED(lb_snapshot_writer) writer = NULL;

	lb_catalog_init(&catalog);
	if (fuzz_refused(lb_snapshot_open_part(from, 0, lseek(from, 0, SEEK_END), &catalog, NULL,
					       &snapshot)))
		return;
	REQUIRE_OK(lb_snapshot_writer_new(to, &catalog, &writer));
	REQUIRE_OK(lb_meta_copy(&meta, lb_snapshot_meta(snapshot)));

	struct meddler meddler = {{meddle}, lb_snapshot_writer_sink(writer), &catalog, seed};

	/* Nearly every stream has the first few columns. */
	meddler.column = pick(seed, one_in(seed, 2) ? LB_COL_STACK + 1 : LB_COLUMN_COUNT);
	meddler.rarity = 1 << pick(seed, 6);
	if (one_in(seed, 8))
		meddle_with_times(&meta, seed);
	if (!fuzz_refused(lb_snapshot_scan(snapshot, LB_ALL_STREAMS, LB_ALL_TIME, &meddler.sink)) &&
	    !fuzz_refused(lb_snapshot_writer_finish(writer, &meta)))
		fuzz_read_back(to, file);
}

size_t mutate_snapshot(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer file = {0};

	if (one_in(&seed, 4))
		change_events(lb_cursor_over(data, size), &file, &seed);
	else if (!one_in(&seed, 16))
		change_a_chunk(lb_cursor_over(data, size), &file, &seed);
	return deliver(&file, data, size, max_size);
}
