#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/collections/vector.h"
#include "check.h"
#include "ring/tail_size.h"

/* Contents follow from a record's position, so a reader can tell whether they are whole. */
static void append(struct lb_tail_ring *ring, size_t size)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer record = {0};
	uint64_t seed = ring->head;

	lb_tail_record_begin(&record);
	while (size--)
		lb_buffer_put(&record, &(uint8_t){next_random(&seed)}, 1);
	assert_true(lb_tail_ring_append(ring, &record));
}

/* Gives the bytes of all the records that a walk from `end` finds. */
static uint64_t walk_back(const struct lb_tail_ring *ring, uint64_t end)
{
	LB_CLEANUP(lb_tail_copy_release) struct lb_tail_copy copy = {0};
	struct lb_tail_record record;
	uint64_t found = 0;

	assert_true(lb_tail_ring_copy(ring, lb_sub_or_zero(end, ring->capacity), end, &copy));
	for (struct lb_tail_walk walk = lb_tail_walk_from_newest(&copy);
	     lb_tail_walk_back(&walk, &record); end = record.start) {
		uint64_t seed = record.start;

		assert_true(record.end <= end);
		while (lb_cursor_left(&record.contents))
			assert_int_equal(lb_cursor_u8(&record.contents),
					 (uint8_t)next_random(&seed));
		found += record.end - record.start;
	}
	return found;
}

static void a_walk_finds_every_record_that_still_fits(void **state)
{
	for (uint64_t round = 0, seed = 1; round < 100; round++) {
		LB_CLEANUP(lb_vector_release) LB_VECTOR(uint64_t) starts = {0};
		struct lb_tail_ring ring = {.capacity = 200 + random_below(&seed, 2000),
					    .offset = 7};
		size_t oldest = 0;

		ring.fd = memfd_create("ring", MFD_CLOEXEC);
		assert_true(round % 2 || lb_tail_ring_map(&ring));
		for (int i = 0; i < 200; i++) {
			assert_true(lb_vector_push(&starts, ring.head));
			append(&ring, random_below(&seed, 180));
			while (ring.head - starts.items[oldest] > ring.capacity)
				oldest++;
			assert_int_equal(walk_back(&ring, ring.head),
					 ring.head - starts.items[oldest]);
		}
		lb_tail_ring_release(&ring);
		close(ring.fd);
	}
}

static void damage_costs_only_the_record_that_it_hits(void **state)
{
	LB_CLEANUP(lb_tail_ring_release) struct lb_tail_ring ring = {.capacity = 1000};

	assert_true(lb_tail_ring_map(&ring));
	for (int i = 0; i < 25; i++)
		append(&ring, 100 - LB_TAIL_RECORD_OVERHEAD);
	for (size_t bit = 0; bit < ring.capacity * 8; bit++) {
		ring.memory[bit / 8] ^= 1 << bit % 8;
		assert_int_equal(walk_back(&ring, ring.head), 900);
		ring.memory[bit / 8] ^= 1 << bit % 8;
	}
}

static void records_of_another_lap_or_ring_are_never_given(void **state)
{
	LB_CLEANUP(lb_tail_ring_release) struct lb_tail_ring ring = {.capacity = 1024};

	assert_true(lb_tail_ring_map(&ring));
	for (int i = 0; i < 16; i++)
		append(&ring, 128 - LB_TAIL_RECORD_OVERHEAD);
	assert_int_equal(walk_back(&ring, ring.head), 1024);
	assert_int_equal(walk_back(&ring, ring.head + 256), 1024 - 256);
	assert_int_equal(walk_back(&ring, ring.head - 1024), 0);
	assert_int_equal(walk_back(&ring, ring.head + 4 * LB_GIB), 0);
	ring.salt++;
	assert_int_equal(walk_back(&ring, ring.head), 0);
}

static void discarding_gives_back_pages_and_spares_live_records(void **state)
{
	unsigned char resident[64];
	size_t page = getpagesize();
	LB_CLEANUP(lb_tail_ring_release)
	struct lb_tail_ring ring = {.capacity = LB_COUNT(resident) * page};

	assert_true(lb_tail_ring_map(&ring));
	for (int round = 0; round < 100; round++) {
		uint64_t start = ring.head;
		size_t pages = 0;

		for (int i = 0; i < 5; i++)
			append(&ring, page / 3);
		lb_tail_ring_discard(&ring, start);
		assert_int_equal(mincore(ring.memory, ring.capacity, resident), 0);
		for (size_t i = 0; i < LB_COUNT(resident); i++)
			pages += resident[i] & 1;
		assert_in_range(pages, 0, 3);
		assert_true(walk_back(&ring, ring.head) >= ring.head - start);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_walk_finds_every_record_that_still_fits),
		cmocka_unit_test(damage_costs_only_the_record_that_it_hits),
		cmocka_unit_test(records_of_another_lap_or_ring_are_never_given),
		cmocka_unit_test(discarding_gives_back_pages_and_spares_live_records),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
