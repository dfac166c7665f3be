#include <fcntl.h>

#include "recording.h"
#include "store/codec/column.h"
#include "store/snapshot/file.h"

struct written {
	int fd;
	uint64_t size;
	LB_VECTOR(uint64_t) digests; /* event N is at N milliseconds */
	uint64_t digest;
};

static void release_written(struct written *written)
{
	lb_close(&written->fd);
	lb_vector_release(&written->digests);
}

#define WRITTEN LB_CLEANUP(release_written) struct written

static struct written write_random(uint64_t seed, size_t count, unsigned stream_count)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_OWNED(lb_snapshot_writer) writer = NULL;
	struct lb_meta meta = {.covered = {0, count * LB_MILLISECOND}, .streams = LB_ALL_STREAMS};
	struct written written = {.fd = new_file()};

	lb_catalog_init(&catalog);
	assert_ok(lb_snapshot_writer_new(written.fd, &catalog, &writer));
	for (size_t i = 0; i < count; i++) {
		if (!random_below(&seed, 500))
			lb_catalog_clear(&catalog);

		enum lb_stream stream = random_below(&seed, stream_count);
		struct lb_event event = random_event(&catalog, stream, i * LB_MILLISECOND, &seed);
		uint64_t digest = event_digest(&catalog, &event);

		assert_true(lb_vector_push(&written.digests, digest));
		written.digest += digest;
		assert_ok(lb_sink_put(lb_snapshot_writer_sink(writer), &event));
	}
	assert_ok(lb_snapshot_writer_finish(writer, &meta));
	written.size = lb_snapshot_writer_size(writer);
	return written;
}

static void every_stream_round_trips_across_clearings(void **state)
{
	static const size_t counts[] = {0, 1, 2, 7, 100, 3000, 70000};

	for (size_t i = 0; i < LB_COUNT(counts); i++) {
		WRITTEN written = write_random(i, counts[i], LB_STREAM_COUNT);
		CONTENTS contents;

		assert_ok(read_contents(written.fd, &contents));
		assert_int_equal(contents.events.count, counts[i]);
		assert_int_equal(contents.digest, written.digest);
		assert_int_equal(contents.notes.list.count, 0);
		assert_false(lb_snapshot_damaged(contents.snapshot));
	}
}

static void a_window_is_read_through_the_index(void **state)
{
	WRITTEN written = write_random(1, 40000, 1);
	struct lb_range window = {100 * LB_MILLISECOND, 199 * LB_MILLISECOND};
	CONTENTS early;
	CONTENTS whole;

	flip_bits(written.fd, written.size - 2000, 1);
	assert_ok(read_part(written.fd, LB_ALL_STREAMS, window, &early));
	assert_int_equal(early.events.count, 100);
	assert_false(lb_snapshot_damaged(early.snapshot));
	assert_true(lb_catalog_count(&early.catalog, LB_TABLE_STACK) <= 301);

	assert_ok(read_contents(written.fd, &whole));
	assert_int_equal(whole.events.count, 4 * 8192);
	assert_true(has_note(&whole.notes, "7,232 cpu events are missing"));
}

static void a_scan_follows_a_cleared_catalog(void **state)
{
	WRITTEN written = write_random(1, 1000, LB_STREAM_COUNT);
	CONTENTS contents;

	assert_ok(read_part(written.fd, LB_STREAM_BIT(LB_STREAM_WAIT), LB_ALL_TIME, &contents));
	assert_int_equal(contents.events.count, contents.counts[LB_STREAM_WAIT]);
	lb_catalog_clear(&contents.catalog);
	contents.digest = 0;
	assert_ok(lb_snapshot_scan(contents.snapshot, LB_ALL_STREAMS, LB_ALL_TIME, &contents.sink));
	assert_int_equal(contents.digest, written.digest);
}

static void assert_containers_match_the_events(struct contents *contents)
{
	const struct lb_catalog *catalog = &contents->catalog;
	const struct lb_container_use *uses;
	size_t count;

	assert_ok(lb_snapshot_containers(contents->snapshot, &uses, &count));
	assert_int_equal(count, lb_catalog_count(catalog, LB_TABLE_CONTAINER) - 1);
	for (size_t i = 0; i < count; i++) {
		struct lb_range expected = LB_NO_TIME;

		lb_vector_for_each(event, &contents->events) {
			lb_id id = lb_get_task(catalog, event->at[LB_COL_TASK])->container;
			struct lb_range range = {event->at[LB_COL_TIME], lb_event_end(event)};

			if (id == uses[i].container ||
			    lb_get_container(catalog, id)->owner == uses[i].container)
				expected = lb_range_join(expected, range);
		}
		assert_memory_equal(&uses[i].range, &expected, sizeof(expected));
	}
}

