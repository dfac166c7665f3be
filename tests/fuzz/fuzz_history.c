/* A dead recorder's history. What is recovered from it must be a whole snapshot. */
#include <xxhash.h>

#include "base/io/file.h"
#include "digest.h"
#include "fuzz.h"
#include "mutation.h"
#include "store/codec/meta.h"
#include "store/history/file.h"
#include "store/history/history.h"

#define PREAMBLE "\x89LBH\r\n\x1a\n\1\0\0\0"
#define PREAMBLE_SIZE (sizeof(PREAMBLE) - 1)
/* The reader takes any layout, and one without the empty pages is a hundredth of the size. */
#define HEADER_SIZE 320
#define SLOT_HEAD_SIZE 24
#define MAX_RECORDS 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	LB_AUTOCLOSE int fd = fuzz_file(data, size);
	LB_AUTOCLOSE int snapshot_fd = fuzz_file(NULL, 0);
	LB_OWNED(lb_excerpt) excerpt = NULL;
	struct lb_excerpt_totals totals;
	struct digest saved;

	if (fuzz_refused(lb_history_recover(fd, &excerpt)))
		return 0;
	REQUIRE_OK(lb_excerpt_save(excerpt, snapshot_fd, &totals));
	digest_whole_snapshot(snapshot_fd, &saved);
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		saved.count -= totals.events[stream];
	REQUIRE(saved.count == 0);
	return 0;
}

/* A history, taken apart. */
struct parts {
	struct lb_history_file file;
	struct lb_history_state state;
	struct lb_buffer meta;
	struct record {
		size_t share;
		struct lb_buffer contents;
	} records[MAX_RECORDS]; /* newest first */
	size_t record_count;
};

static void release_parts(struct parts *parts)
{
	lb_history_file_release(&parts->file);
	lb_buffer_release(&parts->meta);
	for (size_t i = 0; i < parts->record_count; i++)
		lb_buffer_release(&parts->records[i].contents);
}

static void take_records(struct parts *parts, size_t share)
{
	const struct lb_stream_ring_state *stream_ring = &parts->state.stream_rings[share];
	struct lb_tail_ring ring = lb_history_file_ring(&parts->file, share);
	LB_CLEANUP(lb_tail_copy_release) struct lb_tail_copy copy = {0};
	struct lb_tail_record found;

	if (stream_ring->end - stream_ring->start > parts->file.size ||
	    !lb_tail_ring_copy(&ring, stream_ring->start, stream_ring->end, &copy))
		return;
	for (struct lb_tail_walk walk = lb_tail_walk_from_newest(&copy);
	     parts->record_count < MAX_RECORDS && lb_tail_walk_back(&walk, &found);) {
		struct record *record = &parts->records[parts->record_count++];

		record->share = share;
		lb_buffer_put(&record->contents, found.contents.next,
			      lb_cursor_left(&found.contents));
	}
}

static bool take_apart(int fd, struct parts *parts)
{
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {0};

	if (fuzz_refused(lb_history_file_open(&parts->file, fd, NULL)) ||
	    fuzz_refused(lb_history_file_get_state(&parts->file, &parts->state)))
		return false;
	if (!fuzz_refused(lb_history_file_get_meta(&parts->file, &meta, NULL)))
		lb_meta_encode(&meta, &parts->meta);
	for (size_t share = 0; share < parts->file.share_count; share++)
		take_records(parts, share);
	return true;
}

static void mutate_record(struct record *record, unsigned *seed)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer old = record->contents;
	struct lb_cursor in = lb_cursor_over(old.bytes, old.size);
	uint8_t prefix[sizeof(struct lb_record_prefix)];

	fuzz_take(&in, prefix, sizeof(prefix));
	if (one_in(seed, 16))
		mutate_in_place(prefix, sizeof(prefix), seed);
	record->contents = (struct lb_buffer){0};
	lb_buffer_put(&record->contents, prefix, sizeof(prefix));
	put_mutated_chunk(&record->contents, in, seed);
}

