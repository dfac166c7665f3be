/* A snapshot of every stream, flipped and cut at each byte, accounts for each event. */
#include "recording.h"

#define EVENTS (3 * LB_STREAM_COUNT)

struct original {
	int fd;
	uint64_t size;
	uint64_t digests[EVENTS]; /* event N is at N milliseconds */
};

static const struct lb_range covered = {0, LB_MILLISECOND *(EVENTS)};

static int write_original(void **state)
{
	static struct original original;
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {.covered = covered};
	LB_OWNED(lb_snapshot_writer) writer = NULL;
	uint64_t seed = 1;

	original.fd = new_file();
	lb_catalog_init(&catalog);
	meta.streams = LB_ALL_STREAMS;
	assert_ok(lb_meta_set(&meta, "host", "node-1"));
	assert_ok(lb_snapshot_writer_new(original.fd, &catalog, &writer));
	assert_ok(lb_snapshot_writer_describe(writer, &meta));
	for (size_t i = 0; i < EVENTS; i++) {
		struct lb_event event =
			random_event(&catalog, i % LB_STREAM_COUNT, i * LB_MILLISECOND, &seed);

		original.digests[i] = event_digest(&catalog, &event);
		assert_ok(lb_sink_put(lb_snapshot_writer_sink(writer), &event));
	}
	assert_ok(lb_snapshot_writer_finish(writer, &meta));
	original.size = lb_snapshot_writer_size(writer);
	*state = &original;
	return 0;
}

/* How many events of a stream the notes own up to. */
static uint64_t reported_missing(const struct lb_notes *notes, enum lb_stream stream)
{
	uint64_t total = 0;
	char words[32];

	snprintf(words, sizeof(words), " %s events are ", lb_stream_schemas[stream].name);
	lb_vector_for_each(note, &notes->list) {
		char *rest;
		uint64_t count = strtoull(note->text, &rest, 10);

		total += strncmp(rest, words, strlen(words)) == 0 ? count : 0;
	}
	return total;
}

static void assert_nothing_is_made_up(const struct original *original, struct contents *contents)
{
	const struct lb_meta *meta = lb_snapshot_meta(contents->snapshot);
	bool seen[EVENTS] = {0};

	lb_vector_for_each(event, &contents->events) {
		uint64_t index = event->at[LB_COL_TIME] / LB_MILLISECOND;

		assert_true(index < EVENTS && !seen[index]);
		assert_int_equal(event_digest(&contents->catalog, event), original->digests[index]);
		seen[index] = true;
	}
	/* There are two descriptions, and no one fault takes both and leaves events. */
	assert_memory_equal(&meta->covered, &covered, sizeof(covered));
	assert_string_equal(lb_meta_get(meta, "host"), "node-1");
}

static void check_flipped(const struct original *original, uint32_t streams, struct lb_range range)
{
	CONTENTS contents;
	uint64_t wanted[LB_STREAM_COUNT] = {0};

	assert_ok(read_part(original->fd, streams, range, &contents));
	assert_nothing_is_made_up(original, &contents);
	for (size_t i = 0; i < EVENTS; i++)
		wanted[i % LB_STREAM_COUNT] += streams & LB_STREAM_BIT(i % LB_STREAM_COUNT) &&
					       i * LB_MILLISECOND <= range.until;
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		uint64_t missing = reported_missing(&contents.notes, stream);

		/* A lost block is counted whole, even where the window wants only part of it. */
		assert_in_range(wanted[stream], contents.counts[stream],
				contents.counts[stream] + missing);
		assert_true(contents.counts[stream] + missing <= EVENTS / LB_STREAM_COUNT);
		assert_true(!missing || lb_snapshot_damaged(contents.snapshot));
	}
}

static void after_any_flip_each_event_is_shown_or_counted(void **state)
{
	const struct original *original = *state;
	struct lb_range early = {0, (EVENTS / 2 + 1) * LB_MILLISECOND - 1};

	for (uint64_t at = LB_SNAPSHOT_MAGIC_SIZE + sizeof(uint32_t); at < original->size; at++) {
		const uint8_t patterns[] = {1 << at % 8, 0xff};

		for (size_t i = 0; i < LB_COUNT(patterns); i++) {
			flip_bits(original->fd, at, patterns[i]);
			check_flipped(original, LB_ALL_STREAMS, LB_ALL_TIME);
			check_flipped(original, LB_STREAM_BIT(at % LB_STREAM_COUNT), early);
			flip_bits(original->fd, at, patterns[i]);
		}
	}
}

static void a_flipped_bit_of_the_magic_number_costs_no_events(void **state)
{
	const struct original *original = *state;

	for (unsigned bit = 0; bit < 8 * LB_SNAPSHOT_MAGIC_SIZE; bit++) {
		CONTENTS contents;

		flip_bits(original->fd, bit / 8, 1 << bit % 8);
		assert_ok(read_contents(original->fd, &contents));
		assert_int_equal(contents.events.count, EVENTS);
		assert_true(lb_snapshot_damaged(contents.snapshot));
		flip_bits(original->fd, bit / 8, 1 << bit % 8);
	}
	assert_false(lb_is_snapshot((const uint8_t *)"\x89LBH\r\n\x1a\n"));
}

static void after_any_cut_whole_blocks_are_shown_with_a_warning(void **state)
{
	const struct original *original = *state;
	size_t before = EVENTS, steps = 0;

	for (uint64_t size = original->size; size--;) {
		CONTENTS contents;

		assert_int_equal(ftruncate(original->fd, size), 0);

		LB_OWNED(lb_error) error = read_contents(original->fd, &contents);

		if (error) {
			assert_non_null(strstr(error->message, "cut short"));
		} else {
			assert_nothing_is_made_up(original, &contents);
			assert_true(lb_snapshot_damaged(contents.snapshot));
			assert_true(has_note(&contents.notes, "stored after that are missing") ||
				    (contents.events.count == EVENTS &&
				     has_note(&contents.notes, "costs no events")));
		}
		assert_true(contents.events.count <= before);
		steps += contents.events.count < before;
		before = contents.events.count;
	}
	assert_int_equal(steps, LB_STREAM_COUNT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(after_any_flip_each_event_is_shown_or_counted,
				       write_original),
		cmocka_unit_test_setup(a_flipped_bit_of_the_magic_number_costs_no_events,
				       write_original),
		cmocka_unit_test_setup(after_any_cut_whole_blocks_are_shown_with_a_warning,
				       write_original),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