static void containers_are_listed_even_in_a_cut_file(void **state)
{
	WRITTEN written = write_random(1, 10000, 1);
	CONTENTS whole;
	CONTENTS cut;

	assert_ok(read_contents(written.fd, &whole));
	assert_containers_match_the_events(&whole);
	assert_int_equal(ftruncate(written.fd, written.size - 3000), 0);
	assert_ok(read_contents(written.fd, &cut));
	assert_int_equal(cut.events.count, 8192);
	assert_int_equal(lb_snapshot_meta(cut.snapshot)->covered.until, 8191 * LB_MILLISECOND);
	assert_true(has_note(&cut.notes, "cut short"));
	assert_containers_match_the_events(&cut);
}

/* Gives the number of events that could still be read. Each must be as it was written. */
static size_t assert_damage_is_reported(const struct written *written)
{
	const struct lb_container_use *uses;
	size_t count;
	CONTENTS contents;
	LB_OWNED(lb_error) error = read_contents(written->fd, &contents);

	if (error) {
		assert_true(strstr(error->message, "offset") || strstr(error->hint, "offset"));
		return 0;
	}
	assert_ok(lb_snapshot_containers(contents.snapshot, &uses, &count));
	assert_true(lb_snapshot_damaged(contents.snapshot));
	assert_true(has_note(&contents.notes, "offset"));
	lb_vector_for_each(event, &contents.events)
		assert_int_equal(event_digest(&contents.catalog, event),
				 written->digests.items[event->at[LB_COL_TIME] / LB_MILLISECOND]);
	return contents.events.count;
}

static void every_flip_and_every_cut_is_reported(void **state)
{
	WRITTEN written = write_random(2, 12, LB_STREAM_COUNT);
	size_t before = written.digests.count;

	for (uint64_t at = 0; at < written.size; at++) {
		flip_bits(written.fd, at, 1 << at % 8);
		assert_damage_is_reported(&written);
		flip_bits(written.fd, at, 1 << at % 8);
	}
	for (uint64_t size = written.size; size--;) {
		assert_int_equal(ftruncate(written.fd, size), 0);

		size_t left = assert_damage_is_reported(&written);

		assert_in_range(left, size + 50 > written.size ? before : 0, before);
		before = left;
	}
}

static void a_bad_block_is_reported_where_the_index_is_lost_too(void **state)
{
	WRITTEN written = write_random(1, 10000, 1);
	CONTENTS contents;

	flip_bits(written.fd, written.size - 2000, 1);
	assert_int_equal(ftruncate(written.fd, written.size - 1), 0);
	assert_ok(read_contents(written.fd, &contents));
	assert_int_equal(contents.events.count, 8192);
	assert_true(has_note(&contents.notes, "events are missing: the block at offset"));
}

/* Damages the last block that has stacks. */
static void damage_late_stacks(const struct written *written)
{
	LB_CLEANUP(lb_block_reader_release)
	struct lb_block_reader file = {dup(written->fd), written->size};
	uint64_t end, offset = 0;
	bool complete;

	assert_ok(lb_blocks_walk(&file, &end, &complete));
	lb_vector_for_each(block, &file.blocks)
		if (block->table == LB_TABLE_STACK)
			offset = block->offset;
	assert_int_not_equal(offset, 0);
	flip_bits(written->fd, offset + 40, 1);
}

static void lost_rows_cost_only_the_events_that_need_them(void **state)
{
	WRITTEN written = write_random(3, 40000, 1);

	damage_late_stacks(&written);
	assert_in_range(assert_damage_is_reported(&written), 20000, 39999);
}

static void only_the_rows_that_are_needed_are_read(void **state)
{
	WRITTEN written = write_random(3, 40000, 1);
	CONTENTS contents;
	const struct lb_container_use *uses;
	size_t count;

	damage_late_stacks(&written);
	assert_ok(
		read_part(written.fd, LB_ALL_STREAMS, (struct lb_range){0, LB_SECOND}, &contents));
	/* The list of containers comes after every row. */
	assert_ok(lb_snapshot_containers(contents.snapshot, &uses, &count));
	assert_true(count > 0 && contents.events.count > 900);
	assert_false(lb_snapshot_damaged(contents.snapshot));
}

