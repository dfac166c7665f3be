#include "recording.h"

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
		assert_int_equal(contents.notes.texts.count, 0);
		assert_false(lb_snapshot_damaged(contents.snapshot));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_stream_round_trips_across_clearings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