/* The ring is just large enough, so most of them wrap. */
static void put_share(struct parts *parts, size_t share, uint64_t *offset)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer bytes = {0};
	struct lb_stream_ring_state *stream_ring = &parts->state.stream_rings[share];
	struct lb_share *place = &parts->file.shares[share];

	*place = (struct lb_share){place->stream, *offset, 1};
	for (size_t i = 0; i < parts->record_count; i++)
		if (parts->records[i].share == share)
			place->size += parts->records[i].contents.size + LB_TAIL_RECORD_OVERHEAD;
	*offset += place->size;

	struct lb_tail_ring ring = lb_history_file_ring(&parts->file, share);

	ring.head = stream_ring->start;
	for (size_t i = parts->record_count; i--;) {
		const struct record *record = &parts->records[i];

		if (record->share != share)
			continue;
		lb_tail_record_begin(&bytes);
		lb_buffer_put(&bytes, record->contents.bytes, record->contents.size);
		REQUIRE(lb_tail_ring_append(&ring, &bytes));
	}
	stream_ring->end = ring.head;
}

static void put_slot(int fd, uint64_t offset, uint64_t salt, const void *contents, size_t size)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer slot = {0};

	lb_buffer_put(&slot, (uint64_t[]){1, size}, 2 * sizeof(uint64_t));
	lb_buffer_put(&slot, contents, size);

	uint64_t checksum = XXH3_64bits_withSeed(slot.bytes, slot.size, salt);

	REQUIRE(lb_write_all_at(fd, &checksum, sizeof(checksum), offset) &&
		lb_write_all_at(fd, slot.bytes, slot.size, offset + sizeof(checksum)));
}

static void put_header(const struct lb_history_file *file, unsigned *seed)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer layout = {0};
	uint64_t numbers[] = {file->state_slots.offset, file->state_slots.size,
			      file->meta_slots.offset, file->meta_slots.size, file->share_count};

	lb_buffer_put(&layout, &file->salt, sizeof(file->salt));
	for (size_t i = 0; i < LB_COUNT(numbers); i++)
		lb_buffer_put_varint(&layout, numbers[i]);
	for (size_t i = 0; i < file->share_count; i++) {
		struct lb_share share = file->shares[i];
		const char *name = share.stream < LB_STREAM_COUNT
					   ? lb_stream_schemas[share.stream].name
					   : "new";

		if (one_in(seed, 256))
			share.offset = awkward_number(seed, share.offset);
		if (one_in(seed, 256))
			share.size = awkward_number(seed, share.size);
		lb_buffer_put(&layout, name, strlen(name) + 1);
		lb_buffer_put_varint(&layout, share.offset);
		lb_buffer_put_varint(&layout, share.size);
	}
	if (one_in(seed, 16))
		mutate_buffer(&layout, seed);
	REQUIRE(lb_write_all_at(file->fd, PREAMBLE, PREAMBLE_SIZE, 0));
	put_slot(file->fd, PREAMBLE_SIZE, 0, layout.bytes, layout.size);
}

/* Only the first slot of each pair is written: the second lies over whatever follows. */
static void put_together(struct parts *parts, unsigned *seed)
{
	struct lb_history_file *file = &parts->file;
	size_t state_size = offsetof(struct lb_history_state, stream_rings) +
			    file->share_count * sizeof(struct lb_stream_ring_state);

	file->state_slots = (struct lb_slot_pair){HEADER_SIZE, SLOT_HEAD_SIZE + state_size};
	file->meta_slots = (struct lb_slot_pair){HEADER_SIZE + file->state_slots.size,
						 SLOT_HEAD_SIZE + parts->meta.size};

	uint64_t offset = file->meta_slots.offset + file->meta_slots.size;

	for (size_t share = 0; share < file->share_count; share++)
		put_share(parts, share, &offset);
	if (one_in(seed, 6)) {
		uint64_t *word = (uint64_t *)&parts->state + pick(seed, state_size / sizeof(*word));

		*word = awkward_number(seed, *word);
	}
	put_slot(file->fd, file->state_slots.offset, file->salt, &parts->state, state_size);
	put_slot(file->fd, file->meta_slots.offset, file->salt, parts->meta.bytes,
		 parts->meta.size);
	put_header(file, seed);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	LB_AUTOCLOSE int fd = fuzz_file(data, size);
	LB_CLEANUP(release_parts) struct parts parts = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer file = {0};

	if (!take_apart(fd, &parts))
		return LLVMFuzzerMutate(data, size, max_size);
	if (!parts.record_count || one_in(&seed, 8))
		mutate_buffer(&parts.meta, &seed);
	else
		mutate_record(&parts.records[pick(&seed, parts.record_count)], &seed);
	REQUIRE(ftruncate(fd, 0) == 0);
	put_together(&parts, &seed);
	fuzz_read_back(fd, &file);
	if (one_in(&seed, 16))
		mutate_buffer(&file, &seed);
	return deliver(&file, data, size, max_size);
}