/* A file put together by hand, as a later release or a forger would. */
struct forgery {
	struct lb_block_writer file;
	struct lb_packer *packer;
	struct contents contents;
};

static int begin_forgery(void **state)
{
	struct forgery *forgery = *state = calloc(1, sizeof(*forgery));

	forgery->file.fd = new_file();
	forgery->packer = &forgery->file.packer;
	assert_ok(lb_blocks_begin(&forgery->file));
	assert_ok(lb_blocks_put(&forgery->file, &(struct lb_label){LB_CHUNK_META}));
	return 0;
}

static int end_forgery(void **state)
{
	struct forgery *forgery = *state;

	release_contents(&forgery->contents);
	close(forgery->file.fd);
	lb_block_writer_release(&forgery->file);
	free(forgery);
	return 0;
}

/* A group with one column, whose values count up from `first`. */
static void forge_group(struct forgery *forgery, const char *name, uint64_t first_id, size_t rows,
			const char *column, uint64_t first)
{
	LB_AUTOFREE uint64_t *values = calloc(rows, sizeof(*values));

	for (size_t i = 0; i < rows; i++)
		values[i] = first + i;
	lb_group_put(forgery->packer, &(struct lb_group){name, first_id, rows, 1});
	lb_column_put_numbers(forgery->packer, column, false, values, rows);
}

static void forge_event(struct forgery *forgery, const char *stream, const char *column,
			uint64_t value)
{
	forge_group(forgery, stream, 0, 1, column, value);
	assert_ok(
		lb_blocks_put(&forgery->file, &(struct lb_label){LB_CHUNK_EVENTS, stream, {0}, 1}));
}

static struct contents *read_forgery(struct forgery *forgery)
{
	assert_ok(lb_blocks_end(&forgery->file));
	assert_ok(read_contents(forgery->file.fd, &forgery->contents));
	return &forgery->contents;
}

static void what_a_later_release_adds_is_skipped(void **state)
{
	struct forgery *forgery = *state;

	lb_buffer_put(&forgery->packer->payload, "weather\0\1\0\0\0x", 13);
	assert_ok(lb_blocks_put(&forgery->file, &(struct lb_label){LB_CHUNK_META}));
	assert_ok(lb_blocks_put(&forgery->file, &(struct lb_label){200}));
	forge_event(forgery, "gpu", "time", 0);
	forge_group(forgery, "socket", 1, 3, "port", 80);
	forge_group(forgery, "task", 1, 1, "priority", 5);
	assert_ok(lb_blocks_put(&forgery->file, &(struct lb_label){LB_CHUNK_ROWS}));
	forge_event(forgery, "cpu", "temperature", 70);
	forge_event(forgery, "cpu", "weight", 9);

	struct contents *contents = read_forgery(forgery);
	struct lb_event expected = {LB_STREAM_CPU, {[LB_COL_CPU] = LB_ABSENT, [LB_COL_WEIGHT] = 9}};

	assert_false(lb_snapshot_damaged(contents->snapshot));
	assert_int_equal(contents->events.count, 2);
	assert_memory_equal(contents->events.items[1].at, expected.at, sizeof(expected.at));
	assert_true(has_note(&contents->notes, "detail 'weather'"));
	assert_true(has_note(&contents->notes, "kind 200"));
	assert_true(has_note(&contents->notes, "stream 'gpu'"));
	assert_true(has_note(&contents->notes, "table 'socket'"));
	assert_true(has_note(&contents->notes, "column 'priority'"));
	assert_true(has_note(&contents->notes, "column 'temperature'"));
}

static void forge_rows(struct forgery *forgery, const char *table, uint64_t first_id, size_t rows,
		       const char *column, uint64_t first)
{
	forge_group(forgery, table, first_id, rows, column, first);
	assert_ok(lb_blocks_put(&forgery->file, &(struct lb_label){LB_CHUNK_ROWS}));
}

static void impossible_rows_and_ids_are_refused(void **state)
{
	struct forgery *forgery = *state;

	forge_rows(forgery, "stack", 1, LB_MAX_STACK_DEPTH + 1, "caller", 0);
	forge_rows(forgery, "stack", 2000, 1, "caller", 2000);
	forge_rows(forgery, "stack", 5, 1, "caller", 0);
	forge_rows(forgery, "container", 1, 3, "owner", 0);
	forge_rows(forgery, "frame", 100000000, 1, "line", 1);
	forge_rows(forgery, "task", 1, 1, "pid", UINT64_MAX);
	forge_rows(forgery, "module", 1, LB_MAX_GROUP_ROWS + 1, "kind", 0);
	forge_event(forgery, "cpu", "stack", LB_MAX_STACK_DEPTH);
	forge_event(forgery, "cpu", "stack", LB_MAX_STACK_DEPTH + 1);
	forge_event(forgery, "cpu", "stack", 2000);
	forge_event(forgery, "cpu", "task", (uint64_t)1 << 32);

	struct contents *contents = read_forgery(forgery);

	assert_int_equal(contents->events.count, 1);
	assert_true(has_note(&contents->notes, "3 cpu events are left out"));
	assert_true(has_note(&contents->notes, "deeper than the limit of 1024"));
	assert_true(has_note(&contents->notes, "repeats rows"));
	assert_true(has_note(&contents->notes, "owner has an owner"));
	assert_true(has_note(&contents->notes, "'frame' is past its limit"));
	assert_true(has_note(&contents->notes, "pid is too large"));
	assert_true(has_note(&contents->notes, "65537 rows are past its limit"));
}

static void label_rows(struct forgery *forgery, const char *table, uint64_t first, uint64_t last)
{
	assert_ok(lb_blocks_put(&forgery->file,
				&(struct lb_label){LB_CHUNK_ROWS, table, {first, last}}));
}

static void fetched_rows_are_checked_as_strictly(void **state)
{
	struct forgery *forgery = *state;
	static const uint64_t refused[] = {
		60000, LB_MAX_STACK_DEPTH + 1, 60001, 60002, 60004, 60005, 60006};

	forge_group(forgery, "stack", 1, 60000, "caller", 0);
	label_rows(forgery, "stack", 1, 60000);
	forge_group(forgery, "stack", 60001, 1, "caller", 60001);
	label_rows(forgery, "stack", 60001, 60001);
	forge_group(forgery, "stack", 60002, 9, "caller", 0);
	label_rows(forgery, "stack", 60002, 60003);
	forge_group(forgery, "cpu", 0, 500, "weight", 1);
	label_rows(forgery, "stack", 60004, 60004);
	forge_group(forgery, "stack", 60005, 1, "frame", 7);
	label_rows(forgery, "stack", 60005, 60005);
	for (size_t i = 0; i < LB_COUNT(refused); i++)
		forge_event(forgery, "cpu", "stack", refused[i]);
	forge_event(forgery, "cpu", "stack", LB_MAX_STACK_DEPTH);

	struct contents *contents = read_forgery(forgery);

	assert_int_equal(contents->events.count, 1);
	assert_true(has_note(&contents->notes, "7 cpu events are left out"));
	assert_true(has_note(&contents->notes, "deeper than the limit of 1024"));
	assert_true(has_note(&contents->notes, "not what the index says"));
}

static struct lb_error *count_event(struct lb_sink *sink, const struct lb_event *event)
{
	function_called();
	return NULL;
}

static void misplaced_rows_give_every_scan_the_same_events(void **state)
{
	struct forgery *forgery = *state;

	forge_event(forgery, "cpu", "task", 1);
	forge_rows(forgery, "task", 1, 1, "pid", 7);
	forge_group(forgery, "task", 2, 1, "pid", 8);
	forge_event(forgery, "cpu", "task", 2);

	struct contents *contents = read_forgery(forgery);

	assert_int_equal(contents->events.count, 1);
	assert_int_equal(
		lb_get_task(&contents->catalog, contents->events.items[0].at[LB_COL_TASK])->pid, 7);
	assert_true(has_note(&contents->notes, "holds rows among its events"));
	expect_function_call(count_event);
	assert_ok(lb_snapshot_scan(contents->snapshot, LB_ALL_STREAMS, LB_ALL_TIME,
				   &(struct lb_sink){count_event}));
}

/* Checksums stop accidents only, so the decoder must also stand bytes that pass them. */
static void mangled_payloads_give_only_valid_ids(void **state)
{
	struct forgery *forgery = *state;
	struct lb_buffer *payload = &forgery->packer->payload;
	uint64_t seed = 1;

	for (uint64_t id = 1; id < 9000; id += 3) {
		forge_group(forgery, "frame", id, 3, "line", id);
		forge_group(forgery, "stack", id, 3, "frame", id);
		if (id % 2)
			payload->bytes[random_below(&seed, payload->size)] = random_number(&seed);
		assert_ok(lb_blocks_put(&forgery->file, &(struct lb_label){LB_CHUNK_ROWS}));
		forge_group(forgery, "cpu", 0, 3, "stack", id);
		if (id % 2 == 0)
			payload->bytes[random_below(&seed, payload->size)] = random_number(&seed);
		assert_ok(lb_blocks_put(&forgery->file,
					&(struct lb_label){LB_CHUNK_EVENTS, "cpu", {0}, 3}));
	}
	assert_in_range(read_forgery(forgery)->events.count, 1, 8999);
}

static void a_decompression_bomb_is_refused_unread(void **state)
{
	LB_CLEANUP(lb_packer_release) struct lb_packer packer = {0};
	LB_CLEANUP(lb_unpacker_release) struct lb_unpacker unpacker = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer chunk = {0};
	struct lb_payload payload;
	struct lb_group group;

	lb_group_put(&packer, &(struct lb_group){"cpu", 0, 5000});
	lb_group_put(&packer, &(struct lb_group){"cpu", 0, LB_MAX_GROUP_ROWS});
	lb_buffer_printf(&packer.payload, "%1000000s", "");
	packer.rows = 0;
	assert_ok(lb_packer_finish(&packer, &(struct lb_label){LB_CHUNK_ROWS}, &chunk));

	struct lb_cursor packed = lb_cursor_over(chunk.bytes, chunk.size);

	lb_label_read(&packed);

	/* Without its padding it is a valid zstd frame of a few hundred bytes. */
	struct lb_cursor unpadded = lb_cursor_over(packed.next, 500);

	assert_fails(lb_unpack(&unpacker, unpadded, &payload), "past its limit");
	assert_int_equal(unpacker.bytes.capacity, 0);
	assert_ok(lb_unpack(&unpacker, packed, &payload));
	assert_ok(lb_group_read(&payload, &group));
	assert_fails(lb_group_read(&payload, &group), "rows are past its limit");
}

static void long_names_are_cut_visibly(void **state)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_OWNED(lb_snapshot_writer) writer = NULL;
	LB_AUTOCLOSE int fd = new_file();
	static char name[100000];
	CONTENTS contents;

	lb_catalog_init(&catalog);
	assert_ok(lb_snapshot_writer_new(fd, &catalog, &writer));
	for (int i = 0; i < 300; i++) {
		snprintf(name, sizeof(name), "%-99990d", i);

		struct lb_event event = {LB_STREAM_MARK,
					 {[LB_COL_NAME] = lb_add_string(&catalog, name)}};

		assert_ok(lb_sink_put(lb_snapshot_writer_sink(writer), &event));
	}
	assert_ok(lb_snapshot_writer_finish(writer, &(struct lb_meta){0}));
	assert_ok(read_contents(fd, &contents));
	assert_int_equal(contents.events.count, 300);
	memcpy(name + LB_MAX_STRING_LENGTH - 3, "...", 4);
	assert_string_equal(
		lb_get_string(&contents.catalog, contents.events.items[299].at[LB_COL_NAME]), name);
}

static void a_later_version_and_a_full_disk_are_named(void **state)
{
	WRITTEN written = write_random(1, 1, 1);
	LB_AUTOCLOSE int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
	struct lb_snapshot_writer *writer;
	CONTENTS contents;

	flip_bits(written.fd, LB_SNAPSHOT_MAGIC_SIZE, 3);
	assert_fails(read_contents(written.fd, &contents), "format version 2");
	assert_fails(lb_snapshot_writer_new(full, &contents.catalog, &writer), "no space left");
}

/* As on a busy host, in no order, and through a catalog that is cleared meanwhile. */
static void half_a_million_stack_rows_are_stored_once(void **state)
{
	enum {
		STACKS = 5000,
		DEPTH = 100
	};
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_OWNED(lb_snapshot_writer) writer = NULL;
	LB_AUTOCLOSE int fd = new_file();
	uint64_t sizes[2];

	lb_catalog_init(&catalog);
	assert_ok(lb_snapshot_writer_new(fd, &catalog, &writer));
	for (size_t round = 0; round < LB_COUNT(sizes); round++) {
		for (uint64_t i = 0; i < STACKS; i++) {
			lb_id stack = 0;

			lb_catalog_clear(&catalog);
			for (uint64_t depth = 0, seed = i; depth < DEPTH; depth++) {
				struct lb_frame frame = {1 + random_below(&seed, 50000)};

				stack = lb_add_stack(
					&catalog,
					(struct lb_stack){stack, lb_add_frame(&catalog, frame)});
			}
			assert_ok(lb_sink_put(
				lb_snapshot_writer_sink(writer),
				&(struct lb_event){LB_STREAM_CPU, .at[LB_COL_STACK] = stack}));
		}
		sizes[round] = lb_snapshot_writer_size(writer);
	}
	assert_true(sizes[1] - sizes[0] < sizes[0] / 2);
}

/* So many containers fill the writer's budget, and then the list that a writer keeps of them. */
static void what_is_too_much_for_one_snapshot_becomes_several(void **state)
{
	enum {
		CONTAINERS = 150000
	};
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog, read;
	LB_OWNED(lb_snapshot_writer) writer = NULL;
	LB_AUTOCLOSE int fd = new_file();
	uint64_t listed = 0, snapshots = 0;

	lb_catalog_init(&catalog);
	lb_catalog_init(&read);
	assert_ok(lb_snapshot_writer_new(fd, &catalog, &writer));
	assert_ok(lb_snapshot_writer_describe(writer, &(struct lb_meta){0}));
	for (uint64_t instance = 1; instance <= CONTAINERS; instance++) {
		struct lb_task task = {
			.container = lb_add_container(&catalog, (struct lb_container){instance})};
		struct lb_event event = {LB_STREAM_CPU, .at[LB_COL_TIME] = instance * LB_HOUR,
					 .at[LB_COL_TASK] = lb_add_task(&catalog, task)};

		assert_ok(lb_sink_put(lb_snapshot_writer_sink(writer), &event));
	}
	assert_ok(lb_snapshot_writer_finish(writer, &(struct lb_meta){0}));
	assert_int_equal(lb_snapshot_writer_containers(writer), CONTAINERS);

	uint64_t size = lb_snapshot_writer_size(writer);

	assert_int_equal(size, lseek(fd, 0, SEEK_END));
	for (uint64_t start = 0, end; start < size; start = end, snapshots++) {
		LB_OWNED(lb_snapshot) snapshot = NULL;
		const struct lb_container_use *uses;
		size_t count;

		assert_ok(lb_snapshot_find_end(fd, start, size, NULL, &end));
		assert_ok(lb_snapshot_open_part(fd, start, end - start, &read, NULL, &snapshot));
		assert_ok(lb_snapshot_containers(snapshot, &uses, &count));
		assert_false(lb_snapshot_damaged(snapshot));
		for (size_t i = 0; i < count; i++) {
			assert_int_equal(lb_get_container(&read, uses[i].container)->instance,
					 ++listed);
			assert_int_equal(uses[i].range.since, listed * LB_HOUR);
		}
	}
	assert_int_equal(listed, CONTAINERS);
	assert_int_equal(snapshots, 2);
}

#define forgery_test(test) cmocka_unit_test_setup_teardown(test, begin_forgery, end_forgery)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_stream_round_trips_across_clearings),
		cmocka_unit_test(half_a_million_stack_rows_are_stored_once),
		cmocka_unit_test(a_window_is_read_through_the_index),
		cmocka_unit_test(a_scan_follows_a_cleared_catalog),
		cmocka_unit_test(containers_are_listed_even_in_a_cut_file),
		cmocka_unit_test(every_flip_and_every_cut_is_reported),
		cmocka_unit_test(a_bad_block_is_reported_where_the_index_is_lost_too),
		cmocka_unit_test(lost_rows_cost_only_the_events_that_need_them),
		cmocka_unit_test(only_the_rows_that_are_needed_are_read),
		cmocka_unit_test(a_decompression_bomb_is_refused_unread),
		cmocka_unit_test(what_is_too_much_for_one_snapshot_becomes_several),
		cmocka_unit_test(long_names_are_cut_visibly),
		cmocka_unit_test(a_later_version_and_a_full_disk_are_named),
		forgery_test(what_a_later_release_adds_is_skipped),
		forgery_test(impossible_rows_and_ids_are_refused),
		forgery_test(fetched_rows_are_checked_as_strictly),
		forgery_test(misplaced_rows_give_every_scan_the_same_events),
		forgery_test(mangled_payloads_give_only_valid_ids),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
